"""The static files that a page needs, by their paths in a site."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from litewebnn.errors import FileError
from litewebnn.files import write_bytes
from litewebnn.hosting import wheel
from litewebnn.hosting.bytecode import compiled
from litewebnn.hosting.downloads import FLATBUFFERS, NUMPY, PYODIDE, Pin

_LOCK = "pyodide-lock.json"
_STANDARD_LIBRARY = "python_stdlib.zip"
_BRIDGE = ("webnn.js", "python.js", "python.d.ts", "client.js", "client.d.ts", "worker.js")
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
        record = json.loads(manifest.read_bytes()) if manifest.exists() else {"files": {}}
        listed = [*record["files"].items(), *record.get("pending", {}).items()]
    except (ValueError, TypeError, KeyError, AttributeError):
        raise FileError(f"{manifest} is damaged: delete it, and try again") from None
    ours = {name: digest for name, digest in listed if _state(folder / name) == digest}
    pending = {name: _sha256(data) for name, data in files.items()}
    pending = {name: digest for name, digest in pending.items() if _state(folder / name) != digest}
    for path in (folder / name for name in pending if name not in ours):
        if _state(path) or any(parent.is_file() for parent in path.parents):
            raise FileError(
                f"{path} is in the way, and is not as litewebnn wrote it: move it, or use another folder"
            )
    folder.mkdir(parents=True, exist_ok=True)
    # An interrupted call leaves some files old and some new, and the next must know both for its own.
    write_bytes(manifest, json.dumps({"version": 1, "files": ours, "pending": pending}, indent=1).encode())
    for name in pending:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_bytes(folder / name, files[name])
    write_bytes(manifest, json.dumps({"version": 1, "files": ours | pending}, indent=1).encode())


def _state(path: Path) -> str | None:
    """A plain file's hash, or what else is there."""
    if path.is_symlink() or path.is_dir():
        return "something else"
    return _sha256(path.read_bytes()) if path.exists() else None


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
