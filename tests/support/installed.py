"""The programs that `.ci/run` installs from Debian."""

import os
import shutil

import pytest


def installed(name):
    """Its path. Without it a test is skipped, but in CI it fails."""
    path = shutil.which(name, path="/usr/bin:/usr/sbin")
    return path or (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs Debian's {name}")
