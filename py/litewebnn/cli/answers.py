"""A task's part in `run`: whether there is one, what it is given, and its answer as a picture file."""

from argparse import Namespace
from inspect import signature
from io import BytesIO
from typing import Any, NamedTuple

from litewebnn.errors import ArgumentError, located
from litewebnn.files import read_bytes
from litewebnn.hosting import extra
from litewebnn.io import photos
from litewebnn.io.options import as_flags
from litewebnn.io.sound_files import check_sound, format_of
from litewebnn.loading import ModelFile, is_bundle
from litewebnn.tasks.drawing import Scene
from litewebnn.tasks.kinds import fitting, made, parts_of
from litewebnn.tasks.ports import takes_text
from litewebnn.tasks.spec import Spec
from litewebnn.tasks.tokenization.files import files_of
from litewebnn.tasks.transcription.task import check_language

KINDS = (
    "classification",
    "detection",
    "instances",
    "segmentation",
    "depth",
    "landmarks",
    "entities",
    "transcription",
)
"""The kinds whose answers `run` prints."""
_DETECTORS_OPTIONS = "threshold", "overlap", "tiles", "afar"
_TASKS_OPTIONS = "kind", "family", "scores", "boxes", "detector", *_DETECTORS_OPTIONS, "draw", "spec"
"""The flags that make sense only for a task."""


class Question(NamedTuple):
    """The arguments of `jobs.answer`, all checked before a browser starts, and the task's spec."""

    model: bytes
    how: dict[str, Any]
    given: Any
    options: dict[str, Any]
    spec: Spec

    @property
    def is_picture(self) -> bool:
        """A picture is given as its pixels, and a sound as its file's bytes, which the browser may have to decode."""
        return not isinstance(self.given, bytes | str)

    @property
    def has_tensors(self) -> bool:
        """Whether the question is also a plain run, of one model on a picture."""
        return not (is_bundle(self.model) or self.how["detector"]) and self.is_picture


@as_flags()
def question_in(args: Namespace, how: dict[str, Any]) -> Question | None:
    """The question for a task, or None where the tensors are the best answer. `how` has options of `tasks.load`."""
    passed = [name for name in _TASKS_OPTIONS if getattr(args, name) is not None]
    if args.text is not None:
        return _of_text(args, how)
    if args.pair is not None or args.tokenizer or args.truncate:
        raise ArgumentError("--pair, --tokenizer and --truncate go with --text")
    if args.tensors or len(args.inputs) != 1 or args.inputs[0].suffix.lower() in (".npy", ".npz"):
        if passed:
            raise ArgumentError(f"--{passed[0]} goes with one picture or sound, and no --tensors")
        return None
    model, data = ModelFile.at(args.model).whole(), read_bytes(args.inputs[0])
    with located(str(args.model)):
        parts = parts_of(model, args.kind, **how)
    kind, is_sound = args.kind or fitting(parts), bool(format_of(data))
    is_unsure = kind == "classification" and not (parts.labels or parts.model.labels)
    if not (passed or is_sound) and (kind not in KINDS or is_unsure):
        return None
    task = made(args.kind, parts)
    if task.takes != ("sound" if is_sound else "picture"):
        raise ArgumentError(f"{args.inputs[0]} is not for this model, which takes {task.takes}")
    options = {name: getattr(args, name) for name in _DETECTORS_OPTIONS if name in passed}
    if args.draw and is_sound:
        raise ArgumentError("--draw is for pictures")
    if unknown := options.keys() - signature(task).parameters.keys():
        raise ArgumentError(
            f"--{min(unknown)} is for detection, and this model of {task.kind} doesn't take it"
        )
    if task.kind == "transcription":
        check_language(args.language, task.spec["languages"])
        options["language"] = args.language
    if task.kind not in KINDS:
        raise ArgumentError(f"{args.model} is for {task.kind}, which has no answer to print: give --tensors")
    with located(str(args.inputs[0])):
        check_sound(data)
        given = data if is_sound else photos.decode(data)
    return Question(model, how | {"kind": task.kind}, given, options, task.spec)


def _of_text(args: Namespace, how: dict[str, Any]) -> Question:
    if (
        args.inputs
        or args.tensors
        or args.draw
        or any(getattr(args, x) is not None for x in _DETECTORS_OPTIONS)
    ):
        raise ArgumentError(
            "--text goes with no input files, no --tensors or --draw, and no option of a detector"
        )
    how = how | {"tokenizer": args.tokenizer and files_of(args.tokenizer)}
    model = ModelFile.at(args.model).whole()
    with located(str(args.model)):
        parts = parts_of(model, args.kind, **how)
    if not takes_text(parts.model) or (args.kind or fitting(parts)) == "embedding":
        raise ArgumentError(
            f"--text is for a model that classifies or tags a text, and {args.model} does neither"
        )
    task = made(args.kind, parts)
    options = {"pair": args.pair, "truncate": args.truncate}
    return Question(model, how | {"kind": task.kind}, args.text, options, task.spec)


def png_of(scene: Scene) -> bytes:
    """A scene as a PNG file of the picture's own size, with marks in proportion to it."""
    picture, unit = extra("PIL.Image").fromarray(scene.backdrop()), scene.unit
    pen, font = extra("PIL.ImageDraw").Draw(picture), extra("PIL.ImageFont").load_default(13 * unit)
    for mark in scene.shapes():
        if mark.box:
            pen.rectangle(mark.box, outline=mark.color, width=round(2 * unit))
        for a, b in mark.lines:
            pen.line([*mark.points[a], *mark.points[b]], mark.color, round(2 * unit))
        for point in mark.points:
            pen.circle(point, mark.radius * unit, mark.color)
    for label in scene.labels(1, unit, font.getlength):
        pen.rectangle(label.box, label.color)
        pen.text(label.start, label.text, "black", font, anchor="ls")
    picture.save(file := BytesIO(), "PNG")
    return file.getvalue()
