"""Reads and writes files."""

import os
import re
from contextlib import suppress
from pathlib import Path

from litewebnn import limits
from litewebnn.errors import ArgumentError, FileError, on_error

AnyPath = str | os.PathLike[str]
BytesLike = bytes | bytearray | memoryview


def _check(path: AnyPath) -> None:
    if not isinstance(path, str | os.PathLike):
        raise ArgumentError(f"expected a path, not {type(path).__name__}")


def _reading(path: AnyPath) -> on_error:
    _check(path)

    def reword(error: BaseException) -> None:
        if isinstance(error, OSError | ValueError):
            raise FileError(f"can't read {os.fspath(path)}: {getattr(error, 'strerror', error)}") from error

    return on_error(reword)


def size_in_bytes(path: AnyPath) -> int:
    with _reading(path):
        return Path(path).stat().st_size


def read_part(path: AnyPath, start: int, count: int) -> bytes:
    with _reading(path), Path(path).open("rb") as file:
        file.seek(start)
        return file.read(count)


def read_bytes(path: AnyPath) -> bytes:
    size = size_in_bytes(path)
    limits.check(f"the bytes of {os.fspath(path)}", size, limits.FILE_BYTES)
    with _reading(path), limits.within_memory(f"read {os.fspath(path)}"):
        return Path(path).read_bytes()


def drafted(name: str) -> str | None:
    """If `name` is one of the drafts of `write_bytes`, which outlive a killed process, the name that it was for."""
    return match[1] if (match := re.fullmatch(r"(.+)\.[0-9a-f]{8}\.part", name)) else None


def write_bytes(path: AnyPath, data: bytes | bytearray) -> None:
    """Write `data` beside `path` and then move it there, so that an interruption leaves the old file whole."""
    _check(path)
    draft = f"{os.fspath(path)}.{os.urandom(4).hex()}.part"
    try:
        with Path(draft).open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        Path(draft).replace(path)
    except (OSError, ValueError) as error:
        raise FileError(f"can't write {os.fspath(path)}: {getattr(error, 'strerror', error)}") from error
    finally:
        with suppress(OSError, ValueError):
            Path(draft).unlink()
