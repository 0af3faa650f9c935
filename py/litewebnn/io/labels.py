"""Reads the names of a model's classes: from a user's file, or from one that is packed into the model."""

import ast
import json
import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from litewebnn.errors import ArgumentError, FileError
from litewebnn.io.numbering import by_number, is_number, is_numbering

_LONGEST_LITERAL = 1 << 20
"""Python's syntax tree of a text takes a hundred times its memory."""
_KEYS = "names", "id2label", "label2id", "labels", "wordLabels", "classes", "class_names", "categories"
"""Where a dict of settings has its labels: Ultralytics', Hugging Face's, Teachable Machine's and COCO's."""
_DICT = r"""\s*\{\s*(["'].*["']|\d+)\s*:"""


def parse_labels(data: bytes) -> tuple[str, ...]:
    """The labels in a UTF-8 file, in the order of their classes.

    It has a label on each line, with or without its number, or is JSON, CSV, a `data.yaml` or a `.pbtxt` label map.
    Where its numbers start at 1, the first label is "???". Any other class that it skips is called by its number.
    """
    from litewebnn.io import label_formats  # most pages never need it

    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise FileError("the labels are not UTF-8 text: save them as that") from None
    if "\0" in text:
        raise FileError("the labels are not UTF-8 text: save them as that")
    # Pasted labels may have a code fence around them, and JSON may have comments above it.
    text = re.sub(r"\A```\w*\r?\n(.*)```\s*\Z", r"\1", text, flags=re.DOTALL)
    if (found := literal(re.sub(r"\A(?:\s*+(?://|#).*+)++", "", text).encode())) is not None:
        return in_order(found)
    if re.match(rf"""(?:\s*+//.*+)*+(?:{_DICT}|\s*\[\s*["'{{])""", text):
        raise FileError("the labels start as a dict or a list, but are not a whole one")
    return label_formats.read(_lines(text))


def packed_labels(data: bytes) -> tuple[str, ...]:
    """The labels in a file that a model's metadata names.

    Each line is a label just as it stands, as for MediaPipe. Only Ultralytics packs a dict in their place.
    """
    text = data.decode(
        "utf-8-sig", "replace"
    )  # a user can't mend these, so a stray byte costs only its letter
    return parse_labels(text.encode()) if re.match(_DICT, text) else tuple(_lines(text))


def packed_file(labels: Sequence[str]) -> bytes:
    """The file that `packed_labels` reads."""
    return "".join(f"{label}\n" for label in labels).encode()


def check_packable(labels: Sequence[str]) -> None:
    """Refuse labels that would not come back exactly from a packed file."""
    for name in labels:
        if not name.strip() or name.splitlines() != [name] or name.encode(errors="replace").decode() != name:
            raise ArgumentError(f"a label is one line of text, and not {name!r:.80}")
    if labels[0].startswith("\ufeff"):
        raise ArgumentError(f"the first label, {labels[0]!r:.80}, starts with a byte order mark")
    if re.match(_DICT, "\n".join(labels)):
        raise ArgumentError(
            f"the first label, {labels[0]!r:.80}, would make the file of labels read as a dict"
        )


def without_labels(files: Mapping[str, bytes], labels: Iterable[Sequence[str] | None]) -> dict[str, bytes]:
    """A model's packed files, less those that have these labels: a writer packs its own."""
    first = {names[0].encode().strip() for names in labels if names}
    return {name: data for name, data in files.items() if data.partition(b"\n")[0].strip() not in first}


def literal(data: bytes) -> dict[Any, Any] | list[Any] | None:
    """The dict or the list that all of a file spells in JSON or Python, if any. Nothing in it is run."""
    if not data.removeprefix(b"\xef\xbb\xbf").lstrip().startswith((b"{", b"[")):
        return None
    text = data.decode("utf-8-sig", "replace").strip()
    for parse in json.loads, _python:
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            found = parse(text)
            return found if isinstance(found, dict | list) else None
    return None


def in_order(found: Any) -> tuple[str, ...]:
    """The labels of a list or a dict, or of one that stands among other settings in a dict."""
    if isinstance(found, Mapping):
        found = next((found[key] for key in _KEYS if isinstance(found.get(key), Mapping | list)), found)
    if isinstance(found, list):
        return by_number(_entry(number, each) for number, each in enumerate(found))
    if not isinstance(found, Mapping):
        raise FileError(f"the labels are {found!r:.60}, and not a list or a dict")
    has_numbered_keys = all(map(is_number, found))
    if not is_numbering(found.values()):
        if not has_numbered_keys:
            odd = next((item for item in found.items() if not any(map(is_number, item))), None)
            raise FileError(
                f"the labels' dict has no list or dict under any of {', '.join(_KEYS)}, and "
                + (
                    f"{odd!r:.80} is not a name with a class's number"
                    if odd
                    else "its numbers don't count up"
                )
            )
        return by_number(_entry(number, each) for number, each in found.items())
    # Names that are digits make either side look like the numbers, unless only one side is text or counts up.
    keys_are_text, values_are_text = (
        all(isinstance(x, str) for x in side) for side in (found, found.values())
    )
    if has_numbered_keys and (values_are_text or not keys_are_text):
        return by_number(found.items())
    labels = by_number((number, name) for name, number in found.items())
    if is_numbering(found) and labels != by_number(found.items()):
        raise FileError(
            "the labels' dict has numbers on both sides, so either may be the names: give them as a list"
        )
    return labels


def _entry(number: object, entry: object) -> tuple[object, object]:
    """A class's number and name, where its entry may have more than the name."""
    match entry:
        case {"id": own_number, "display_name": name} | {"id": own_number, "name": name}:
            return own_number, name
        case [str(synset), name] if re.fullmatch(r"n\d{8}", synset):  # ImageNet's class index
            return number, name
    return number, entry


def _lines(text: str) -> list[str]:
    lines = re.split(r"\r\n?|\n", text)
    while lines and not lines[-1].strip():
        lines.pop()
    return lines


def _python(text: str) -> object:
    has_huge_number = re.search(r"\b0[box]\w{999}", text, re.IGNORECASE)  # Python refuses to print one
    if len(text) > _LONGEST_LITERAL or has_huge_number:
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
