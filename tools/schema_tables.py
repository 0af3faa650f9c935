"""Extracts the tables that the .tflite reader needs from LiteRT's own generated accessors."""

import inspect
import json
import re
import zipfile
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated
from litert_lm_builder import litertlm_header_schema_py_generated

from litewebnn.hosting.downloads import Pin

_MEDIAPIPE = Pin(
    "pip",
    "mediapipe",
    "1.5.0",
    "mediapipe-1.5.0-py3-none-manylinux_2_28_x86_64.whl",
    "sha256-HRse876AN2JzQrGc+4sW5IKkBoUNjD+EOWZLWXdLYiM=",
)
"""It has the schema of a model's metadata, which `ai-edge-litert` lacks. It is read, never installed."""

Field = tuple[int, str, Any]
"""A field's place in the vtable, its type, and its default."""


def render_model() -> str:
    return _render(inspect.getsource(schema_py_generated))


def render_metadata() -> str:
    return _render(metadata_source())


def render_litertlm() -> str:
    return _render(inspect.getsource(litertlm_header_schema_py_generated))


def render_detector() -> str:
    return _render(metadata_source("object_detector_metadata"))


def render_segmenter() -> str:
    return _render(metadata_source("image_segmenter_metadata"))


def metadata_source(name: str = "metadata") -> str:
    with zipfile.ZipFile(_MEDIAPIPE.path()) as wheel:
        return wheel.read(f"mediapipe/tasks/metadata/{name}_schema_py_generated.py").decode()


def _render(source: str) -> str:
    """JSON with each enum's names by number and each table's fields, one to a line."""
    blocks = dict(re.findall(r"^class (\w+)\(object\):\n((?:(?: .*)?\n)*)", source, re.MULTILINE))
    enums = {name: _members(body) for name, body in blocks.items() if "def " not in body}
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
    names = {int(number): name for name, number in re.findall(r"(\w+) = (\d+)", enum)}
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
