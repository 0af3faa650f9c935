"""An export's folder, which is also a package for npm. All but its three top files are named by their hashes."""

import json
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from litewebnn.hosting import publishing, site, wheel
from litewebnn.hosting.publishing import sha256

_SCRIPTS = r"(exported|export/\w+|newest|downloads|pictures|engines/\w+)\.(js|d\.ts)"


class Files(dict[str, bytes]):
    """What `model.js` may fetch."""

    def add(self, data: bytes, suffix: str) -> int:
        path = f"model.files/{sha256(data)[:16]}.{suffix}"
        self[path] = data
        return [*self].index(path)


def write(
    folder: Path, manifest: Mapping[str, Any], files: Files, declarations: Callable[[str], str]
) -> None:
    scripts = {
        name: data for name, data in wheel.assets("webnn_bridge").items() if re.fullmatch(_SCRIPTS, name)
    }
    runtime = (site.runtime() if manifest["python"] else {}) | site.under("webnn_bridge", scripts)
    home = f"model.files/{sha256(''.join(map(sha256, runtime.values())).encode())[:8]}"
    module = f"{home}/webnn_bridge/exported.js"
    written = {**site.under(home, runtime), **files, "model.files/NOTICE.txt": wheel.notices()}
    old = folder / "package.json"  # the folder may be a package already: its owner's, or a site's
    if not old.exists() or (publishing.is_ours(folder, old.name) and b"./model.js" in old.read_bytes()):
        written["package.json"] = _package(folder).encode()
    written["model.d.ts"] = declarations(module).encode()
    written["model.js"] = _script(manifest, files, f"{home}/webnn_bridge").encode()
    publishing.write(written, folder)


def _script(manifest: Mapping[str, Any], files: Files, bridge: str) -> str:
    """A bundler finds the files by these very forms."""
    listed = (
        f'  {{ url: new URL("./{path}", import.meta.url), size: {len(data)}, sha256: "{sha256(data)}" }},'
        for path, data in files.items()
    )
    python = f', () => import("./{bridge}/client.js")' if manifest["python"] else ""
    lines = [
        "// A model that litewebnn exported. `model.d.ts` has its types.",
        f'import {{ open }} from "./{bridge}/exported.js";',
        f'import {{ newest }} from "./{bridge}/newest.js";',
        f"const manifest = {json.dumps(manifest, separators=(',', ':'))};",
        *("const files = [", *listed, "];"),
        "export const load = (options) =>",
        f"  newest(import.meta.url, stamp, options, () => open(manifest, files, options{python}));",
    ]
    stamp = sha256("".join(lines).encode())[:16]
    return "\n".join([*lines, f'const stamp = "{stamp}";', ""])


def _package(folder: Path) -> str:
    name = re.sub("[^a-z0-9]+", "-", folder.resolve().name.lower()).strip("-") or "model"
    ways = {"types": "./model.d.ts", "default": "./model.js"}
    fields = {"name": name, "version": "1.0.0", "type": "module", "exports": {".": ways, "./model.js": ways}}
    files = ["model.js", "model.d.ts", "model.files"]
    return json.dumps(fields | {"files": files, "sideEffects": False}, indent=2) + "\n"
