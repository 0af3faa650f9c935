"""Puts labels in the order of their classes' numbers, and fits a list of them to a model's count of classes."""

import re
from collections.abc import Collection, Iterable, Iterator
from numbers import Integral
from typing import Any

from litewebnn.errors import FileError

Names = tuple[str, ...]

NO_CLASS = "???"
"""What TensorFlow's lists have in the place of class 0, since its numbers start at 1."""
_MOST_UNNAMED = 10_000
_COCO_UNUSED = 11, 25, 28, 29, 44, 65, 67, 68, 70, 82
"""COCO has 90 numbers for its 80 classes. These, counted from 0, have none."""


def is_number(value: object) -> bool:
    return isinstance(value, str | Integral) and bool(re.fullmatch(r"[0-9]{1,9}", str(value)))


def is_numbering(values: Collection[Any]) -> bool:
    """Whether the values are whole numbers that count up from 0 or 1, in any order and with few gaps."""
    if not values or not all(map(is_number, values)):
        return False
    first, last = min(map(int, values)), max(map(int, values))
    return first <= 1 and last - first < 1.5 * len(values)


def by_number(pairs: Iterable[tuple[Any, object]]) -> Names:
    """The labels of pairs of a class's number and its name. A class that they skip is called by its number."""
    names = dict[int, str]()
    for number, name in pairs:
        if not is_number(number):
            raise FileError(
                f"the labels give {name!r:.60} the number {number!r:.60}, which no class can have"
            )
        if not isinstance(name, str | Integral):
            raise FileError(f"the labels have {name!r:.60} for class {number}, which is not a name")
        if int(number) in names:
            raise FileError(
                f"the labels name class {number} twice: {names[int(number)]!r:.60} and {name!r:.60}"
            )
        names[int(number)] = str(name)
    if names and not any(names.values()):
        raise FileError("the labels' names are all empty")
    count = max(names, default=-1) + 1
    if count > len(names) + _MOST_UNNAMED:
        raise FileError(f"the labels name only {len(names):,} of {count:,} classes")
    return tuple(names.get(number, "" if number else NO_CLASS) or str(number) for number in range(count))


def fitted(labels: Names, count: int) -> Names | None:
    """A label for each of `count` classes, if the list has that many or it is certain how it differs."""
    return next((form for form in _forms(labels) if len(form) == count), None)


def without_background(labels: Names) -> Names:
    """The list less a first label that stands for no object."""
    is_background = labels and labels[0].strip("_").lower() in (NO_CLASS, "background")
    return labels[1:] if is_background else labels


def without_coco_gaps(labels: Names) -> Names:
    """COCO's 80 labels, if these are its 90. Some lists name the unused numbers, and most mark them."""
    is_coco = len(labels) == 90 and (
        _is_coco(labels)
        or all(labels[i].lower() in (NO_CLASS, "n/a", "", str(i), str(i + 1)) for i in _COCO_UNUSED)
    )
    return tuple(label for i, label in enumerate(labels) if i not in _COCO_UNUSED) if is_coco else labels


def _forms(labels: Names) -> Iterator[Names]:
    """The list as it is, and then each other list that it is known to stand for."""
    yield labels
    if labels[:1] in ((NO_CLASS,), ("__ignore__",)):  # the second is labelme's class -1
        yield labels[1:]
    objects = without_background(labels)
    if len(objects) in (80, 90, 1000):  # some models of COCO and ImageNet count a background, and some don't
        yield from (objects, without_coco_gaps(objects))
    if len(objects) == 80 and _is_coco(objects):
        names = iter(objects)
        yield tuple(str(i) if i in _COCO_UNUSED else next(names) for i in range(90))
    if len(labels) == 1000 and re.match("tench|n01440764", labels[0]):  # ImageNet's first class
        yield "background", *labels
    yield tuple(filter(None, labels))
    if labels.count("") == 1:  # a note may follow an empty line, as in Coral's list for PASCAL VOC
        yield labels[: labels.index("")]


def _is_coco(labels: Names) -> bool:
    return (labels[0], labels[-1]) == ("person", "toothbrush")
