"""The runtime in the form that `python.js` loads: every file by its hash, wherever a bundler has put it."""

import gzip
import io
import json
import zipfile
from collections.abc import Mapping
from pathlib import Path

from litewebnn.hosting import wheel
from litewebnn.hosting.downloads import FLATBUFFERS, NUMPY, derived
from litewebnn.hosting.publishing import sha256

_SCRIPTS = "pyodide.module.js", "pyodide.asm.js"
_WASM = "pyodide.asm.wasm"
_CUSTOMIZER = Path(__file__).with_name("sitecustomize.py")
_ARCHIVES = {
    "python_stdlib.bin": "python_stdlib.zip",
    "numpy.bin": NUMPY.file,
    "flatbuffers.bin": FLATBUFFERS.file,
    "litewebnn.bin": wheel.NAME,
}
"""The archives that `python.js` unpacks itself, each with the ZIP file that Pyodide's loader takes in JupyterLite."""
_PRELUDE = b"""//# allFunctionsCalledOnLoad
let { fetch, WebAssembly } = globalThis;
export function useGlobals(...ours) { [fetch, WebAssembly] = ours; }
"""
"""The start of each script. Its first line has Chromium compile it all at once, on another thread.

With the rest, `python.js` replaces two globals in that script, and leaves the page's own alone.
"""


def listed(files: Mapping[str, bytes]) -> dict[str, bytes]:
    """The files that a site needs beside these files of `pyodide/`, by path."""
    # Bundlers, hosts and Git all rewrite what looks like a script.
    packed = {f"{name}.bin": _gzip(_PRELUDE + files[name]) for name in _SCRIPTS}
    packed[f"{_WASM}.bin"] = _gzip(files[_WASM])
    added = {"python_stdlib.bin": {_CUSTOMIZER.name: _CUSTOMIZER.read_text("utf-8").encode()}}
    packed |= {name: _archive(files[source], added.get(name, {})) for name, source in _ARCHIVES.items()}
    # A bundler copies only the files whose names it can read in `new URL`.
    rows = (
        f"    {json.dumps(name)}: {{ url: new URL({json.dumps(f'../pyodide/{name}')}, import.meta.url).href, "
        f'sha256: "{sha256(data)}", size: {len(data)} }},\n'
        for name, data in (packed | dict(files)).items()
        if not name.endswith((".js", ".mjs")) and name not in (_WASM, *_ARCHIVES.values())
    )
    module = f"export function runtimeFiles() {{\n  return {{\n{''.join(rows)}  }};\n}}\n"
    ours = {f"pyodide/{name}": data for name, data in packed.items()}
    return ours | {"webnn_bridge/runtime_files.js": module.encode()}


def _gzip(data: bytes) -> bytes:
    return derived("gzip", data, lambda: gzip.compress(data, 6, mtime=0))


def _archive(zipped: bytes, added: Mapping[str, bytes]) -> bytes:
    """A ZIP file's members and the `added` as one gzip stream: a line of JSON, then their contents."""

    def make() -> bytes:
        with zipfile.ZipFile(io.BytesIO(zipped)) as archive:
            files = {name: archive.read(name) for name in archive.namelist() if not name.endswith("/")}
        files |= added
        sizes = json.dumps({name: len(data) for name, data in files.items()})
        return gzip.compress(b"".join([sizes.encode(), b"\n", *files.values()]), 6, mtime=0)

    return derived("archive-1", b"".join([zipped, *added.values()]), make)
