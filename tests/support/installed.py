"""The programs that `.ci/run` installs: Debian's, and conda-forge's in `.tools`."""

import os
import shutil

import pytest

from support.shared import ROOT

_FOLDERS = os.pathsep.join(["/usr/bin", "/usr/sbin", str(ROOT / ".tools/bin")])


def installed(name):
    """Its path. Without it a test is skipped, but in CI it fails."""
    give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    return shutil.which(name, path=_FOLDERS) or give_up(f"needs {name}, which .ci/run installs")
