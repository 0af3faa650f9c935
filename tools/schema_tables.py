"""Extracts the tables that the .tflite reader needs from `ai-edge-litert`'s generated accessors."""

import inspect
import json
import re
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

Field = tuple[int, str, Any]
"""A field's place in the vtable, its type, and its default."""


def render() -> str:
    """JSON with each enum's names by number and each table's fields, one to a line."""
    source = inspect.getsource(schema)
    blocks = dict(re.findall(r"^class (\w+)\(object\):\n((?:(?: .*)?\n)*)", source, re.MULTILINE))
    enums = {name: _members(name) for name, body in blocks.items() if "def " not in body}
    tables = {
        name: _fields(body, blocks[f"{name}T"]) for name, body in blocks.items() if f"{name}T" in blocks
    }
    sections = (
        f'"{title}": {{\n'
        + ",\n".join(f'"{name}": {json.dumps(entry)}' for name, entry in entries.items())
        + "\n}"
        for title, entries in (("enums", enums), ("tables", tables))
    )
    return "{\n" + ",\n".join(sections) + "\n}\n"


def _members(enum: str) -> list[str | None]:
    names = {number: name for name, number in vars(getattr(schema, enum)).items() if not name.startswith("_")}
    return [names.get(number) for number in range(max(names) + 1)]


def _fields(accessors: str, unpacker: str) -> dict[str, Field]:
    fields: dict[int, tuple[str, Field]] = {}
    for name, index, body in re.findall(r"def (\w+)\(self(, j)?\):\n((?:        .*\n)+)", accessors):
        slot = int(_find(r"Offset\((\d+)\)", body))
        if slot not in fields:  # the accessors after the first give a vector's length and the like
            kind, default = _type(name, body, unpacker)
            fields[slot] = (
                _snake_case(name),
                (slot, f"[{kind}]" if index else kind, None if index else default),
            )
    return dict(fields.values())


def _type(name: str, body: str, unpacker: str) -> tuple[str, Any]:
    if "Union(" in body:
        return "union " + _find(rf"(\w+)Creator\(self\.\w+, \w+\.{name}\(\)\)", unpacker), None
    if "String(" in body:
        return "string", ""
    if "obj = " in body:
        return _find(r"obj = (\w+)\(\)", body), None
    flags = getattr(flatbuffers.number_types, _find(r"_tab\.Get\(flatbuffers\.number_types\.(\w+)", body))
    default = json.loads(body.split()[-1].lower())
    return np.dtype(flatbuffers.number_types.to_numpy_type(flags)).name, default


def _find(pattern: str, text: str) -> str:
    match = re.search(pattern, text)
    assert match, f"the accessors have changed: no {pattern} in {text}"
    return match[1]


def _snake_case(name: str) -> str:
    return re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower()
