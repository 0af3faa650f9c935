"""Reads MediaPipe's .task bundles: ZIP archives of models, their files, and perhaps more bundles."""

from litewebnn import limits
from litewebnn.errors import LiteRtError
from litewebnn.io.archives import Bytes, Unpacker


def is_bundle(data: Bytes) -> bool:
    """Whether a file is a ZIP archive. MediaPipe puts up to four zeros first, to align the models."""
    return bytes(data[:8]).lstrip(b"\0").startswith(b"PK\x03\x04")


def read(data: Bytes, unpacker: Unpacker) -> tuple[dict[str, Bytes], dict[str, bytes]]:
    """A bundle's models, largest first, and its other files, each by name."""
    members = _members(data, unpacker, depth=1)
    models = [name for name, member in members.items() if member[4:8] == b"TFL3"]
    if not models:
        raise LiteRtError("this is a ZIP archive that is cut short, or has no .tflite model in it")
    models.sort(key=lambda name: -len(members[name]))
    return {name: members.pop(name) for name in models}, {name: bytes(file) for name, file in members.items()}


def _members(data: Bytes, unpacker: Unpacker, depth: int) -> dict[str, Bytes]:
    """The files of an archive, with those of each inner archive in its place."""
    limits.check("the nesting of archives", depth, limits.ARCHIVE_NESTING)
    members: dict[str, Bytes] = {}
    for name, member in unpacker.unzip(data).items():
        members |= _members(member, unpacker, depth + 1) if is_bundle(member) else {name: member}
    return members
