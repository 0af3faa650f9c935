"""An export's folder, which is also a package for npm. All but its three top files are named by their hashes."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from litewebnn.hosting import publishing, site, wheel
from litewebnn.hosting.publishing import sha256

_SCRIPTS = r"(exported|export/\w+|tasks/\w+|newest|downloads|picture_files|pictures|resampler|engines/\w+)\.(js|d\.ts)"


class Files(dict[str, bytes]):
    """What `model.js` may fetch."""

    def add(self, data: bytes, suffix: str) -> int:
        path = f"model.files/{sha256(data)[:16]}.{suffix}"
        self[path] = data
        return [*self].index(path)


class ModelModule(NamedTuple):
    """What `model.js` and `model.d.ts` need for `load`."""

    manifest: Mapping[str, Any]
    types: str


class TaskModule(NamedTuple):
    """What they need for `loadTask`. `medium` names the script that reads what a call is given."""

    manifest: Mapping[str, Any]
    medium: str
    types: str


def write(folder: Path, model: ModelModule, task: TaskModule | None, files: Files, has_python: bool) -> None:
    scripts = {
        name: data for name, data in wheel.assets("webnn_bridge").items() if re.fullmatch(_SCRIPTS, name)
    }
    runtime = (site.runtime() if has_python else {}) | site.under("webnn_bridge", scripts)
    home = f"model.files/{sha256(''.join(map(sha256, runtime.values())).encode())[:8]}"
    bridge = f"./{home}/webnn_bridge"
    written = {**site.under(home, runtime), **files, "model.files/NOTICE.txt": wheel.notices()}
    old = folder / "package.json"  # the folder may be a package already: its owner's, or a site's
    if not old.exists() or (publishing.is_ours(folder, old.name) and b"./model.js" in old.read_bytes()):
        written["package.json"] = _package(folder).encode()
    written["model.d.ts"] = _declarations(model, task, bridge).encode()
    written["model.js"] = _script(model, task, files, bridge, has_python).encode()
    publishing.write(written, folder)


def _declarations(model: ModelModule, task: TaskModule | None, bridge: str) -> str:
    lines = [
        f'import type {{ Exported, Input, Options, Picture, Signature, Tensor }} from "{bridge}/exported.js";',
        *[f'import type * as tasks from "{bridge}/tasks/types.js";'] * bool(task),
        "",
        f'export type {{ Data, Input, Options, Picture, Tensor, TensorInfo }} from "{bridge}/exported.js";',
        model.types,
    ]
    if task:
        lines += [task.types, "export function loadTask(options?: Options): Promise<Task>;"]
    return "\n".join([*lines, ""])


def _script(model: ModelModule, task: TaskModule | None, files: Files, bridge: str, has_python: bool) -> str:
    """A bundler finds the files by these very forms."""
    listed = (
        f'  {{ url: new URL("./{path}", import.meta.url), size: {len(data)}, sha256: "{sha256(data)}" }},'
        for path, data in files.items()
    )
    python = f', () => import("{bridge}/client.js")' if has_python else ""
    lines = [
        "// A model that litewebnn exported. `model.d.ts` has its types.",
        f'import {{ open }} from "{bridge}/export/model.js";',
        f'import {{ newest }} from "{bridge}/newest.js";',
        f"const manifest = {_json(model.manifest)};",
        *("const files = [", *listed, "];"),
        "export const load = (options) =>",
        f'  newest(import.meta.url, stamp, "load", options, () => open(manifest, files, options{python}));',
    ]
    if task:
        opening = f"openTask(task, files, openReader, options{python})"
        lines += [
            f'import {{ openTask }} from "{bridge}/tasks/task.js";',
            f'import {{ openReader }} from "{bridge}/tasks/{task.medium}.js";',
            f"const task = {_json(task.manifest)};",
            "export const loadTask = (options) =>",
            f'  newest(import.meta.url, stamp, "loadTask", options, () => {opening});',
        ]
    stamp = sha256("".join(lines).encode())[:16]
    return "\n".join([*lines, f'const stamp = "{stamp}";', ""])


def _json(data: Mapping[str, Any]) -> str:
    return json.dumps(data, separators=(",", ":"))


def _package(folder: Path) -> str:
    name = re.sub("[^a-z0-9]+", "-", folder.resolve().name.lower()).strip("-") or "model"
    ways = {"types": "./model.d.ts", "default": "./model.js"}
    fields = {"name": name, "version": "1.0.0", "type": "module", "exports": {".": ways, "./model.js": ways}}
    files = ["model.js", "model.d.ts", "model.files"]
    return json.dumps(fields | {"files": files, "sideEffects": False}, indent=2) + "\n"
