"""The static files that a page needs, by their paths in a site."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

from litewebnn.cli.hosting import wheel
from litewebnn.cli.hosting.bytecode import compiled
from litewebnn.cli.hosting.downloads import FACE_DETECTION, FLATBUFFERS, NUMPY, PYODIDE
from litewebnn.errors import FileError

_LOCK = "pyodide-lock.json"
_STANDARD_LIBRARY = "python_stdlib.zip"
_MANIFEST = ".litewebnn-site.json"


def runtime(*, bytecode: bool = True) -> dict[str, bytes]:
    """Pyodide with the three wheels, and the bridge."""
    files = PYODIDE.unpack(["pyodide.mjs", "pyodide.asm.mjs", "pyodide.asm.wasm", _STANDARD_LIBRARY, _LOCK])
    wheels = {pin.file: pin.read() for pin in (NUMPY, FLATBUFFERS)} | {wheel.NAME: wheel.build()}
    archives = wheels | {_STANDARD_LIBRARY: files[_STANDARD_LIBRARY]}
    files |= compiled(archives, files) if bytecode else archives
    packages: dict[str, object] = {}
    for file in wheels:
        name, version, *_ = file.split("-")
        entry = {
            "name": name,
            "version": version,
            "file_name": file,
            "sha256": _sha256(files[file]),
            "imports": [name],
        }
        depends = list(packages) if name == "litewebnn" else []
        packages[name] = entry | {"depends": depends, "install_dir": "site", "package_type": "package"}
    files[_LOCK] = json.dumps({"info": json.loads(files[_LOCK])["info"], "packages": packages}).encode()
    bridge = {
        name: data
        for name, data in wheel.assets("webnn_bridge").items()
        if name.endswith(".js") and name != "exported.js"
    }
    return under("pyodide", files) | under("webnn_bridge", bridge)


def demo() -> dict[str, bytes]:
    return (
        runtime()
        | wheel.assets("web")
        | under("models", FACE_DETECTION.unpack(["face_detection_short_range.tflite"]))
    )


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
