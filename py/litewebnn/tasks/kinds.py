"""Tells a model's kind, and makes the task for it."""

from importlib import import_module
from typing import Any

from litewebnn.errors import ArgumentError
from litewebnn.io.ranges import Range
from litewebnn.tasks.labels import Labels, labels_in
from litewebnn.tasks.parts import Parts, Source, opened
from litewebnn.tasks.spec import Basis, Reading
from litewebnn.tasks.task import Task

KINDS = {
    "generation": "Generator",
    "landmarks": "Landmarker",
    "detection": "Detector",
    "segmentation": "Segmenter",
    "classification": "Classifier",
    "embedding": "Embedder",
}
"""Each kind's module, with its class there. They are asked in this order, and imported only then."""


async def load(
    source: Source,
    *,
    kind: str | None = None,
    labels: Labels | None = None,
    range: Range | None = None,
    tokenizer: Any = None,
    detector: Source | None = None,
    sample_rate: int | None = None,
    signature: str | None = None,
    **options: Any,
) -> Task:
    """The task for a .tflite file or a .task bundle, given its path or its bytes, or for a `Model`.

    `kind` is needed only where the model doesn't show it. `labels` are names, or a file of them. `range` is as for an
    input's `from_picture`. `tokenizer` is the path or the bytes of a text model's vocabulary. A `detector` finds the
    faces or hands for a model of landmarks. `sample_rate` is that of a model of sound whose file tells none.
    The other options are those of `Model.compile`.
    """
    task = prepare(
        source,
        kind=kind,
        labels=labels,
        range=range,
        tokenizer=tokenizer,
        detector=detector,
        sample_rate=sample_rate,
        signature=signature,
    )
    return await task.compile(**options)


def prepare(
    source: Source,
    *,
    kind: str | None = None,
    labels: Labels | None = None,
    detector: Source | None = None,
    **given: Any,
) -> Task:
    """`load`, but for its last step, which is `await task.compile()`."""
    if kind is not None and kind not in list(KINDS):
        raise ArgumentError(f"kind must be one of {', '.join(map(repr, KINDS))}, not {kind!r}")
    parts = opened(source)._replace(labels=None if labels is None else labels_in(labels), **given)
    if detector is not None:
        parts = parts._replace(models=parts.models + opened(detector).models)
    kind = kind or fitting(parts)
    if kind is None:
        raise ArgumentError(
            f"can't tell what {parts.model!r:.400} is for. Pass kind= one of {', '.join(map(repr, KINDS))},"
            " or run it for its tensors with lw.load and compile"
        )
    if detector is not None and kind != "landmarks":
        raise ArgumentError(f"a detector goes with a model of landmarks, not one of {kind}")
    return made(kind, parts)


def kind_of(source: Source) -> str | None:
    """The kind that a model's metadata and shapes show, if any."""
    return fitting(opened(source))


def fitting(parts: Parts) -> str | None:
    return next((kind for kind in KINDS if _class_of(kind).readings(parts)), None)


def made(kind: str, parts: Parts) -> Task:
    asked = Reading(kind, parts.family, Basis.OPTION, "you passed kind=")
    return _class_of(kind)(parts, next(iter(_class_of(kind).readings(parts)), asked))


def _class_of(kind: str) -> type[Task]:
    found: type[Task] = getattr(import_module(f"litewebnn.tasks.{kind}"), KINDS[kind])
    return found
