"""The static files that a page needs, by their paths in a site."""

import json
from collections.abc import Mapping, Sequence
from functools import cache, partial

from litewebnn.hosting import text, wheel
from litewebnn.hosting.bytecode import compiled
from litewebnn.hosting.downloads import FLATBUFFERS, NUMPY, PYODIDE, Pin, derived
from litewebnn.hosting.listing import listed
from litewebnn.hosting.packages import name_of
from litewebnn.hosting.publishing import sha256, write

__all__ = ["runtime", "under", "write"]

_LOCK = "pyodide-lock.json"
_STANDARD_LIBRARY = "python_stdlib.zip"
_PYODIDE_FILES = "pyodide.mjs", "pyodide.asm.mjs", "pyodide.asm.wasm", _STANDARD_LIBRARY, _LOCK
_BRIDGE = (
    "python.js",
    "python.d.ts",
    "client.js",
    "client.d.ts",
    "worker.js",
    "downloads.js",
    "inflating.js",
    "revisits.js",
    "sounds.js",
)


def runtime(
    *, bytecode: bool = True, more: Sequence[Pin] = (), added: Mapping[str, bytes] | None = None
) -> dict[str, bytes]:
    """Pyodide with our wheels and any `more`, the bridge, and their licences. `added` wheels load with ours."""
    files = _pyodide()
    wheels = {pin.file: pin.read() for pin in (NUMPY, FLATBUFFERS, *more)}
    wheels |= {wheel.NAME: wheel.build(), text.NAME: text.build()}
    archives = wheels | {_STANDARD_LIBRARY: files[_STANDARD_LIBRARY]}
    files |= compiled(archives, files) if bytecode else archives
    # Stock nginx has no type for .mjs, and a browser runs no module without one. So ours load .js alone.
    files["pyodide.asm.js"] = files.pop("pyodide.asm.mjs")
    loader = files["pyodide.mjs"].replace(b"pyodide.asm.mjs", b"pyodide.asm.js")
    files |= {"pyodide.mjs": loader, "pyodide.module.js": loader}
    stock = json.loads(files[_LOCK])
    packages = {}
    for file in wheels:
        name = name_of(file)
        needs = ["numpy", "flatbuffers"] if name == "litewebnn" else []
        usual = {"imports": [file.split("-")[0]], "depends": needs}
        packages[name] = stock["packages"].get(name, usual) | _entry(file, files[file])
    # Added wheels aren't byte-compiled, since some packages read their own source.
    for file, data in (added or {}).items():
        files.setdefault(file, data)
        packages.setdefault(name_of(file), _entry(file, data) | {"imports": [], "depends": []})
        packages["litewebnn"]["depends"].append(name_of(file))
    files[_LOCK] = json.dumps({"info": stock["info"], "packages": packages}).encode()
    scripts = wheel.assets("webnn_bridge")
    bridge = {name: data for name, data in scripts.items() if name in _BRIDGE}
    # A service worker reaches only the pages in its own folder and below.
    top = {"litewebnn-isolate.js": scripts["isolate.js"], "NOTICE.txt": wheel.notices()}
    return under("pyodide", files) | listed(files) | under("webnn_bridge", bridge) | top


def _pyodide() -> dict[str, bytes]:
    """Pyodide's files. The cache keeps them unpacked, and if it lacks any, the archive is read once."""
    unpacked = cache(lambda: PYODIDE.unpack(_PYODIDE_FILES))
    return {
        name: derived(name, PYODIDE.integrity.encode(), partial(lambda name: unpacked()[name], name))
        for name in _PYODIDE_FILES
    }


def _entry(file: str, data: bytes) -> dict[str, str]:
    own = {"name": name_of(file), "version": file.split("-")[1], "file_name": file, "sha256": sha256(data)}
    return own | {"install_dir": "site", "package_type": "package"}


def under(folder: str, files: Mapping[str, bytes]) -> dict[str, bytes]:
    return {f"{folder}/{name}": data for name, data in files.items()}
