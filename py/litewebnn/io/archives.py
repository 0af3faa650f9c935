"""Decompresses users' files. All that one file unpacks to, however deep it lies, counts against one set of limits."""

import io
import struct
from typing import IO

from litewebnn import limits
from litewebnn.errors import LiteRtError

_END_RECORD, _DIRECTORY_ENTRY = b"PK\x05\x06", b"PK\x01\x02"
_END_BYTES = 22 + 0xFFFF
"""The size of a ZIP archive's last record, with the longest comment."""
_LOCAL_HEADER = struct.Struct("<26x2H")
"""What stands before each member of a ZIP archive. It ends with the lengths of a name and of an extra field."""

Bytes = bytes | memoryview
"""Contents that can't change: a whole file, or a view of a part of one."""


class _ViewAsFile(io.RawIOBase):
    """A file that reads from a view. `io.BytesIO` would copy all of it."""

    def __init__(self, data: Bytes):
        self._data, self._position = data, 0

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if (position := offset + (0, self._position, len(self._data))[whence]) < 0:
            raise OSError("it points before its start")
        self._position = position
        return position

    def read(self, size: int = -1) -> bytes:
        part = bytes(self._data[self._position : None if size < 0 else self._position + size])
        self._position += len(part)
        return part


class Unpacker:
    """Unpacks the archives and compressed streams in one file of `size` bytes."""

    def __init__(self, size: int):
        self._stored_credit = size
        """Members that are stored uncompressed, as language models are, are free up to the file's own size."""
        self._bytes = self._files = 0

    def unzip(self, data: Bytes) -> dict[str, Bytes]:
        """The files of the ZIP archive that `data` ends with, if any, by name. Stored ones are views of `data`."""
        if _END_RECORD not in bytes(data[-_END_BYTES:]):
            return {}
        import zipfile  # most models have no archive, and a page shouldn't wait for these imports
        import zlib

        if not zipfile.is_zipfile(_ViewAsFile(data)):
            return {}
        files: dict[str, Bytes] = {}
        try:
            with zipfile.ZipFile(_ViewAsFile(data)) as archive:
                members = archive.infolist()
                # Python's readers of bzip2 and LZMA can't be stopped at a size.
                if {each.compress_type for each in members} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
                    raise ValueError("its files must be stored or deflated")
                stored = sum(each.file_size for each in members if each.compress_type == zipfile.ZIP_STORED)
                self._count(len(members), sum(each.file_size for each in members), stored)
                for member in members:
                    with archive.open(member) as file:
                        if member.compress_type == zipfile.ZIP_STORED:
                            files[member.filename] = _stored_member(data, member.header_offset, file)
                            continue
                        # Without a size, this would inflate up to a gigabyte, whatever size the member states.
                        content = files[member.filename] = file.read(member.file_size + 1)
                    # Just to list an inner archive takes ten times its directory's size in memory.
                    limits.check("the archived files", content.count(_DIRECTORY_ENTRY), limits.ARCHIVE_FILES)
        except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError) as error:
            raise LiteRtError(f"the ZIP archive in the file is damaged: {error}") from None
        return files

    def inflate(self, data: Bytes, size: int, what: str) -> bytes:
        """The `size` bytes of a zlib stream. `what` names it in errors."""
        import zlib

        self._count(1, size, stored=0)
        try:
            whole = zlib.decompressobj().decompress(data, size + 1)
        except zlib.error as error:
            raise LiteRtError(f"{what} is damaged: {error}") from None
        if len(whole) != size:
            raise LiteRtError(f"{what} is damaged: it hasn't the size that it states")
        return whole

    def _count(self, files: int, size: int, stored: int) -> None:
        """Admit more files of `size` bytes in all, `stored` of them uncompressed, before any is read."""
        free = min(stored, self._stored_credit)
        limits.check("the archived files", self._files + files, limits.ARCHIVE_FILES)
        limits.check("the unzipped bytes", self._bytes + size - free, limits.ARCHIVE_BYTES)
        self._files += files
        self._bytes += size - free
        self._stored_credit -= free


def _stored_member(data: Bytes, header: int, file: IO[bytes]) -> memoryview:
    """A view of the uncompressed member that `file` reads. Reading it through has `zipfile` verify its checksum."""
    size = sum(map(len, iter(lambda: file.read(1 << 16), b"")))
    start = header + _LOCAL_HEADER.size + sum(_LOCAL_HEADER.unpack_from(data, header))
    return memoryview(data)[start : start + size]
