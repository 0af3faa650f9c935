"""The static files that a page needs, by their paths in a site."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

from litewebnn import __version__
from litewebnn.cli.hosting import wheel
from litewebnn.cli.hosting.downloads import FACE_DETECTION, FLATBUFFERS, NUMPY, PYODIDE
from litewebnn.errors import FileError

_LOCK = "pyodide-lock.json"
_MANIFEST = ".litewebnn-site.json"


def runtime() -> dict[str, bytes]:
    """Pyodide with the three wheels, and the bridge."""
    files = PYODIDE.unpack(["pyodide.mjs", "pyodide.asm.mjs", "pyodide.asm.wasm", "python_stdlib.zip", _LOCK])
    packages = {}

    def add(name: str, version: str, file: str, data: bytes, depends: list[str]) -> None:
        files[file] = data
        entry = {
            "name": name,
            "version": version,
            "file_name": file,
            "sha256": _sha256(data),
            "depends": depends,
        }
        packages[name] = entry | {"imports": [name], "install_dir": "site", "package_type": "package"}

    for pin in NUMPY, FLATBUFFERS:
        add(pin.name, pin.version, pin.file, pin.read(), [])
    add("litewebnn", __version__, wheel.NAME, wheel.build(), list(packages))
    files[_LOCK] = json.dumps({"info": json.loads(files[_LOCK])["info"], "packages": packages}).encode()
    return under("pyodide", files) | under("webnn_bridge", wheel.assets("webnn_bridge"))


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
