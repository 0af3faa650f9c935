"""Decodes and encodes flatbuffers by one of LiteRT's schemas, which `python dev.py generate` extracts as JSON."""

import json
import struct
from collections.abc import Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from flatbuffers import number_types
from flatbuffers.table import Table

from litewebnn import limits
from litewebnn.errors import LiteRtError, UnsupportedError

_NUMBERS = {
    name: getattr(number_types, f"{name.capitalize()}Flags")
    for name in [
        "bool",
        "int8",
        "uint8",
        "int16",
        "uint16",
        "int32",
        "uint32",
        "int64",
        "uint64",
        "float32",
        "float64",
    ]
}
_ALIGNMENT = 16
"""That of a vector of bytes, so that SIMD kernels can read weights where they lie."""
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

    def decode(self, data: bytes, root: str) -> Any:
        """The `root` table and all under it, as namespaces. Vectors of numbers are views of `data`."""
        try:
            return _Decoder(self, data).table(root, Table(data, 0).Indirect(0))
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


class _Decoder:
    def __init__(self, schema: Schema, data: bytes):
        self._schema = schema
        self._data = data
        # Offsets may share a target, so a small file can describe a vast tree. An honest one doesn't.
        self._budget = 4 * len(data)

    def _spend(self, size: int) -> None:
        self._budget -= size
        if self._budget < 0:
            raise LiteRtError("the file is damaged: it describes far more than it holds")

    def table(self, name: str, position: int) -> SimpleNamespace:
        self._spend(16)
        table = Table(self._data, position)
        vtable = position - table.Get(number_types.SOffsetTFlags, position)
        length = table.Get(number_types.VOffsetTFlags, vtable) // 2
        offsets = table.GetArrayAsNumpy(number_types.VOffsetTFlags, vtable, length)
        fields: dict[str, Any] = {}
        for field, (slot, kind, default) in self._schema.tables[name].items():
            offset = int(offsets[slot // 2]) if slot // 2 < length else 0
            if not offset:
                fields[field] = () if kind[0] == "[" else default
            elif kind[0] == "[":
                fields[field] = self._vector(table, kind[1:-1], offset)
            elif kind.startswith("union "):
                # A member from a newer schema reads as absent, so that its operator can be refused by name.
                members, number = self._schema.enums[kind.removeprefix("union ")], fields[f"{field}_type"]
                member = members[number] if 0 < number < len(members) else None
                fields[field] = member and self._value(table, member, position + offset)
            else:
                fields[field] = self._value(table, kind, position + offset)
        return SimpleNamespace(**fields)

    def _value(self, table: Table, kind: str, position: int) -> Any:
        if kind in _NUMBERS:
            return table.Get(_NUMBERS[kind], position)
        if kind == "string":
            text = table.String(position)
            if len(text) != table.Get(number_types.UOffsetTFlags, table.Indirect(position)):
                raise ValueError  # it runs past the end
            self._spend(len(text))
            return text.decode(errors="replace")
        return self.table(kind, table.Indirect(position))

    def _vector(self, table: Table, kind: str, offset: int) -> Any:
        if kind in _NUMBERS:
            numbers = table.GetVectorAsNumpy(_NUMBERS[kind], offset)
            self._spend(0 if kind == "uint8" else numbers.size)  # bytes are only ever viewed
            return numbers
        start, count = table.Vector(offset), table.VectorLen(offset)
        if start + 4 * count > len(self._data):
            raise ValueError
        limits.check(f"the file's {kind} entries", count, 4 * limits.OPERATORS)
        return [self._value(table, kind, start + 4 * i) for i in range(count)]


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
            packer = _NUMBERS[kind].packer_type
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
