"""Decodes a flatbuffer by one of LiteRT's schemas, which `python dev.py generate` extracts as JSON."""

import json
import struct
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from flatbuffers import number_types
from flatbuffers.table import Table

from litewebnn.errors import LiteRtError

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


MODEL = Schema("schema.json")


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
            self._spend(len(text))
            return text.decode(errors="replace")
        return self.table(kind, table.Indirect(position))

    def _vector(self, table: Table, kind: str, offset: int) -> Any:
        if kind in _NUMBERS:
            return table.GetVectorAsNumpy(_NUMBERS[kind], offset)
        start = table.Vector(offset)
        return [self._value(table, kind, start + 4 * i) for i in range(table.VectorLen(offset))]
