"""The names that a function's code reads."""

import dis
from functools import lru_cache
from types import CodeType
from typing import NamedTuple

_ATTRIBUTES = {"LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR"}
_GLOBALS = {"LOAD_GLOBAL", "LOAD_NAME"}
_ENCLOSED = {"LOAD_DEREF", "LOAD_CLASSDEREF", "LOAD_FROM_DICT_OR_DEREF"}
_STORES = {"STORE_ATTR", "STORE_GLOBAL", "STORE_DEREF"}
_UNNAMED_READS = {"IMPORT_NAME", "MATCH_CLASS"}


class Names(NamedTuple):
    globals: frozenset[str]
    enclosed: frozenset[str]
    attributes: frozenset[str]
    are_all: bool
    """Whether the code reads nothing but by these names."""


@lru_cache(1024)
def names_read(code: CodeType) -> Names:
    """Of `code`, and of the functions and comprehensions inside it.

    A counter or a log isn't read by `name += …`, `name[0] += …` or `name.append(…)`, as no result rests on that.
    """
    codes, steps = [code], list[dis.Instruction]()
    for each in codes:
        codes += (inner for inner in each.co_consts if isinstance(inner, CodeType))
        steps += (step for step in dis.get_instructions(each) if step.opname != "EXTENDED_ARG")
    # In `name += …`, the load and the store are at one place in the source.
    stored = {step.positions for step in steps if step.opname in _STORES and _has_columns(step)}
    reads = [
        step
        for i, step in enumerate(steps)
        if step.positions not in stored and not _is_tallied(*steps[i + 1 : i + 3])
    ]
    globals, enclosed, attributes = (
        frozenset(step.argval for step in reads if step.opname in kind)
        for kind in (_GLOBALS, _ENCLOSED, _ATTRIBUTES)
    )
    are_all = "__dict__" not in attributes and not any(step.opname in _UNNAMED_READS for step in steps)
    return Names(globals, enclosed, attributes, are_all)


def _has_columns(step: dis.Instruction) -> bool:
    return step.positions is not None and step.positions.col_offset is not None


def _is_tallied(first: dis.Instruction | None = None, second: dis.Instruction | None = None) -> bool:
    """Whether the two instructions after a load append to its value, or add to an item of it."""
    if not first or not second:
        return False
    is_append = first.opname in _ATTRIBUTES and first.argval == "append"
    return is_append or (
        first.opname in ("LOAD_CONST", "LOAD_SMALL_INT") and (second.opname, second.arg) == ("COPY", 2)
    )
