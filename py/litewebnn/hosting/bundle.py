"""Bundles the JavaScript that Python calls into the one script that `browser/scripts.py` runs.

esbuild does that as the package is built. A checkout has no bundle, so there it is made on demand.
"""

import json
import re
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

from litewebnn.browser.scripts import BUNDLE
from litewebnn.hosting import SetupError
from litewebnn.hosting.downloads import ESBUILD, derived, failure_of

PATH = f"litewebnn/browser/{BUNDLE.name}"
"""The bundle's path in a wheel."""
_MODULES = r"engines/\w+\.js|(picture_files|pictures|resampler|rejections|revisits|sounds|storage)\.js"
_ESBUILD_FILES = "bin/esbuild", "esbuild.wasm", "wasm_exec.js", "wasm_exec_node.js", "package.json"
_COMMAND = "bin/esbuild entry.js --bundle --format=cjs --outfile=bundle.cjs"


def build(bridge: Mapping[str, bytes]) -> bytes:
    """The bundle of the files of `webnn_bridge`. It exports each module under its path."""
    if BUNDLE.exists():
        return BUNDLE.read_bytes()
    entry = "".join(
        f'export * as "{name}" from "./{name}";\n' for name in bridge if re.fullmatch(_MODULES, name)
    )
    sources = {**bridge, "entry.js": entry.encode()}
    recipe = json.dumps(
        [ESBUILD.integrity, _COMMAND, {name: data.decode() for name, data in sources.items()}]
    )
    return derived("bundle", recipe.encode(), lambda: _bundled(sources))


def _bundled(sources: Mapping[str, bytes]) -> bytes:
    if not (node := shutil.which("node")):
        raise SetupError("Node.js is needed to bundle a checkout's JavaScript, but it is not on PATH")
    with tempfile.TemporaryDirectory() as folder:
        for name, data in {**sources, **ESBUILD.unpack(_ESBUILD_FILES)}.items():
            (path := Path(folder, name)).parent.mkdir(exist_ok=True)
            path.write_bytes(data)
        if said := failure_of([node, *_COMMAND.split()], folder):
            raise SetupError(f"esbuild couldn't bundle the JavaScript:\n{said}")
        return Path(folder, "bundle.cjs").read_bytes()
