"""Reads protocol buffers by field number. Google's library has no wheel for a page."""

import struct
from typing import Any

from litewebnn.errors import LiteRtError

_VARINT, _SIZED, _WIDTHS = 0, 2, {1: 8, 5: 4}
_DAMAGED = "a protocol buffer is cut short or damaged"


class Message:
    """A message. Of a field that isn't repeated the last value counts, and an absent one has its default."""

    def __init__(self, data: bytes):
        self._fields: dict[int, list[int | bytes]] = {}
        at = 0
        while at < len(data):
            key, at = _varint(data, at)
            value: int | bytes
            if key & 7 == _VARINT:
                value, at = _varint(data, at)
            else:
                size, at = _varint(data, at) if key & 7 == _SIZED else (_WIDTHS.get(key & 7, -1), at)
                value, at = data[at : at + size], at + size
                if len(value) != size:
                    raise LiteRtError(_DAMAGED)
            self._fields.setdefault(key >> 3, []).append(value)

    def __contains__(self, field: int) -> bool:
        return field in self._fields

    def _all(self, field: int, kind: type) -> list[Any]:
        values = self._fields.get(field, [])
        if not all(isinstance(value, kind) for value in values):
            raise LiteRtError(_DAMAGED)
        return values

    def number(self, field: int, default: int = 0) -> int:
        return int([default, *self._all(field, int)][-1])

    def numbers(self, field: int) -> list[int]:
        """They may be packed, or stand one by one."""
        found = []
        for value in self._fields.get(field, []):
            if isinstance(value, int):
                found.append(value)
                continue
            at = 0
            while at < len(value):
                number, at = _varint(value, at)
                found.append(number)
        return found

    def real(self, field: int) -> float:
        if len(data := self.data(field) or bytes(4)) != 4:
            raise LiteRtError(_DAMAGED)
        return float(struct.unpack("<f", data)[0])

    def data(self, field: int) -> bytes:
        return bytes([b"", *self._all(field, bytes)][-1])

    def text(self, field: int) -> str:
        return self.data(field).decode(errors="replace")

    def texts(self, field: int) -> list[str]:
        return [data.decode(errors="replace") for data in self._all(field, bytes)]

    def message(self, field: int) -> "Message":
        return Message(self.data(field))

    def messages(self, field: int) -> list["Message"]:
        return [*map(Message, self._all(field, bytes))]


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """A number, and the place after it."""
    number = 0
    for i, byte in enumerate(data[at : at + 10]):
        number |= (byte & 127) << 7 * i
        if byte < 128:
            return number, at + i + 1
    raise LiteRtError(_DAMAGED)
