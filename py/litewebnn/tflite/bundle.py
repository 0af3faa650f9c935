"""Reads MediaPipe's .task bundles: ZIP archives of models, their files, and perhaps more bundles."""

from litewebnn.errors import LiteRtError
from litewebnn.tflite.metadata import unzip


def is_bundle(data: bytes) -> bool:
    """MediaPipe puts up to four zeros first, to align the models."""
    return data[:8].lstrip(b"\0").startswith(b"PK\x03\x04")


def read(data: bytes) -> tuple[dict[str, bytes], dict[str, bytes]]:
    """Its models, largest first, and its other files, each by name."""
    members: dict[str, bytes] = {}
    for name, member in unzip(data).items():
        members |= unzip(member) if is_bundle(member) else {name: member}
    models = [name for name, member in members.items() if member[4:8] == b"TFL3"]
    if not models:
        raise LiteRtError("this is a ZIP archive that is cut short, or has no .tflite model in it")
    return {name: members.pop(name) for name in sorted(models, key=lambda name: -len(members[name]))}, members
