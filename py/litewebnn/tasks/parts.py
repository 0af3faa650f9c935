"""What a task is made of: the models and files in its source, and what the caller adds."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from litewebnn import loading
from litewebnn.errors import ArgumentError, located
from litewebnn.files import AnyPath, read_bytes
from litewebnn.io.archives import Unpacker
from litewebnn.io.labels import parse_labels
from litewebnn.io.ranges import Range
from litewebnn.model import Model
from litewebnn.tflite import bundle

Bytes = bytes | bytearray | memoryview
Source = AnyPath | Bytes | Model
Labels = AnyPath | Bytes | Sequence[str]

_BACKGROUND, _UNUSED = ("???", "background", "__background__"), ("???", "n/a", "")


class Parts(NamedTuple):
    """`files` are those packed with the models, such as a vocabulary. The rest is as the caller gave it."""

    models: tuple[Model, ...]
    files: Mapping[str, bytes]
    labels: tuple[str, ...] | None = None
    range: Range | None = None
    tokenizer: Any = None
    sample_rate: int | None = None
    signature: str | None = None
    family: str | None = None
    scores: str | None = None

    @property
    def model(self) -> Model:
        """The first model, entered by the caller's signature if there is one."""
        first = self.models[0]
        return first if self.signature is None else Model(first.program(self.signature), files=first.files)


def opened(source: Source) -> Parts:
    if isinstance(source, Model):
        return Parts((source,), source.files)
    if isinstance(source, Bytes):
        return _unpacked(bytes(source))
    if not isinstance(source, str | os.PathLike):
        raise ArgumentError(f"a task is loaded from a path, bytes or a Model, not {type(source).__name__}")
    data = read_bytes(source)
    with located(os.fspath(source)):
        return _unpacked(data)


def _unpacked(data: bytes) -> Parts:
    if not bundle.is_bundle(data):
        return opened(loading.load(data))
    unpacker = Unpacker(len(data))
    models, files = bundle.read(data, unpacker)
    loaded = []
    for name, model in models.items():
        with located(name):
            loaded.append(loading.model_in(model, unpacker))
    return Parts(tuple(loaded), {**loaded[0].files, **files})


def labels_in(given: Labels) -> tuple[str, ...]:
    if isinstance(given, Bytes):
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


def class_names(parts: Parts, own: Sequence[str] | None, count: int) -> tuple[str, ...]:
    """A name for each of `count` classes: the caller's, the model's `own`, or else its number."""
    labels = tuple(parts.labels or own or ())
    for fitted in labels, without_background(labels), without_gaps(labels):
        if len(fitted) == count:
            return fitted
    if parts.labels:
        raise ArgumentError(miscount(parts.labels, count))
    return tuple(map(str, range(count)))


def miscount(labels: Sequence[str], count: int) -> str:
    return f"there are {len(labels)} labels, but the model has {count} classes"


def without_background(labels: tuple[str, ...]) -> tuple[str, ...]:
    """Lists for ImageNet and COCO may start with a class that some models don't count."""
    return labels[1:] if labels and labels[0].lower() in _BACKGROUND else labels


def without_gaps(labels: tuple[str, ...]) -> tuple[str, ...]:
    """COCO has 90 numbers for its 80 classes. SSDs keep them, and YOLOs close the gaps."""
    labels = without_background(labels)
    named = tuple(label for i, label in enumerate(labels) if label.lower() not in (*_UNUSED, str(i)))
    return named if (len(labels), len(named)) == (90, 80) else labels
