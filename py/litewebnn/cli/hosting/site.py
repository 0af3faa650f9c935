"""The static files that a page needs, by their paths in a site."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from litewebnn.cli.hosting import wheel
from litewebnn.cli.hosting.bytecode import compiled
from litewebnn.cli.hosting.downloads import FLATBUFFERS, NUMPY, PYODIDE, Pin
from litewebnn.errors import FileError

_LOCK = "pyodide-lock.json"
_STANDARD_LIBRARY = "python_stdlib.zip"
_BRIDGE = ("webnn.js", "python.js", "client.js", "client.d.ts", "worker.js")
_MANIFEST = ".litewebnn-site.json"


def runtime(*, bytecode: bool = True, more: Sequence[Pin] = ()) -> dict[str, bytes]:
    """Pyodide with our three wheels and any `more`, the bridge, and their licences."""
    files = PYODIDE.unpack(["pyodide.mjs", "pyodide.asm.mjs", "pyodide.asm.wasm", _STANDARD_LIBRARY, _LOCK])
    wheels = {pin.file: pin.read() for pin in (NUMPY, FLATBUFFERS, *more)} | {wheel.NAME: wheel.build()}
    archives = wheels | {_STANDARD_LIBRARY: files[_STANDARD_LIBRARY]}
    files |= compiled(archives, files) if bytecode else archives
    stock = json.loads(files[_LOCK])
    packages = {}
    for file in wheels:
        module, version, *_ = file.split("-")
        name = module.replace("_", "-")
        usual = {"imports": [module], "depends": ["numpy", "flatbuffers"] * (name == "litewebnn")}
        own = {"name": name, "version": version, "file_name": file, "sha256": _sha256(files[file])}
        packages[name] = (
            stock["packages"].get(name, usual) | own | {"install_dir": "site", "package_type": "package"}
        )
    files[_LOCK] = json.dumps({"info": stock["info"], "packages": packages}).encode()
    bridge = {name: data for name, data in wheel.assets("webnn_bridge").items() if name in _BRIDGE}
    return under("pyodide", files) | under("webnn_bridge", bridge) | {"NOTICE.txt": wheel.notices()}


def under(folder: str, files: Mapping[str, bytes]) -> dict[str, bytes]:
    return {f"{folder}/{name}": data for name, data in files.items()}


def write(files: Mapping[str, bytes], folder: Path) -> None:
    """Write `files` into `folder`. Only files that an earlier call wrote, and nobody has changed, give way."""
    manifest = folder / _MANIFEST
    try:
        ours = dict(json.loads(manifest.read_bytes())["files"]) if manifest.exists() else {}
    except (ValueError, TypeError, KeyError):
        raise FileError(f"{manifest} is damaged: delete it, and try again") from None
    hashes = {name: _sha256(data) for name, data in files.items()}
    for name in files:
        path = folder / name
        if path.exists() and (
            path.is_dir() or _sha256(path.read_bytes()) not in (ours.get(name), hashes[name])
        ):
            raise FileError(
                f"{path} is in the way, and is not as litewebnn wrote it: move it, or use another folder"
            )
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    manifest.write_text(json.dumps({"version": 1, "files": ours | hashes}, indent=1))


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
