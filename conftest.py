"""What the tests in `tests/` and in `playwright/` share."""

import signal

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# A shell starts a background job with SIGINT ignored, and the commands that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--mutations", type=int, default=3000, help="how many damaged files to try")
    parser.addoption("--long", action="store_true", help="give the tests of long runs their full length")
    parser.addoption("--graphs", type=int, default=500, help="how many random graphs to try in the browser")


@pytest.fixture
def figure(record_property):
    """Call it with a line to print at the end of the run."""
    return lambda line: record_property("figure", line)


def pytest_terminal_summary(terminalreporter):
    for report in terminalreporter.getreports("passed") + terminalreporter.getreports("failed"):
        for _, line in report.user_properties:
            terminalreporter.write_line(line)
