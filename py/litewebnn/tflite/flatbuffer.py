"""Decodes and encodes flatbuffers by one of LiteRT's schemas, which `python dev.py generate` extracts as JSON."""

import json
import struct
from collections.abc import Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from litewebnn import limits
from litewebnn.errors import LiteRtError, UnsupportedError
from litewebnn.io.archives import Bytes

_CODES = {
    "bool": "?",
    "int8": "b",
    "uint8": "B",
    "int16": "h",
    "uint16": "H",
    "int32": "i",
    "uint32": "I",
    "int64": "q",
    "uint64": "Q",
    "float32": "f",
    "float64": "d",
}
_NUMBERS = {name: struct.Struct(f"<{code}") for name, code in _CODES.items()}
_DTYPES = {name: np.dtype(name) for name in _CODES}
_BYTE = _DTYPES["uint8"]
_OFFSET, _SIGNED_OFFSET = _NUMBERS["uint32"], _NUMBERS["int32"]
_ALIGNMENT = 16
"""The alignment of a vector of bytes, so that SIMD kernels can read weights where they lie."""
_LARGEST = 2**31 - 1
_NAMES = ("name", "signature_key")
"""An absent string decodes as an empty one. LiteRT needs these to be there, even if they are empty."""

Fields = Mapping[str, Any]
"""A table to encode. A union is its member's name and fields, and None leaves a field out."""


class Schema:
    """The enums, by number, and the tables, with each field's slot, type and default, in one of our JSON files."""

    def __init__(self, name: str):
        content = json.loads((Path(__file__).parent / name).read_bytes())
        self.enums: dict[str, list[str | None]] = content["enums"]
        self.tables: dict[str, dict[str, tuple[int, str, Any]]] = content["tables"]

    def name(self, enum: str, number: int) -> str:
        names = self.enums[enum]
        if not 0 <= number < len(names) or not (name := names[number]):
            raise LiteRtError(f"{number} is not a known {enum}")
        return name

    def decode(self, data: Bytes, root: str) -> Any:
        """The `root` table and all under it, as namespaces. Vectors of numbers are views of `data`."""
        try:
            return _Decoder(self, data).referred_to(root, 0)
        except LiteRtError:
            raise
        except (struct.error, TypeError, ValueError, OverflowError):
            raise LiteRtError(
                f"the file is cut short or damaged: it points outside its {len(data)} bytes"
            ) from None

    def fields(self, table: Any, name: str) -> dict[str, Any]:
        """A decoded table as `encode` takes it, without the fields that it doesn't have."""
        fields: dict[str, Any] = {}
        for field, (_, kind, default) in self.tables[name].items():
            value, inner = getattr(table, field), kind.strip("[]")
            if kind.startswith("union "):  # one from a newer schema would be lost, so this refuses it
                member = self.name(kind.removeprefix("union "), fields.pop(f"{field}_type"))
            is_blank = kind == "string" and value == default and field not in _NAMES
            if value is None or isinstance(value, tuple) or is_blank:
                continue
            if kind.startswith("union "):
                value = member, self.fields(value, member)
            elif inner in self.tables:
                value = self.fields(value, kind) if kind == inner else [self.fields(x, inner) for x in value]
            fields[field] = value
        return fields

    def encode(self, fields: Fields, root: str, identifier: bytes) -> bytes:
        """A flatbuffer of the `root` table. Arrays are copied once, into the result."""
        encoder, header = _Encoder(self), bytearray(4) + identifier
        encoder.link(header, encoder.put(header), {0: (root, fields)})
        return b"".join(encoder.pieces)


MODEL, MODEL_VERSION = Schema("schema.json"), 3


class _Layout(NamedTuple):
    """What a vtable says of the tables that share it: the offset of each field that they have."""

    defaults: dict[str, Any]
    numbers: list[tuple[str, int, struct.Struct]]
    arrays: list[tuple[str, int, np.dtype[Any]]]
    """The vectors of numbers."""
    references: list[tuple[str, int, str]]
    """The strings, tables and vectors of those, each with its type."""
    unions: list[tuple[str, int, list[str | None]]]
    """The unions, each with its members."""


class _Decoder:
    """This reads the bytes itself: the flatbuffers library takes several Python calls for each number."""

    def __init__(self, schema: Schema, data: Bytes):
        self._schema = schema
        self._data = data
        self._layouts: dict[tuple[str, int], _Layout] = {}
        # Offsets may share a target, so a small file can describe a vast tree. An honest one doesn't.
        self._budget = 4 * len(data)

    def _layout(self, name: str, vtable: int) -> _Layout:
        if vtable < 0:
            raise ValueError
        length = _NUMBERS["uint16"].unpack_from(self._data, vtable)[0] // 2
        offsets = np.frombuffer(self._data, np.uint16, length, vtable)
        layout = self._layouts[name, vtable] = _Layout({}, [], [], [], [])
        for field, (slot, kind, default) in self._schema.tables[name].items():
            layout.defaults[field] = () if kind[0] == "[" else default
            if slot // 2 >= length or not (offset := int(offsets[slot // 2])):
                continue
            if kind in _NUMBERS:
                layout.numbers.append((field, offset, _NUMBERS[kind]))
            elif kind[1:-1] in _DTYPES and kind[0] == "[":
                layout.arrays.append((field, offset, _DTYPES[kind[1:-1]]))
            elif kind.startswith("union "):
                layout.unions.append((field, offset, self._schema.enums[kind.removeprefix("union ")]))
            else:
                layout.references.append((field, offset, kind))
        return layout

    def _table(self, name: str, position: int) -> SimpleNamespace:
        data, size = self._data, 16
        vtable = position - _SIGNED_OFFSET.unpack_from(data, position)[0]
        defaults, numbers, arrays, references, unions = self._layouts.get((name, vtable)) or self._layout(
            name, vtable
        )
        table = SimpleNamespace()
        fields = table.__dict__
        fields |= defaults
        for field, offset, number in numbers:
            (fields[field],) = number.unpack_from(data, position + offset)
        for field, offset, dtype in arrays:
            start = position + offset + _OFFSET.unpack_from(data, position + offset)[0]
            (count,) = _OFFSET.unpack_from(data, start)
            fields[field] = np.frombuffer(data, dtype, count, start + 4)
            size += 0 if dtype is _BYTE else count  # bytes are only ever viewed
        self._spend(size)
        for field, offset, kind in references:
            fields[field] = self.referred_to(kind, position + offset)
        for field, offset, members in unions:
            # A member from a newer schema reads as absent, so that its operator can be refused by name.
            index = fields[f"{field}_type"]
            member = members[index] if 0 < index < len(members) else None
            fields[field] = member and self.referred_to(member, position + offset)
        return table

    def referred_to(self, kind: str, position: int) -> Any:
        """The table, the string or the vector of those that the offset at `position` points at."""
        data = self._data
        position += _OFFSET.unpack_from(data, position)[0]
        if kind in self._schema.tables:
            return self._table(kind, position)
        start, (count,) = position + 4, _OFFSET.unpack_from(data, position)
        if kind == "string":
            if start + count > len(data):
                raise ValueError
            self._spend(count)
            return str(data[start : start + count], "utf-8", "replace")
        if start + 4 * count > len(data):
            raise ValueError
        item = kind[1:-1]
        limits.check(f"the file's {item} entries", count, 4 * limits.OPERATORS)
        return [self.referred_to(item, place) for place in range(start, start + 4 * count, 4)]

    def _spend(self, size: int) -> None:
        self._budget -= size
        if self._budget < 0:
            raise LiteRtError("the file is damaged: it describes far more than it holds")


class _Encoder:
    """Writes front to back: an offset points forward, so it is filled in once its target has a place."""

    def __init__(self, schema: Schema):
        self._schema = schema
        self._size = 0
        self.pieces: list[bytes | bytearray | memoryview] = []

    def put(self, piece: bytes | bytearray | memoryview, align: int = 1, at: int = 0) -> int:
        """Append `piece` so that its byte `at` is aligned, and give its position."""
        gap = -(self._size + at) % align
        self.pieces += bytes(gap), piece
        self._size += gap + len(piece)
        if self._size > _LARGEST:
            raise UnsupportedError("a flatbuffer holds less than 2 GiB, and this one needs more")
        return self._size - len(piece)

    def link(self, piece: bytearray, position: int, targets: Mapping[int, tuple[str, Any]]) -> int:
        """Write each target, a type and a value, and point to it from its place in `piece`."""
        for place, (kind, value) in targets.items():
            struct.pack_into("<I", piece, place, self._value(kind, value) - position - place)
        return position

    def _value(self, kind: str, value: Any) -> int:
        if kind == "string":
            text = value.encode(errors="replace")
            return self.put(struct.pack("<I", len(text)) + text + b"\0", 4)
        return self._vector(kind[1:-1], value) if kind[0] == "[" else self._table(kind, value)

    def _vector(self, kind: str, items: Any) -> int:
        length = struct.pack("<I", len(items))
        if kind not in _NUMBERS:
            piece = bytearray(length + bytes(4 * len(items)))
            return self.link(piece, self.put(piece, 4), {4 + 4 * i: (kind, x) for i, x in enumerate(items)})
        array = np.ascontiguousarray(items, kind)
        position = self.put(length, _ALIGNMENT if kind == "uint8" else max(4, array.itemsize), at=4)
        self.put(array.view(np.uint8).data)
        return position

    def _table(self, name: str, fields: Fields) -> int:
        declared = self._schema.tables[name]
        piece, places, targets = bytearray(4), dict[int, int](), dict[int, tuple[str, Any]]()

        def add(slot: int, kind: str, number: float) -> int:
            packer = _NUMBERS[kind]
            piece.extend(bytes(-len(piece) % packer.size) + packer.pack(number))
            return places.setdefault(slot, len(piece) - packer.size)

        for field, value in fields.items():
            slot, kind, default = declared[field]
            if value is None or (kind in _NUMBERS and value == default):
                continue
            if kind.startswith("union "):
                members, (kind, value) = self._schema.enums[kind.removeprefix("union ")], value
                add(*declared[f"{field}_type"][:2], members.index(kind))
            if kind in _NUMBERS:
                add(slot, kind, value)
            else:
                targets[add(slot, "uint32", 0)] = kind, value
        offsets = [places.get(slot, 0) for slot in range(4, max(places, default=0) + 2, 2)]
        vtable = self.put(struct.pack(f"<{2 + len(offsets)}H", 4 + 2 * len(offsets), len(piece), *offsets), 2)
        position = self.put(piece, 8)
        struct.pack_into("<i", piece, 0, position - vtable)
        return self.link(piece, position, targets)
