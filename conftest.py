"""What the tests in `tests/` and in `playwright/` share."""

import gc
import signal

import pytest
from hypothesis import HealthCheck, settings

from support import suites

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# A shell starts a background job with SIGINT ignored, and the commands that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

# By default the collector goes through PyTorch and the thousands of collected tests again and again.
gc.set_threshold(50_000)


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="run the CPython tests, and the core browser tests")
    parser.addoption("--all", action="store_true", help="run the slow variants too")
    parser.addoption("--long", action="store_true", help="run those, and give each campaign its full length")
    parser.addoption("--mutations", type=int, default=1000, help="how many damaged files to try")
    parser.addoption("--graphs", type=int, default=80, help="how many random graphs to try in the browser")


def pytest_ignore_collect(collection_path, config):
    name = collection_path.stem
    if name.endswith("_makers") and not config.getoption("long"):
        return True
    if config.getoption("quick") and name.startswith("test_"):
        is_in_a_browser = collection_path.parent.name == "playwright"
        return name not in suites.QUICK_IN_A_BROWSER if is_in_a_browser else name in suites.SLOW_IN_CPYTHON
    return None


def pytest_collection_modifyitems(config, items):
    if not (config.getoption("all") or config.getoption("long")):
        variants = {item for item in items if suites.is_variant(item.path.stem, item.name)}
        config.hook.pytest_deselected(items=[*variants])
        items[:] = [item for item in items if item not in variants]


@pytest.fixture
def is_long(request):
    return request.config.getoption("long")


@pytest.fixture
def length(is_long):
    """`length(usual, full)` chooses how much of a campaign to run: all of it with `--long`."""
    return lambda usual, full: full if is_long else usual


@pytest.fixture
def figure(record_property):
    """Call it with a line to print at the end of the run."""
    return lambda line: record_property("figure", line)


def pytest_terminal_summary(terminalreporter):
    for report in terminalreporter.getreports("passed") + terminalreporter.getreports("failed"):
        for _, line in report.user_properties:
            terminalreporter.write_line(line)
