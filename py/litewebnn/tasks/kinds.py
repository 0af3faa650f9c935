"""Chooses among the readings of a model by their evidence, and makes the task for the one that wins."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Any

from litewebnn.errors import ArgumentError
from litewebnn.io.options import for_tensors, spelled
from litewebnn.io.ranges import Range
from litewebnn.loading import Shapes
from litewebnn.tasks import unread
from litewebnn.tasks.labels import Labels, labels_in
from litewebnn.tasks.parts import Parts, Source, opened
from litewebnn.tasks.ports import is_language_model, is_whisper, summary, takes_text
from litewebnn.tasks.spec import Basis, Reading, option
from litewebnn.tasks.task import Task

KINDS = {
    "generation": "Generator",
    "landmarks": "Landmarker",
    "detection": "Detector",
    "instances": "InstanceSegmenter",
    "segmentation": "Segmenter",
    "depth": "DepthEstimator",
    "classification": "Classifier",
    "embedding": "Embedder",
    "entities": "Tagger",
    "transcription": "Transcriber",
}
"""Each kind's module, with its class there. A module is imported only when it is needed."""
_OF_MEDIA = tuple(kind for kind in KINDS if kind not in ("entities", "instances", "depth", "transcription"))
"""The kinds that give readings of a model of pictures or sound, which include those of instances and of depth."""
_OF_TEXT = {"classification": "TextClassifier", "embedding": "TextEmbedder", "entities": "Tagger"}
"""The classes for a model of text, whose modules are in `text`."""
_OF_FAMILY = {"yolo_pose": ("poses", "PoseDetector")}
"""The module and the class for a family that the usual class of its kind doesn't read."""


async def load(
    source: Source,
    *,
    kind: str | None = None,
    family: str | None = None,
    scores: str | None = None,
    boxes: str | None = None,
    labels: Labels | None = None,
    range: Range | None = None,
    tokenizer: Any = None,
    roles: Sequence[str] | None = None,
    pooling: str | None = None,
    outputs: Mapping[str, str] | None = None,
    detector: Source | None = None,
    sample_rate: int | None = None,
    signature: str | None = None,
    shapes: Shapes | None = None,
    **options: Any,
) -> Task:
    """The task for a .tflite or an .onnx file or a .task bundle, given its path or bytes, a hub's folder, or a `Model`.

    `kind`, a detector's `family`, what its `scores` are ("softmax", "sigmoid" or "probabilities") and the units of a
    YOLO's `boxes` ("pixels" or "fractions") are needed only where the file doesn't tell. `labels` are names, or a file
    of them. `range` is as for an input's `from_picture`. `tokenizer` is a text model's folder, or the path or the bytes
    of its tokenizer. Where the files don't tell, `roles` has "ids", "mask" or "segments" for each of its inputs, and
    `pooling` says how an embedder joins its tokens' vectors. A `detector` finds the faces or hands for a model of
    landmarks. `sample_rate` is that of a model of sound whose file tells none. `outputs` names the output of such a
    role as "points", for a model of landmarks whose names don't tell it. `shapes` is as for `lw.load`. The other
    options are those of `Model.compile`.
    """
    task = prepare(
        source,
        kind=kind,
        family=family,
        scores=scores,
        boxes=boxes,
        labels=labels,
        range=range,
        tokenizer=tokenizer,
        roles=roles,
        pooling=pooling,
        outputs=outputs,
        detector=detector,
        sample_rate=sample_rate,
        signature=signature,
        shapes=shapes,
    )
    return await task.compile(**options)


def prepare(source: Source, *, kind: str | None = None, **given: Any) -> Task:
    """`load`, but for its last step, which is `await task.compile()`."""
    if kind is not None and kind not in list(KINDS):
        raise ArgumentError(f"kind must be one of {', '.join(map(repr, KINDS))}, not {kind!r}")
    return made(kind, parts_of(source, kind, **given))


def parts_of(
    source: Source,
    kind: str | None,
    labels: Labels | None = None,
    detector: Source | None = None,
    shapes: Shapes | None = None,
    **given: Any,
) -> Parts:
    """The models and the files of a source, with what the caller has passed."""
    parts = opened(source, shapes)._replace(labels=None if labels is None else labels_in(labels), **given)
    if detector is not None:
        parts = parts._replace(models=parts.models + opened(detector).models)
        if (kind or fitting(parts)) != "landmarks":
            raise ArgumentError("a detector goes with a model of landmarks, and this is not one")
    return parts


def kind_of(source: Source) -> str | None:
    """The kind of task that a model's metadata, graph or shapes show. None if they show none, or several."""
    return fitting(opened(source))


def fitting(parts: Parts) -> str | None:
    kinds = {reading.kind for reading in _strongest(_allowed(readings_of(parts), None, parts.family))}
    return kinds.pop() if len(kinds) == 1 and kinds <= KINDS.keys() else None


def made(kind: str | None, parts: Parts) -> Task:
    """The task for the one reading that the evidence leaves, given the caller's `kind` if there is one."""
    readings = readings_of(parts)
    best = _strongest(_allowed(readings, kind, parts.family))
    if not best and kind:
        # The caller's word is enough, unless the file is known to be something that no task can read.
        known = [each for each in readings if each.kind not in KINDS and each.basis >= Basis.GRAPH]
        best = known[:1] or [Reading(kind, None, Basis.OPTION, f"you passed {spelled('kind')}")]
    if len(best) != 1 or best[0].kind not in KINDS:
        raise _question(parts, best, readings)
    task = _class_of(best[0].kind, takes_text(parts.model), best[0].family)(parts, best[0])
    if parts.labels and "labels" not in task.spec:
        raise ArgumentError(f"labels name a model's classes, and a model of {task.kind} has none")
    if kind:
        task.spec.settle("kind", option("kind", kind))
    return task


def readings_of(parts: Parts) -> list[Reading]:
    """Every account of the model that there is evidence for. Only landmarks and chat take several models."""
    if any(info.name.startswith("past_key_values") for info in parts.model.inputs):
        return [Reading("growing cache", None, Basis.GRAPH, "it takes past_key_values")]
    if is_whisper(parts.model):
        return [Reading("transcription", None, Basis.GRAPH, "it has Whisper's encoder, decoder and tokens")]
    chats = is_language_model(parts.model)
    if takes_text(parts.model) and not chats:
        return [*import_module("litewebnn.tasks.text.outputs").readings(parts)]
    kinds = _OF_MEDIA if len(parts.models) == 1 else ("generation", "landmarks")
    if not chats:  # a page needn't then wait for all that chat imports
        kinds = tuple(kind for kind in kinds if kind != "generation")
    return [
        *unread.readings(parts.model),
        *(each for kind in kinds for each in _class_of(kind).readings(parts)),
    ]


def _allowed(readings: list[Reading], kind: str | None, family: str | None) -> list[Reading]:
    """The readings that agree with what the caller passed."""
    if family is not None:
        owners = {name: owner for owner in _OF_MEDIA for name in _class_of(owner).families}
        owners |= {each.family: each.kind for each in readings if each.family and each.kind in KINDS}
        choices = [name for name, owner in owners.items() if kind in (None, owner)]
        if family not in choices:
            listed = ", ".join(f'"{name}"' for name in choices)
            raise ArgumentError(
                f"{spelled('family')} must be one of {listed}, not {family!r:.60}"
                if choices
                else f"{kind} has no families"
            )
        return [Reading(owners[family], family, Basis.OPTION, f"you passed {spelled('family')}")]
    return [each for each in readings if kind in (None, each.kind)]


def _strongest(readings: list[Reading]) -> list[Reading]:
    """The different readings that have the strongest basis."""
    basis = max((each.basis for each in readings), default=None)
    return [*{each[:2]: each for each in readings if each.basis == basis}.values()]


def _question(parts: Parts, best: list[Reading], readings: list[Reading]) -> ArgumentError:
    """The error for a model with no reading, with several, or with one that no task reads."""
    tensors = f"run it for its tensors {for_tensors()}"
    if [each.kind for each in readings] == ["growing cache"]:
        return ArgumentError(
            "this is a language model whose cache grows with each token, and chat needs one of a fixed size: use its"
            f" .litertlm file, such as `litewebnn models --chat` makes, or {tensors}"
        )
    if not best and any(
        len(x.shape) == 4 and x.shape_signature[2] == -x.shape[2] == -1 for x in parts.model.inputs
    ):
        return ArgumentError(
            f"{summary(parts.model)} takes a picture of any size: pass the size that it was made for"
            f" as {spelled('shapes')}"
        )
    if not best:
        kinds = ", ".join(f'"{kind}"' for kind in KINDS)
        return ArgumentError(
            f"can't tell what {summary(parts.model)} is for. Pass {spelled('kind')} one of {kinds}, or {tensors}"
        )
    if len(best) == 1:
        (only,) = best
        others = "".join(
            f" With {_choosing(x, readings)}, {x.evidence}." for x in readings if x.kind in KINDS
        )
        name = unread.NAMES.get(only.kind, f"a model of {only.kind}")
        return ArgumentError(
            f"this is {name}: {only.evidence}. No task reads that yet, so {tensors}.{others}"
        )
    lines = [
        f"- {each.family or each.kind}: {each.evidence}. Pass {_choosing(each, best)}"
        if each.kind in KINDS
        else f"- {unread.NAMES.get(each.kind, each.kind)}: {each.evidence}. No task reads that yet"
        for each in best
    ]
    return ArgumentError("\n".join(["the file doesn't tell which of these the model is:", *lines]))


def _choosing(reading: Reading, among: list[Reading]) -> str:
    """The option that chooses a reading."""
    has_rivals = any(each.kind == reading.kind and each.family != reading.family for each in among)
    return spelled("family", reading.family) if has_rivals else spelled("kind", reading.kind)


def _class_of(kind: str, is_text: bool = False, family: str | None = None) -> type[Task]:
    is_text = kind in _OF_TEXT and (is_text or kind not in _OF_MEDIA)
    module, name = (f"text.{kind}", _OF_TEXT[kind]) if is_text else (kind, KINDS[kind])
    module, name = _OF_FAMILY.get(family or "", (module, name))
    found: type[Task] = getattr(import_module(f"litewebnn.tasks.{module}"), name)
    return found
