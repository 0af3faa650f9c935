"""Reads the names of a model's classes from a text file."""

import ast
import json
import re
import warnings
from contextlib import suppress
from typing import Any

from litewebnn.errors import FileError

_LONGEST_LITERAL = 1 << 20
"""Python's syntax tree of a text takes a hundred times its memory."""
_MOST_UNNAMED = 10_000


def parse_labels(data: bytes) -> tuple[str, ...]:
    """The labels in a text file: one on each line, or a list or a dict by number in JSON or Python.

    That may be under "names" in another dict, as Ultralytics writes it.
    """
    try:
        lines = tuple(line.decode("utf-8-sig").strip() for line in data.rstrip().splitlines())
    except UnicodeDecodeError:
        raise FileError("the labels are not UTF-8 text: save them as that") from None
    found = literal(data)
    if found is not None:
        return in_order(found.get("names", found) if isinstance(found, dict) else found)
    if lines and lines[0].startswith(("{'", '{"', "{0")):
        raise FileError("the labels start as a dict, but are not a whole one")
    if {"names:", "item {"} & {*lines}:
        raise FileError(
            "the labels are in YAML or a .pbtxt label map: save them one on each line, or as JSON"
        )
    return _with_gaps(lines)


def _with_gaps(lines: tuple[str, ...]) -> tuple[str, ...]:
    """Lines that start with their numbers, from 0 on, and skip a few, as Coral's for COCO do, go by those numbers."""
    numbered = [re.fullmatch(r"(\d{1,9})[\s:,]+(\S.*)", line) for line in lines]
    names = {int(each[1]): each[2] for each in numbered if each}
    is_listing = len(names) == len(lines) and [*names] == sorted(names) and 0 in names
    return in_order(names) if is_listing and len(names) <= max(names) < 1.5 * len(names) else lines


def literal(data: bytes) -> dict[Any, Any] | list[Any] | None:
    """The dict or the list that all of a file spells, if any. Nothing in it is run."""
    if not data.removeprefix(b"\xef\xbb\xbf").lstrip().startswith((b"{", b"[")):
        return None
    text = data.decode("utf-8-sig", "replace").strip()
    for parse in json.loads, _python:
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            found = parse(text)
            return found if isinstance(found, dict | list) else None
    return None


def in_order(names: object) -> tuple[str, ...]:
    """The labels of a list, or of a dict by number. A class that it leaves out is called by its number."""
    numbered = dict(enumerate(names)) if isinstance(names, list) else names
    if not isinstance(numbered, dict) or not all(
        re.fullmatch(r"\d{1,9}", str(number)) and isinstance(name, str | int)
        for number, name in numbered.items()
    ):
        raise FileError("the labels are a dict or a list, but not of names by their classes' numbers")
    by_number = {int(number): str(name) for number, name in numbered.items()}
    count = max(by_number, default=-1) + 1
    if count > len(by_number) + _MOST_UNNAMED:
        raise FileError(f"the labels name only {len(by_number):,} of {count:,} classes")
    return tuple(by_number.get(number, str(number)) for number in range(count))


def _python(text: str) -> object:
    if len(text) > _LONGEST_LITERAL:
        return None
    with warnings.catch_warnings(action="ignore"):  # those on its escapes and numbers are for programmers
        tree = ast.parse(text, mode="eval").body
    if isinstance(tree, ast.Dict):  # the settings beside the names may hold any object, such as a path
        return {_value(key): _value(value) for key, value in zip(tree.keys, tree.values) if key}
    return ast.literal_eval(tree)


def _value(tree: ast.expr) -> object:
    try:
        return ast.literal_eval(tree)
    except ValueError:
        return None
