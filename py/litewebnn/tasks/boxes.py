"""A detector's candidates, and the ways to make one of many that overlap, in graph operators."""

from typing import Literal, NamedTuple

import numpy as np

from litewebnn import ops
from litewebnn.graph import Operand, constant
from litewebnn.tasks.pipeline import Tracer

MOST_SURVIVORS = 3000
_CLASS_SPACING = 4
"""How far the boxes of one class are moved from the next class's, in sizes of the input, so that they can't overlap."""
_JUST_ABOVE = 1e-7

Suppression = Literal["within a class", "across classes", "weighted mean"]


class Candidates(NamedTuple):
    """`numbers` has a row for each candidate: its left, top, right and bottom, and whatever else its family gives.

    A score of minus infinity marks a row that isn't used. `classes` are int32.
    """

    numbers: Operand
    scores: Operand
    classes: Operand

    @property
    def boxes(self) -> Operand:
        return columns(self.numbers, 0, 4)

    @property
    def used(self) -> Operand:
        return self.scores.greater(self.scores.like(-np.inf))

    def only(self, condition: Operand) -> "Candidates":
        return self._replace(scores=ops.where(condition, self.scores, self.scores.like(-np.inf)))

    def at(self, places: Operand, count: Operand) -> "Candidates":
        """The rows at these places, of which the first `count` are used."""
        is_used = constant(np.arange(places.size), "int32").lesser(count)
        return Candidates(*(column.gather(places) for column in self)).only(is_used)

    def reach(self, threshold: Operand) -> Operand:
        """Whether each score reaches `threshold`: one number, or one for each class and a last one for any other."""
        if threshold.rank:
            threshold = threshold.gather(self.classes.clamp(min_value=-1, max_value=threshold.size - 1))
        return self.scores.greater_or_equal(threshold)

    def reaching(self, threshold: Operand) -> "Candidates":
        """The candidates whose score reaches `threshold`, and that have a real box."""
        return self.only(self.reach(threshold).logical_and(has_area(self.boxes)))


def columns(table: Operand, start: int, count: int) -> Operand:
    return ops.cut(table, table.rank - 1, start, count)


def class_numbers(values: Operand) -> Operand:
    """Classes' numbers as int32, from a model that may give them as quantized floats."""
    return (values.round_even() if values.dtype.kind == "f" else values).cast("int32")


def corners(centres: Operand, sizes: Operand) -> Operand:
    halves = sizes / 2
    return ops.concat([centres - halves, centres + halves], centres.rank - 1)


def within(boxes: Operand, size: Operand) -> Operand:
    """The boxes, cut to a picture of this width and height."""
    return ops.min(boxes.relu(), size.tile([2]))


def has_area(boxes: Operand) -> Operand:
    """Whether each box's sides are positive and finite."""
    sides = columns(boxes, 2, 2) - columns(boxes, 0, 2)
    width, height = ops.split(sides, 2, axis=1)
    least = (ops.min(width, height) + (width + height) * 0).reshape(
        boxes.shape[:1]
    )  # infinity times 0 is NaN
    return least.greater(least.like(0))


def overlaps(first: Operand, second: Operand) -> Operand:
    """The intersection over the union of each of the first boxes with each of the second, as a matrix."""
    low, high = ops.split(ops.transpose(first).reshape([4, first.shape[0], 1]), 2)
    other_low, other_high = ops.split(ops.transpose(second).reshape([4, 1, second.shape[0]]), 2)

    def area(sides: Operand) -> Operand:
        return ops.item(sides, 0) * ops.item(sides, 1)

    shared = area((ops.min(high, other_high) - ops.max(low, other_low)).relu())
    return shared / (area(high - low) + area(other_high - other_low) - shared)


def survivors(
    candidates: Candidates, overlap: Operand, how: Suppression, most: int
) -> tuple[Operand, Operand]:
    """The places of up to `most` candidates that no better one overlaps by more than `overlap`, and their count."""
    boxes, most = candidates.boxes, min(most, candidates.scores.size)
    if how == "within a class":
        boxes = boxes + candidates.classes.cast("float32").reshape([boxes.shape[0], 1]) * _CLASS_SPACING
    places, _, count = ops.suppress(
        boxes, candidates.scores, _limit(overlap), boxes.like(-np.inf), boxes.like(0), most
    )
    return places, count


def suppressed(
    tracer: Tracer, candidates: Candidates, overlap: Operand, how: Suppression, most: int = MOST_SURVIVORS
) -> tuple[Candidates, Operand]:
    """The `survivors` themselves, best first, and their places."""
    places, count = survivors(candidates, overlap, how, most)
    found = candidates.at(places, count)
    if how == "weighted mean":
        found = found._replace(numbers=_blended(tracer, candidates, found.numbers, count, _limit(overlap)))
    return found, places


def _limit(overlap: Operand) -> Operand:
    """The least overlap that suppresses."""
    return ops.where(overlap.lesser(overlap.like(1)), overlap + _JUST_ABOVE, overlap.like(np.inf))


def _blended(
    tracer: Tracer, candidates: Candidates, survivors: Operand, count: Operand, limit: Operand
) -> Operand:
    """The numbers of each survivor, moved to the mean of those that it has suppressed, weighted by score."""
    used = candidates.used.reshape([1, candidates.scores.size])
    numbers = ops.only(ops.transpose(used), candidates.numbers)  # no NaN of an unused row may get into a sum

    def blend(i: Operand, blended: Operand, weights: Operand) -> list[Operand]:
        own = survivors.gather(i.reshape([1]))
        is_near = overlaps(columns(own, 0, 4), candidates.boxes).greater_or_equal(limit)
        taken = ops.only(is_near, weights)
        total = taken.reduce_sum()
        mean = ops.where(total.greater(total.like(0)), taken @ numbers / total, own)
        return [with_row(blended, i, mean), weights - taken]

    weights = ops.only(used, candidates.scores.reshape(used.shape) + 1e-12)
    return tracer.each(count, blend, [survivors, weights])[0]


def with_row(table: Operand, i: Operand, row: Operand) -> Operand:
    """The table with `row` in the place of its row `i`."""
    return ops.update_slice(table, row.reshape([1, *table.shape[1:]]), i * [1, *[0] * (table.rank - 1)])


def first(used: Operand, count: Operand) -> Operand:
    """A mask of rows, with no more than its first `count` ones."""
    return used.logical_and(used.cast("int32").cumulative_sum(0).lesser_or_equal(count))
