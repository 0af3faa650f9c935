"""Joins the modules of `webnn_bridge`: in one script for `browser/scripts.py`, and in one for each kind of export.

esbuild does that as the package is built. A checkout has none of these, so there each is made on demand.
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
_MODULES = r"engines/\w+\.js|(picture_files|pictures|resampler|rejections|revisits|sounds|stills|storage)\.js"
_MODULES += r"|tasks/(tokenizer|words)\.js"
ESBUILD_FILES = "bin/esbuild", "esbuild.wasm", "wasm_exec.js", "wasm_exec_node.js", "package.json"
_EXPORTS = Path(__file__).with_name("exports")
_NO_MEDIUM = "model"
_EXPORT_ENTRY = """import { starter } from "./export/start.js";
import * as task from "./tasks/task.js";
import * as medium from "./tasks/%s.js";
export const start = starter({ ...task, ...medium });
"""
_MODEL_ENTRY = 'import { starter } from "./export/start.js";\nexport const start = starter({});\n'


def build(bridge: Mapping[str, bytes]) -> bytes:
    """The bundle of the files of `webnn_bridge`. It exports each module under its path."""
    if BUNDLE.exists():
        return BUNDLE.read_bytes()
    entry = "".join(
        f'export * as "{name}" from "./{name}";\n' for name in bridge if re.fullmatch(_MODULES, name)
    )
    return _bundled(bridge, entry, "cjs")


def for_export(bridge: Mapping[str, bytes], medium: str | None) -> bytes:
    """All that runs an export, as one ES module. `medium` names the script in `tasks/` that reads a call's input.

    That script exports `openReader`, and may export an `openTask` to take the place of the usual one.
    """
    if (built := _EXPORTS / f"{medium or _NO_MEDIUM}.js").exists():
        return built.read_bytes()
    return _bundled(bridge, _EXPORT_ENTRY % medium if medium else _MODEL_ENTRY, "esm")


def carried(bridge: Mapping[str, bytes]) -> dict[str, bytes]:
    """All the bundles, by their paths in the package's wheel."""
    media = [Path(name).stem for name, text in bridge.items() if re.search(rb"function openReader\(", text)]
    return {PATH: build(bridge)} | {
        f"litewebnn/hosting/{_EXPORTS.name}/{medium or _NO_MEDIUM}.js": for_export(bridge, medium)
        for medium in (None, *media)
    }


def _bundled(bridge: Mapping[str, bytes], entry: str, format: str) -> bytes:
    sources = {**bridge, "entry.js": entry.encode()}
    command = f"bin/esbuild entry.js --bundle --format={format} --outfile=bundle.js"
    recipe = json.dumps([ESBUILD.integrity, command, {name: data.decode() for name, data in sources.items()}])
    return derived("bundle", recipe.encode(), lambda: _run_esbuild(sources, command))


def _run_esbuild(sources: Mapping[str, bytes], command: str) -> bytes:
    if not (node := shutil.which("node")):
        raise SetupError("Node.js is needed to bundle a checkout's JavaScript, but it is not on PATH")
    with tempfile.TemporaryDirectory() as folder:
        for name, data in {**sources, **ESBUILD.unpack(ESBUILD_FILES)}.items():
            (path := Path(folder, name)).parent.mkdir(exist_ok=True)
            path.write_bytes(data)
        if said := failure_of([node, *command.split()], folder):
            raise SetupError(f"esbuild couldn't bundle the JavaScript:\n{said}")
        return Path(folder, "bundle.js").read_bytes()
