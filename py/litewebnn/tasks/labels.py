"""Settles the names of a model's classes, for every kind of task."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from litewebnn.errors import ArgumentError, FileError, located
from litewebnn.files import AnyPath, BytesLike, read_bytes
from litewebnn.graph import Node, Operand
from litewebnn.io.labels import in_order, parse_labels
from litewebnn.io.numbering import NO_CLASS, Names, fitted, without_background, without_coco_gaps
from litewebnn.io.options import spelled
from litewebnn.model import Model
from litewebnn.tasks import clues
from litewebnn.tasks.spec import Basis, Fact, Spec

Labels = AnyPath | BytesLike | Sequence[str] | Mapping[Any, Any]

_MOST_CLASSES = 1 << 16
"""A larger constant in a detector's graph is not a count of classes."""


def labels_in(given: Labels) -> Names:
    """The names in what the caller passed as `labels=`."""
    if isinstance(given, BytesLike):
        labels = parse_labels(bytes(given))
    elif isinstance(given, str | os.PathLike):
        data = read_bytes(given)
        with located(os.fspath(given)):
            labels = parse_labels(data)
    elif isinstance(given, Mapping):
        try:
            labels = in_order(given)
        except FileError as error:
            raise ArgumentError(str(error)) from None
    elif isinstance(given, set | frozenset) or not hasattr(given, "__iter__"):
        raise ArgumentError(
            f"labels are a list or a dict of names, or a file's path or bytes, not {given!r:.60}"
        )
    else:
        labels = tuple(map(str, given))
    if not labels:
        raise ArgumentError(
            f"{given if isinstance(given, str | os.PathLike) else spelled('labels')} has no labels"
        )
    return labels


def settle_labels(
    spec: Spec,
    given: Sequence[str] | None,
    own: Sequence[str] | None,
    count: int | None,
    *,
    family: str | None = None,
) -> Names:
    """Settle `spec["labels"]`, a name for each class, and give it.

    `given` are the caller's labels and `own` the model's. `count` is how many classes the model's graph shows, if it
    does. `family` is "ssd" or "yolo" for a detector whose class 0 is an object and not the background, and
    "foreground" for a mask of one channel, whose two classes may go by one label.
    """
    own = tuple(own or ())
    known = own if len(own) == count and family != "ssd" else _fitted(own, count, family)
    if given:
        fact = _callers(tuple(given), count or len(known or ()) or None, family)
    elif own and (known or family == "ssd"):
        # MediaPipe looks up an SSD's labels by number, and one that is retrained may keep COCO's count.
        fact = Fact(known or without_background(own), Basis.METADATA, "the model's own")
    else:
        why = f"the model's own {len(own)} labels don't fit its classes" if own else "the model has no labels"
        numbers = tuple(map(str, range(count or 0)))
        fact = Fact(("background", "foreground") if family == "foreground" else numbers, Basis.DEFAULT, why)
    labels: Names = spec.settle("labels", fact)
    return labels


def classes_of_map(model: Model, output: int) -> int | None:
    """How many classes an output of classes' numbers chooses among, if it comes from an argmax."""
    source = clues.origin(clues.operand_of(model, output))
    while source and source.node and source.node.op.name in ("interpolate", "resample2d"):
        source = clues.origin(source.node.input)
    node = _made_by(source, "arg_max")
    return int(node.input.shape[node["axis"]]) if node else None


def classes_of_rows(model: Model) -> int | None:
    """How many classes an end-to-end YOLO chooses among, if its graph shows that.

    Its last column is a score's index modulo that count, which the graph spells as `index - quotient * count`.
    """
    columns = _made_by(clues.operand_of(model, 0), "concat")
    remainder = columns and _made_by(columns.inputs[-1], "sub")
    product = remainder and _made_by(remainder.inputs[1], "mul")
    if not product or not (count := product.inputs[1]).is_constant or count.dtype.kind not in "iu":
        return None
    value = int(count.evaluate().item()) if count.size == 1 else 0
    return value if 0 < value <= _MOST_CLASSES else None


def _made_by(operand: Operand | None, operator: str) -> Node | None:
    """The node that computes an operand's values, if it is of this operator."""
    source = clues.origin(operand)
    return source.node if source and clues.operator_of(source) == operator else None


def name_of(labels: Sequence[str], number: int) -> str:
    """The label of a class that a model gave by its number."""
    return labels[number] if 0 <= number < len(labels) else str(number)


def _callers(given: Names, count: int | None, family: str | None) -> Fact:
    labels = _fitted(given, count, family)
    if labels is None:
        counted = (
            f"{len(given) - 1} labels, numbered from 1" if given[0] == NO_CLASS else f"{len(given)} labels"
        )
        raise ArgumentError(f"there are {counted}, but the model has {count} classes")
    if count:
        return Fact(labels, Basis.OPTION, f"you passed {spelled('labels')}")
    uncounted = "the model doesn't tell how many classes it has"
    if "" in labels:
        raise ArgumentError(
            f"label {labels.index('') + 1} is empty, and {uncounted}: remove it, or write n/a if it is a class"
        )
    return Fact(labels, Basis.OPTION, f"you passed {spelled('labels')}, and {uncounted}")


def _fitted(labels: Names, count: int | None, family: str | None) -> Names | None:
    """The labels as a model of this family numbers them, or None if they are not for `count` classes."""
    if family == "foreground" and len(labels) == 1:
        return "background", *labels
    if family not in ("ssd", "yolo"):
        return fitted(labels, count) if count else labels
    # A detector's first class may be called "background", as is common in a YOLO's, but never "???".
    is_first_a_class = len(labels) == count if count else family == "yolo" and len(labels) not in (81, 91)
    objects = labels if is_first_a_class and labels[:1] != (NO_CLASS,) else without_background(labels)
    if count:
        return fitted(objects, count)
    return without_coco_gaps(objects) if family == "yolo" else objects
