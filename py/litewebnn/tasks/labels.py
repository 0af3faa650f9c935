"""Settles the names of a model's classes, for every kind of task."""

import os
from collections.abc import Mapping, Sequence

from litewebnn.errors import ArgumentError, located
from litewebnn.files import AnyPath, read_bytes
from litewebnn.io.labels import parse_labels
from litewebnn.tasks.spec import Basis, Fact, Spec, option

Labels = AnyPath | bytes | bytearray | memoryview | Sequence[str]

_BACKGROUND, _UNUSED = ("???", "background", "__background__"), ("???", "n/a", "")


def labels_in(given: Labels) -> tuple[str, ...]:
    """The names in what the caller passed as `labels=`."""
    if isinstance(given, bytes | bytearray | memoryview):
        labels = parse_labels(bytes(given))
    elif isinstance(given, str | os.PathLike):
        data = read_bytes(given)
        with located(os.fspath(given)):
            labels = parse_labels(data)
    elif isinstance(given, Mapping) or not hasattr(given, "__iter__"):
        raise ArgumentError(f"labels are a list of names, or a file's path or bytes, not {given!r:.60}")
    else:
        labels = tuple(map(str, given))
    if not labels:
        raise ArgumentError(f"{given if isinstance(given, str | os.PathLike) else 'labels='} has no labels")
    return labels


def settle_labels(
    spec: Spec,
    given: Sequence[str] | None,
    own: Sequence[str] | None,
    count: int | None,
    *,
    family: str | None = None,
) -> tuple[str, ...]:
    """Settle `spec["labels"]`, a name for each class, and give it.

    `given` are the caller's labels and `own` the model's. `count` is how many classes the model has, or None if its
    file doesn't tell. `family` is "ssd" or "yolo" for a detector, which tells how it numbers COCO's classes, and
    "foreground" for a mask of one channel, whose two classes may go by one label.
    """
    labels = tuple(given or own or ())
    if family == "foreground" and len(labels) < 2:
        labels = ("background", *(labels or ["foreground"]))
    if count is None:
        labels = {"yolo": _without_gaps, "ssd": _without_background}.get(family or "", tuple)(labels)
    else:
        choices = labels, _without_background(labels), _without_gaps(labels)
        fitted = next((choice for choice in choices if len(choice) == count), None)
        if given and not fitted:
            raise ArgumentError(f"there are {len(given)} labels, but the model has {count} classes")
        labels = fitted or tuple(map(str, range(count)))
    passed = option("labels", labels if given else None)
    spec.settle("labels", passed or Fact(labels, Basis.METADATA if own else Basis.DEFAULT, "the model's"))
    return labels


def name_of(labels: Sequence[str], number: int) -> str:
    """The label of a class that a model gave by its number."""
    return labels[number] if 0 <= number < len(labels) else str(number)


def _without_background(labels: tuple[str, ...]) -> tuple[str, ...]:
    """Lists for ImageNet and COCO may start with a class that some models don't count."""
    return labels[1:] if labels and labels[0].lower() in _BACKGROUND else labels


def _without_gaps(labels: tuple[str, ...]) -> tuple[str, ...]:
    """COCO has 90 numbers for its 80 classes. SSDs keep them, and YOLOs close the gaps."""
    labels = _without_background(labels)
    named = tuple(label for i, label in enumerate(labels) if label.lower() not in (*_UNUSED, str(i)))
    return named if (len(labels), len(named)) == (90, 80) else labels
