"""The real models and vectors in `../shared`, which only developers and CI have."""

import json
import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared"


def shared(name=""):
    """A path in the shared folder. Without the folder, the test is skipped; in CI, it fails."""
    if not SHARED.is_dir():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("needs the folder ../shared")
    return SHARED / name


def listed(names):
    """Test parameters from the shared folder. Without it there is still one, to be skipped or to fail."""
    return sorted(names()) if SHARED.is_dir() else ["absent"]


def manifest():
    return {entry["file"]: entry for entry in json.loads(shared("manifest.json").read_bytes())}


VECTOR_FILES = listed(lambda: (path.name for path in shared("webnn-vectors").glob("*.json")))
