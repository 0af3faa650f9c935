"""The runtime in the form that `python.js` loads: every file by its hash, wherever a bundler has put it."""

import gzip
import json
from collections.abc import Mapping

from litewebnn.hosting.publishing import sha256

_SCRIPTS = "pyodide.module.js", "pyodide.asm.js"
# Pyodide makes its URLs from one folder's. This lets us answer for them, and leave the page's `fetch` alone.
_LENDING = b"let fetch; export function useFetch(ours) { fetch = ours; }"


def listed(files: Mapping[str, bytes]) -> dict[str, bytes]:
    """What a site needs beside these files of `pyodide/`, by path."""
    # Bundlers, hosts and Git all rewrite what looks like a script.
    packed = {f"{name}.bin": gzip.compress(_LENDING + files[name], 6, mtime=0) for name in _SCRIPTS}
    # A bundler copies only the files whose names it can read in `new URL`.
    rows = (
        f"    {json.dumps(name)}: {{ url: new URL({json.dumps(f'../pyodide/{name}')}, import.meta.url).href, "
        f'sha256: "{sha256(data)}", size: {len(data)} }},\n'
        for name, data in (packed | dict(files)).items()
        if not name.endswith((".js", ".mjs"))
    )
    module = f"export function runtimeFiles() {{\n  return {{\n{''.join(rows)}  }};\n}}\n"
    scripts = {f"pyodide/{name}": data for name, data in packed.items()}
    return scripts | {"webnn_bridge/runtime_files.js": module.encode()}
