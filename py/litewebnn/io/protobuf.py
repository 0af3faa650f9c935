"""Reads and writes protocol buffers by field number. Google's library has no wheel for a page."""

import struct
from collections.abc import Iterator
from typing import Any

import numpy as np

from litewebnn.errors import LiteRtError
from litewebnn.graph import Array
from litewebnn.io.archives import Bytes as Bytes

_VARINT, _SIZED, _WIDTHS = 0, 2, {1: 8, 5: 4}
_DAMAGED = "a protocol buffer is cut short or damaged"


class Message:
    """A message, as views of its bytes. Of a field that isn't repeated the last value counts."""

    def __init__(self, data: Bytes):
        self._fields: dict[int, list[Any]] = {}
        for field, value, _ in fields_of(memoryview(data)):
            self._fields.setdefault(field, []).append(value)

    def __contains__(self, field: int) -> bool:
        return field in self._fields

    def _all(self, field: int, kind: type) -> list[Any]:
        values = self._fields.get(field, [])
        for value in values:
            if type(value) is not kind:
                raise LiteRtError(_DAMAGED)
        return values

    def number(self, field: int, default: int = 0) -> int:
        return int(values[-1]) if (values := self._all(field, int)) else default

    def numbers(self, field: int) -> list[int]:
        """They may be packed, or stand one by one."""
        found: list[int] = []
        for value in self._fields.get(field, []):
            found += [value] if type(value) is int else _unpacked(value).tolist()
        return found

    def integers(self, field: int) -> Array:
        """`numbers` as an array of int64, for a field that may have millions."""
        values = self._fields.get(field, [])
        is_packed = len(values) == 1 and type(values[0]) is memoryview
        return _unpacked(values[0]) if is_packed else np.array(self.numbers(field), np.int64)

    def real(self, field: int) -> float:
        if len(data := self.data(field) or bytes(4)) != 4:
            raise LiteRtError(_DAMAGED)
        return float(struct.unpack("<f", data)[0])

    def joined(self, field: int) -> Bytes:
        """The bytes of all of a field's floats or doubles. If they are packed, that is a view."""
        parts = self._all(field, memoryview)
        return parts[0] if len(parts) == 1 else b"".join(parts)

    def view(self, field: int) -> Bytes:
        return values[-1] if (values := self._all(field, memoryview)) else b""

    def data(self, field: int) -> bytes:
        return bytes(self.view(field))

    def text(self, field: int) -> str:
        return str(self.view(field), "utf-8", "replace")

    def texts(self, field: int) -> list[str]:
        return [str(data, "utf-8", "replace") for data in self._all(field, memoryview)]

    def message(self, field: int) -> "Message":
        return Message(self.view(field))

    def messages(self, field: int) -> list["Message"]:
        return [*map(Message, self._all(field, memoryview))]


def fields_of(data: memoryview) -> Iterator[tuple[int, int | memoryview, int]]:
    """Each field's number, its value, and where it ends."""
    at, end = 0, len(data)
    while at < end:
        key, at = _varint(data, at)
        if key & 7 == _VARINT:
            number, at = _varint(data, at)
            yield key >> 3, number, at
            continue
        size, at = _varint(data, at) if key & 7 == _SIZED else (_WIDTHS.get(key & 7, -1), at)
        if not 0 <= size <= end - at:
            raise LiteRtError(_DAMAGED)
        yield key >> 3, data[at : (at := at + size)], at


def sized_field(field: int, *parts: Bytes) -> list[Bytes]:
    """The pieces of a field whose value is these parts, end to end."""
    head = bytearray()
    for number in field << 3 | _SIZED, sum(map(len, parts)):
        while number > 127:
            head.append(number & 127 | 128)
            number >>= 7
        head.append(number)
    return [bytes(head), *parts]


def _varint(data: memoryview, at: int) -> tuple[int, int]:
    """A signed number of 64 bits, and the place after it."""
    if at < len(data) and (number := data[at]) < 128:
        return number, at + 1
    number = 0
    for i, byte in enumerate(data[at : at + 10]):
        number |= (byte & 127) << 7 * i
        if byte < 128:
            return (number + 2**63) % 2**64 - 2**63, at + i + 1
    raise LiteRtError(_DAMAGED)


def _unpacked(data: memoryview) -> Array:
    """The numbers of a packed field. Each is built from its last byte down."""
    digits = np.frombuffer(data, np.uint8)
    ends = np.flatnonzero(digits < 128)
    lengths = np.diff(ends, prepend=-1)
    if lengths.sum() != digits.size or lengths.max(initial=0) > 10:
        raise LiteRtError(_DAMAGED)
    numbers = digits[ends].astype(np.int64)
    for back in range(1, lengths.max(initial=0)):
        longer = lengths > back
        numbers[longer] = numbers[longer] << 7 | digits[ends[longer] - back] & 127
    return numbers
