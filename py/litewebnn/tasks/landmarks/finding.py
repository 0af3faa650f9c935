"""The ways to find where figures may be: by a detector, or with none by the model of landmarks itself."""

from typing import NamedTuple

import numpy as np

from litewebnn import ops
from litewebnn.errors import ArgumentError
from litewebnn.graph import Operand, constant
from litewebnn.io.options import spelled
from litewebnn.tasks.boxes import columns
from litewebnn.tasks.detection import Detector
from litewebnn.tasks.landmarks.families import LandmarkFamily
from litewebnn.tasks.landmarks.measuring import Measurer
from litewebnn.tasks.landmarks.squares import side_of
from litewebnn.tasks.pipeline import Tracer
from litewebnn.tasks.regions import Region

_SEARCHED = (1, 0), (1, np.pi / 2), (1, -np.pi / 2), (1, np.pi), (2, 0), (3, 0)
"""The windows to try if there is no detector: how many times smaller than the picture, and their angle."""
_TRIAL_PASSES, _SURE = 4, 0.95
"""The passes that a window gets, and the score that its figure needs in the last two.

The model is fairly sure of some wrong ones, but not for long.
"""
_MOST_PASSES, _STILL = 24, 0.02
"""The passes that a sure figure gets in all, and the share of its square's side below which a move counts as none.

The model is sure of a figure well before its points reach it.
"""


class Places(NamedTuple):
    """Squares to measure, in order, and whether each is used."""

    squares: Operand
    used: Operand


def detected(tracer: Tracer, detector: Detector, family: LandmarkFamily, most: int, is_still: bool) -> Places:
    assert family.around_candidates
    threshold, overlap = (constant(x, "float32") for x in (detector.spec["threshold"], family.overlap))
    found = detector.candidates(tracer, threshold, overlap, most, is_still)
    return Places(family.around_candidates(found.numbers), found.used)


def everywhere() -> Places:
    """One place, for a model that sees all of a picture whatever its square."""
    return Places(constant([[0, 0, 1, 0]], "float32"), constant([1], "uint8"))


def check_search(measurer: Measurer) -> None:
    """A search goes by the model's own score, so that must tell a figure from a wrong place."""
    if measurer.feed.size == measurer.family.overconfident_size:
        reason = "this early version of the model is sure of wrong places too"
    elif (best := measurer.best_score()) < _SURE:
        reason = f"the model's score can't pass {best:.2f}"
    else:
        return
    raise ArgumentError(
        f"{reason}, so it can't find a {measurer.family.label} by itself."
        f" Pass {spelled('detector')}, a model that finds a {measurer.family.subject}"
    )


def searched(tracer: Tracer, measurer: Measurer) -> Places:
    """The square of the surest figure in the first set of windows that has any."""
    size = Region.whole(tracer).size

    def try_windows(level: Operand, best: Operand, square: Operand) -> list[Operand]:
        times, angle = ops.split(constant(_SEARCHED, "float32").gather(level), 2)
        side = size.reduce_max() / times
        steps = (2 * (size - side) / side - 1e-4).ceil().relu()  # each window is half over the next
        columns, rows = ops.split(steps + 1, 2)

        def try_window(i: Operand, best: Operand, square: Operand) -> list[Operand]:
            place = ops.concat([i // rows, i % rows], 0)
            centre = size / 2 + (place - steps / 2) * (size - side) / steps.clamp(min_value=1)
            score, last = _followed(tracer, measurer, ops.concat([centre, side, angle], 0))
            return [ops.max(score, best), ops.where(score.greater(best), last, square)]

        return [level + 1, *tracer.each((columns * rows).reshape([]), try_window, [best, square])]

    def goes_on(level: Operand, best: Operand, _: Operand) -> Operand:
        return level.lesser(level.like(len(_SEARCHED))).logical_and(best.lesser(best.like(_SURE)))

    first = [constant(0, "int32"), size.like(0), size.like([0] * 4)]
    _, best, square = tracer.repeat(goes_on, try_windows, first)
    return Places(square.reshape([1, 4]), best.greater_or_equal(best.like(_SURE)).reshape([1]))


def _followed(tracer: Tracer, measurer: Measurer, window: Operand) -> tuple[Operand, Operand]:
    """Repeat passes, each at the square that the last one's points ask for, until that stays still.

    It gives the last score, or 0 if the figure failed its trial, and the square of the last pass.
    """

    def run_pass(_: Operand, passes: Operand, before: Operand, __: Operand, square: Operand) -> list[Operand]:
        found, passes = measurer.measure(tracer, square), passes + 1
        score, following = found["score"], found["square"]
        is_there = _reaches(score, measurer.family.threshold).logical_and(_reaches(side_of(following), 1))
        moves = _reaches(columns(following - square, 0, 3).abs().reduce_max() / side_of(square), _STILL)
        is_promising = ops.where(
            _reaches(passes, _TRIAL_PASSES + 1),
            moves.logical_and(passes.lesser(passes.like(_MOST_PASSES))),
            passes.lesser(passes.like(_TRIAL_PASSES)).logical_or(_reaches(ops.min(before, score), _SURE)),
        )
        return [is_there.logical_and(is_promising).reshape([]), passes, score, square, following]

    first = [constant(1, "uint8"), window.like(0), window.like(0), window, window]
    _, passes, score, square, _ = tracer.repeat(lambda goes_on, *_: goes_on, run_pass, first)
    return ops.only(_reaches(passes, _TRIAL_PASSES + 1).logical_and(_reaches(score, _SURE)), score), square


def _reaches(x: Operand, least: float) -> Operand:
    return x.greater_or_equal(x.like(least))
