"""Writes `kernels/records.h` from the records that `backends/wasm/records.py` declares."""

from enum import IntEnum
from typing import Any, get_args, get_type_hints

from litewebnn.backends.wasm import records


def _field(name: str, kind: Any) -> str:
    if detail := get_args(kind)[1:]:
        return f"int {name}[{detail[0]}]" if isinstance(detail[0], int) else f"{detail[0]}{name}"
    return f"{kind.__name__} {name}"


def _fields(kind: Any) -> str:
    return "".join(f"  {_field(*field)};\n" for field in get_type_hints(kind, include_extras=True).items())


def _declaration(kind: Any) -> str:
    if issubclass(kind, IntEnum):
        names = "".join(f"  {kind.__name__.upper()}_{member.name},\n" for member in kind)
        return f"typedef enum {{\n{names}}} {kind.__name__};"
    return f"typedef struct {{\n{_fields(kind)}}} {kind.__name__};"


def render() -> str:
    kinds = [
        kind
        for kind in vars(records).values()
        if isinstance(kind, type) and kind.__module__ == records.__name__ and kind is not records.Sharing
    ]
    steps = records.KERNELS | records.CONTROLS
    return "\n\n".join(
        [
            "// Generated from `backends/wasm/records.py`, which says what the fields mean.\n#pragma once",
            f"enum {{ PANEL = {records.PANEL}, LANE = {records.LANE} }};\n#define MASKED {records.MASKED}f",
            *map(_declaration, kinds),
            "typedef struct {\n  enum {\n"
            + "".join(f"    RUN_{name.upper()},\n" for name in steps)
            + "  } kernel;\n"
            + _fields(records.Sharing)
            + "  union {\n"
            + "".join(f"    {record.__name__} {name};\n" for name, record in steps.items())
            + f"    int words[{records.WORDS - 1 - len(records.Sharing._fields)}];\n  }};\n}} Step;",
            f'_Static_assert(sizeof(Step) == {4 * records.WORDS}, "a record is too long");',
            "#define EACH_FUNCTION(X) " + " ".join(f"X({function.name})" for function in records.Function),
            "#define KERNELS(X) \\\n"
            + " \\\n".join(f"  X({name}, RUN_{name.upper()})" for name in records.KERNELS)
            + "\n",
        ]
    )
