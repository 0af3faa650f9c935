"""An export's folder, which is also a package for npm. All but its three top files are named by their hashes."""

import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from litewebnn.hosting import bundle, publishing, site, wheel
from litewebnn.hosting.publishing import sha256

_TYPES_AND_LICENCES = r"(exported|tasks/\w+)\.(d\.ts|LICENSE)"
_EMBEDDED = "model.files/embedded"
"""The module for esbuild, less its suffix. `webnn_bridge/export/start.js` explains it."""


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
    scripts: Mapping[str, bytes] = {}
    """What that script imports beyond the files of `webnn_bridge`, by paths among them."""


def version_of(kernels: Iterable[bytes]) -> str:
    """A name for these builds of the kernels together with the scripts that run them."""
    parts = *kernels, *wheel.assets("webnn_bridge").values()
    return sha256("".join(map(sha256, parts)).encode())[:16]


def write(folder: Path, model: ModelModule, task: TaskModule | None, files: Files, has_python: bool) -> None:
    sources = {**wheel.assets("webnn_bridge"), **(task.scripts if task else {})}
    script = bundle.for_export(sources, task.medium if task else None)
    scripts = {name: data for name, data in sources.items() if re.fullmatch(_TYPES_AND_LICENCES, name)}
    scripts["start.js"] = script
    worker = files.add(script, "worker")  # the same again, as data, which no bundler rewrites
    runtime = (site.runtime() if has_python else {}) | site.under("webnn_bridge", scripts)
    home = f"model.files/{sha256(''.join(map(sha256, runtime.values())).encode())[:8]}"
    bridge = f"./{home}/webnn_bridge"
    written = {**site.under(home, runtime), **files, "model.files/NOTICE.txt": wheel.notices()}
    written[f"{_EMBEDDED}.js"] = _embedded(files).encode()
    old = folder / "package.json"  # the folder may be a package already: its owner's, or a site's
    if not old.exists() or (publishing.is_ours(folder, old.name) and b"./model.js" in old.read_bytes()):
        written["package.json"] = _package(folder).encode()
    written["model.d.ts"] = _declarations(model, task, bridge).encode()
    written["model.js"] = _script(model, task, files, worker, bridge, has_python).encode()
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


def _script(
    model: ModelModule, task: TaskModule | None, files: Files, worker: int, bridge: str, has_python: bool
) -> str:
    """A bundler finds the files by these very forms. A URL is made late: a classic script has no `import.meta`."""
    listed = (
        f'  {{ get url() {{ return new URL("./{path}", import.meta.url) }},'
        f' size: {len(data)}, sha256: "{sha256(data)}" }},'
        for path, data in files.items()
    )
    manifests = {"load": model.manifest} | ({"loadTask": task.manifest} if task else {})
    lines = [
        "// A model that litewebnn exported. `model.d.ts` has its types.",
        f'import {{ start }} from "{bridge}/start.js";',
        *("const files = [", *listed, "];"),
        "const embedded = (nothing) =>",
        f"  import(/* @vite-ignore */ /* webpackIgnore: true */ `./{_EMBEDDED}${{nothing}}.js`);",
        f'const client = () => import("{bridge}/client.js");' if has_python else "const client = undefined;",
        f"const exported = () => ({{ url: import.meta.url, stamp, files, workerFile: {worker}, embedded, client }});",
        *(
            f'export const {name} = (options) => start(exported(), "{name}", {_json(manifest)}, options);'
            for name, manifest in manifests.items()
        ),
    ]
    stamp = sha256("".join(lines).encode())[:16]
    return "\n".join([*lines, f'const stamp = "{stamp}";', ""])


def _embedded(files: Files) -> str:
    imports = (f'  () => import("./{Path(path).name}", {{ with: {{ type: "bytes" }} }}),' for path in files)
    return "\n".join(["// Only esbuild reads this file.", "export const files = [", *imports, "];", ""])


def _json(data: Mapping[str, Any]) -> str:
    return json.dumps(data, separators=(",", ":"))


def _package(folder: Path) -> str:
    name = re.sub("[^a-z0-9]+", "-", folder.resolve().name.lower()).strip("-") or "model"
    ways = {"types": "./model.d.ts", "default": "./model.js"}
    fields = {"name": name, "version": "1.0.0", "type": "module", "exports": {".": ways, "./model.js": ways}}
    files = ["model.js", "model.d.ts", "model.files"]
    return json.dumps(fields | {"files": files, "sideEffects": False}, indent=2) + "\n"
