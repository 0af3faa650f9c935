"""An offline JupyterLite with litewebnn and its notebooks. Its kernel uses the site's own Pyodide."""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from litewebnn.hosting import SetupError, extra, site, wheel
from litewebnn.hosting.downloads import FACE_DETECTION, Pin
from litewebnn.hosting.server import Folder
from litewebnn.terminal import notice

REDIRECT = (
    b'<!doctype html><meta http-equiv="refresh" content="0; jupyter/lab/index.html?path=1-run-a-model.ipynb">'
)
_KERNEL = "@jupyterlite/pyodide-kernel-extension:kernel"
_STOP_BUTTON = b'<script type="module" src="../stop/button.js"></script>'
_WHEELS = Path(__file__).with_name("notebook_wheels.txt")


def wheels() -> list[Pin]:
    """The wheels that the kernel imports, beside NumPy. Each line of the list is a file and its hash."""
    lines = (line.split() for line in _WHEELS.read_text("utf-8").splitlines())
    return [Pin("pip", file.split("-")[0], file.split("-")[1], file, integrity) for file, integrity in lines]


def are_in(folder: Path) -> bool:
    """Whether a site has them. Whatever rewrites its runtime must then keep their `wheels`."""
    return (folder / "jupyter/jupyter-lite.json").exists()


def files() -> dict[str, bytes]:
    """JupyterLite, in the folder `jupyter`."""
    for module in "jupyterlite_core", "jupyterlite_pyodide_kernel", "jupyter_server":
        extra(module, "jupyterlite")
    web = wheel.assets("web")
    contents = {
        Path(name).with_suffix(".ipynb").name: notebook(data.decode())
        for name, data in web.items()
        if name.endswith(".md")
    }
    contents |= {
        "astronaut.jpg": web["common/astronaut.jpg"],
        **FACE_DETECTION.unpack(["face_detection_short_range.tflite"]),
    }
    kernel = {
        "pyodideUrl": "./stop/kernel.js",
        "disablePyPIFallback": True,
        "loadPyodideOptions": {"packages": ["litewebnn"]},
    }
    settings = {"exposeAppInBrowser": True, "litePluginSettings": {_KERNEL: kernel}}
    source = site.under("files", contents) | {
        "jupyter-lite.json": json.dumps(
            {"jupyter-lite-schema-version": 0, "jupyter-config-data": settings}
        ).encode()
    }
    notice("building JupyterLite")
    with tempfile.TemporaryDirectory() as folder:
        site.write(source, Path(folder))
        command = [
            sys.executable,
            "-m",
            "jupyterlite_core",
            "build",
            "--apps=lab",
            "--no-sourcemaps",
            "--no-unused-shared-packages",
        ]
        fixed_time = os.environ | {"SOURCE_DATE_EPOCH": os.environ.get("SOURCE_DATE_EPOCH", "1767225600")}
        done = subprocess.run(
            command, cwd=folder, env=fixed_time, capture_output=True, text=True, errors="replace"
        )
        if done.returncode:
            raise SetupError(f"JupyterLite didn't build:\n{(done.stdout + done.stderr)[-2000:]}")
        built = {name: path.read_bytes() for name, path in Folder(Path(folder, "_output")).items()}
    built["lab/index.html"] = built["lab/index.html"].replace(b"</body>", _STOP_BUTTON + b"</body>")
    stop = {name.removeprefix("notebooks/"): data for name, data in web.items() if "notebooks/stop/" in name}
    return site.under("jupyter", built | stop)


def notebook(markdown: str) -> bytes:
    """A notebook whose code cells are the Python blocks of some Markdown."""
    cells: list[dict[str, object]] = []
    for i, text in enumerate(re.split(r"```python\n(.*?)```\n", markdown, flags=re.DOTALL)):
        kind: dict[str, object] = (
            {"cell_type": "code", "execution_count": None, "outputs": []}
            if i % 2
            else {"cell_type": "markdown"}
        )
        if text.strip():
            cells.append({**kind, "id": f"cell-{i}", "metadata": {}, "source": text.strip()})
    kernel = {"name": "python", "display_name": "Python (Pyodide)", "language": "python"}
    return json.dumps(
        {"nbformat": 4, "nbformat_minor": 5, "metadata": {"kernelspec": kernel}, "cells": cells}, indent=1
    ).encode()
