"""Decompresses users' files. All that one file unpacks to, however deep it lies, counts against one set of limits."""

import io

from litewebnn import limits
from litewebnn.errors import LiteRtError

_END_RECORD, _DIRECTORY_ENTRY = b"PK\x05\x06", b"PK\x01\x02"
_END_BYTES = 22 + 0xFFFF
"""The size of a ZIP archive's last record, with the longest comment."""


class Unpacker:
    """Unpacks the archives and compressed streams in one file of `size` bytes."""

    def __init__(self, size: int):
        self._stored_credit = size
        """Members that are stored uncompressed, as language models are, are free up to the file's own size."""
        self._bytes = self._files = 0

    def unzip(self, data: bytes) -> dict[str, bytes]:
        """The files of the ZIP archive that `data` ends with, by name. There are none if it has no archive."""
        if _END_RECORD not in data[-_END_BYTES:]:
            return {}
        import zipfile  # most models have no archive, and a page shouldn't wait for these imports
        import zlib

        if not zipfile.is_zipfile(io.BytesIO(data)):
            return {}
        files = {}
        try:
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                members = archive.infolist()
                # Python's readers of bzip2 and LZMA can't be stopped at a size.
                if {each.compress_type for each in members} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
                    raise ValueError("its files must be stored or deflated")
                stored = sum(each.file_size for each in members if each.compress_type == zipfile.ZIP_STORED)
                self._count(len(members), sum(each.file_size for each in members), stored)
                for member in members:
                    with archive.open(member) as file:
                        # Without a size, this would inflate up to a gigabyte, whatever size the member states.
                        content = files[member.filename] = file.read(member.file_size + 1)
                    if member.compress_type == zipfile.ZIP_DEFLATED:
                        # Just to list an inner archive takes ten times its directory's size in memory.
                        limits.check(
                            "the archived files", content.count(_DIRECTORY_ENTRY), limits.ARCHIVE_FILES
                        )
        except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError) as error:
            raise LiteRtError(f"the ZIP archive in the file is damaged: {error}") from None
        return files

    def inflate(self, data: bytes, size: int, what: str) -> bytes:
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
