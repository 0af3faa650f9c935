"""Byte-compiles the runtime, which more than halves the time that a page takes to start.

Bytecode belongs to one version of Python. Pyodide itself makes it here, under Node.js, so no such Python is needed.
"""

import hashlib
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

from litewebnn.hosting.downloads import PYODIDE, cache, failure_of, prune, recall
from litewebnn.terminal import notice

_SCRIPT = Path(__file__).with_suffix(".js")


def compiled(archives: Mapping[str, bytes], pyodide: Mapping[str, bytes]) -> dict[str, bytes]:
    """Each archive with bytecode in the place of its sources, from the cache if it has been made before."""
    folder, salt = cache() / "bytecode", PYODIDE.integrity.encode() + _SCRIPT.read_bytes()
    paths = {name: folder / hashlib.sha256(salt + data).hexdigest() for name, data in archives.items()}
    if missing := {path: archives[name] for name, path in paths.items() if not path.exists()}:
        folder.mkdir(parents=True, exist_ok=True)
        if problem := _compile(missing, pyodide, folder):
            notice(f"pages will start slower, since Python couldn't be byte-compiled: {problem}")
    found = {name: recall(path) or archives[name] for name, path in paths.items()}
    if missing:
        prune(folder)
    return found


def _compile(archives: Mapping[Path, bytes], pyodide: Mapping[str, bytes], folder: Path) -> str | None:
    if not (node := shutil.which("node")):
        return "Node.js is not on PATH"
    notice("byte-compiling Python for the browser")
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        work = Path(scratch)
        (work / "archives").mkdir()
        files = {**pyodide, "compile.mjs": _SCRIPT.read_bytes()}
        for name, data in (
            files | {f"archives/{path.name}": data for path, data in archives.items()}
        ).items():
            (work / name).write_bytes(data)
        if failure_of([node, "compile.mjs"], work):
            return "this Node.js can't run Pyodide"
        for path in archives:
            (work / "archives" / path.name).replace(path)
    return None
