"""Reads MediaPipe's .task bundles: ZIP archives of models, their files, and perhaps more bundles."""

from litewebnn import limits
from litewebnn.errors import LiteRtError
from litewebnn.io.archives import Unpacker


def is_bundle(data: bytes) -> bool:
    """MediaPipe puts up to four zeros first, to align the models."""
    return data[:8].lstrip(b"\0").startswith(b"PK\x03\x04")


def read(data: bytes, unpacker: Unpacker) -> tuple[dict[str, bytes], dict[str, bytes]]:
    """Its models, largest first, and its other files, each by name."""
    members = _members(data, unpacker, depth=1)
    models = [name for name, member in members.items() if member[4:8] == b"TFL3"]
    if not models:
        raise LiteRtError("this is a ZIP archive that is cut short, or has no .tflite model in it")
    return {name: members.pop(name) for name in sorted(models, key=lambda name: -len(members[name]))}, members


def _members(data: bytes, unpacker: Unpacker, depth: int) -> dict[str, bytes]:
    """The files of an archive, with those of each inner archive in its place."""
    limits.check("the nesting of archives", depth, limits.ARCHIVE_NESTING)
    members: dict[str, bytes] = {}
    for name, member in unpacker.unzip(data).items():
        members |= _members(member, unpacker, depth + 1) if is_bundle(member) else {name: member}
    return members
