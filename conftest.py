"""What the tests in `tests/` and in `playwright/` share."""

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

FIGURES = pytest.StashKey[list]()


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="give the tests of long runs their full length")
    parser.addoption("--graphs", type=int, default=500, help="how many random graphs to try in the browser")


@pytest.fixture
def figure(request):
    """Call it with a line to print at the end of the run."""
    return request.config.stash.setdefault(FIGURES, []).append


def pytest_terminal_summary(terminalreporter, config):
    for line in config.stash.get(FIGURES, []):
        terminalreporter.write_line(line)
