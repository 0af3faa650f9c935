"""A language model of the hub as a .litertlm file. LiteRT's own converter makes it, in an environment of its own."""

import re
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

from litewebnn.errors import ArgumentError
from litewebnn.files import read_bytes, write_bytes
from litewebnn.hosting import SetupError, publishing
from litewebnn.hosting.downloads import cache, failure_of
from litewebnn.terminal import notice

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
_REVISIONS = {SMOLLM: "12fd25f77366fa6b3b4b768ec3050bf629380bac"}
_RECIPES = {"int8": "dynamic_wi8_afp32", "int4": "dynamic_wi4b32_afp32"}
"""The quantizer's name for each kind of weights. Those of 4 bits have a scale for each 32."""
_PINS = Path(__file__).with_name("converter_pins.txt")
_SCRIPT = Path(__file__).with_name("converter_script.py")


def converted(name: str, weights: str, destination: Path) -> dict[str, bytes]:
    """The file for the model that has this name on the hub, under a name of its own.

    It takes minutes to make, so its place in the folder `destination` is checked first.
    """
    if not re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*", name, re.ASCII):
        raise ArgumentError(f"--chat takes a model's name on the hub, such as {SMOLLM}, not {name!r}")
    if weights not in _RECIPES:
        raise ArgumentError(f"--chat takes --weights {' or '.join(_RECIPES)}, not {weights}")
    stem = "smollm2" if name == SMOLLM else name.rpartition("/")[2].lower()
    if not publishing.is_ours(destination, file := f"{stem}.litertlm"):
        publishing.check_is_free(destination / file)
    python = _environment()
    notice(f"fetching and converting {name}, which takes some minutes")
    with tempfile.TemporaryDirectory() as folder:
        revision = _REVISIONS.get(name, "main")
        _run(f"convert {name}", python, str(_SCRIPT), name, revision, _RECIPES[weights], folder)
        return {file: read_bytes(Path(folder, "model.litertlm"))}


def _environment() -> Path:
    """The Python that has the converter. One with other pins is made anew, as even a spare package can break it."""
    folder = cache() / "converter"
    python = folder / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    installed, pins = folder / _PINS.name, read_bytes(_PINS)
    if python.exists() and installed.exists() and read_bytes(installed) == pins:
        return python
    notice(f"installing litert-torch and PyTorch in {folder}; they take some gigabytes, and may be deleted")
    try:
        venv.create(folder, clear=True, with_pip=True, symlinks=sys.platform != "win32")
    except (subprocess.CalledProcessError, SystemExit):
        raise SetupError("this Python can't make an environment with pip: it lacks ensurepip") from None
    _run("install the converter", python, "-m", "pip", "install", "--no-compile", "-r", str(_PINS))
    write_bytes(installed, pins)
    return python


def _run(purpose: str, python: Path, *arguments: str) -> None:
    """Run that Python isolated, so that no PYTHONPATH shadows a pinned package."""
    if said := failure_of([str(python), "-I", "-X", "utf8", *arguments]):
        raise SetupError("\n".join([f"couldn't {purpose}:", *said.splitlines()[-15:]]))
