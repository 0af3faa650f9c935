"""Calibrates scores as a model's metadata says, with a sigmoid for each class."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from litewebnn import ops
from litewebnn.errors import LiteRtError
from litewebnn.graph import Array, Operand, constant
from litewebnn.io.scoring import Calibration, Scoring
from litewebnn.tasks.parts import Parts
from litewebnn.tasks.scores import as_probabilities, settle_scores
from litewebnn.tasks.spec import Basis, Fact, Spec

_TINY = 1e-16
"""What stands for a score of 0, which has no logarithm."""


@dataclass(frozen=True)
class Calibrator:
    how: Calibration
    rows: Array
    """Each class's scale, slope, offset and least score. A class with no sigmoid has an infinite least score."""

    def __call__(self, scores: Operand, classes: Operand | None = None) -> Operand:
        """The calibrated scores. Each is that of one of `classes`, or by default the last axis is the classes."""
        numbers = constant(np.arange(scores.shape[-1]), "int32") if classes is None else classes
        known = numbers.clamp(min_value=0, max_value=len(self.rows) - 1)
        scale, slope, offset, least = (scores.like(column).gather(known) for column in self.rows.T)
        moved = scores
        if self.how.transformation != "identity":
            moved = scores.clamp(min_value=_TINY).log()
        if self.how.transformation == "inverse_logistic":
            moved = moved - (1 - scores).clamp(min_value=_TINY).log()
        has_sigmoid = scores.greater_or_equal(least).logical_and(numbers.equal(known))
        return ops.where(
            has_sigmoid, scale * (slope * moved + offset).sigmoid(), scores.like(self.how.default)
        )


def settle_calibration(
    spec: Spec, scoring: Scoring, files: Mapping[str, bytes], classes: int | None
) -> Calibrator | None:
    """Settle `spec["calibration"]` if the metadata has one. `classes` is the model's count of them, if known."""
    if not (how := scoring.calibration):
        return None
    if how.file not in files:
        raise LiteRtError(
            f"the model's score calibration, {how.file!r}, is not in its file: it may be cut short"
        )
    lines = files[how.file].decode(errors="replace").split("\n")
    rows = np.array([_row(line, f"line {i} of {how.file!r}") for i, line in enumerate(lines, 1)])
    if classes and (len(lines) < classes or any(map(str.strip, lines[classes:]))):
        raise LiteRtError(f"{how.file!r} calibrates {len(lines)} classes, but the model has {classes}")
    spec.settle(
        "calibration", Fact(how._asdict(), Basis.METADATA, "the metadata has a sigmoid for each class")
    )
    return Calibrator(how, rows)


def settle_probabilities(spec: Spec, parts: Parts, output: int, count: int) -> Callable[[Operand], Operand]:
    """Settle what a classifier's scores are and their threshold, and give what makes probabilities of them."""
    scoring = parts.model.outputs[output].scoring
    # A calibration takes the raw scores, whatever they are.
    calibrator = settle_calibration(spec, scoring, parts.files, count)
    convert = calibrator or partial(as_probabilities, scores=settle_scores(spec, parts, output, count))
    spec.settle("threshold", stated_threshold(scoring))
    return convert


def stated_threshold(scoring: Scoring) -> Fact | None:
    """The least score of an answer, if the metadata has one."""
    return None if scoring.threshold is None else Fact(scoring.threshold, Basis.METADATA, "the metadata's")


def _row(line: str, place: str) -> list[float]:
    if not line.strip():
        return [0, 0, 0, np.inf]
    try:
        row = [*map(float, line.split(","))]
    except ValueError:
        row = []
    if len(row) not in (3, 4) or not (np.abs(row[:3]) < 1e38).all() or row[0] < 0:
        raise LiteRtError(
            f"{place} must be a scale of 0 or more, a slope, an offset and perhaps a least score, not {line!r:.60}"
        )
    return [*row, -np.inf][:4]
