"""The store of a script under `exec`, as files. A browser's own storage would serve only one command at a time."""

import hashlib
import re
from pathlib import Path

from litewebnn.errors import FileError
from litewebnn.files import read_bytes, write_bytes
from litewebnn.hosting.server import Action

FOLDER = Path(".litewebnn")
"""The store lies in the current folder, so that each project has names of its own, as a site has in a browser."""


def _path(name: str) -> Path:
    """The hash tells apart the names that a file system would refuse, or take for the same."""
    readable = re.sub(r"[^A-Za-z0-9]+", "-", name)[:60]
    return FOLDER / f"{readable}-{hashlib.sha256(name.encode()).hexdigest()[:16]}.safetensors"


def _put(data: bytes, name: str) -> None:
    try:
        FOLDER.mkdir(exist_ok=True)
        (FOLDER / ".gitignore").write_bytes(b"*\n")
    except OSError as error:
        raise FileError(f"can't write to {FOLDER.absolute()}: {error.strerror}") from error
    write_bytes(_path(name), data)


def _get(_: bytes, name: str) -> bytes | None:
    return read_bytes(_path(name)) if _path(name).exists() else None


ACTIONS: dict[str, Action] = {"put": _put, "get": _get}
