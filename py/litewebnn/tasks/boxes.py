"""A detector's guesses, and the ways to make one of many that overlap."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from litewebnn.graph import Array

_MOST_GUESSES = 3000

Suppression = Literal["within a class", "across classes", "weighted mean"]


class Guesses(NamedTuple):
    """`points` is [count, 2 + features, 2]: the x and y of two corners of each box, and then of its features."""

    points: Array
    scores: Array
    classes: Array

    def only(self, chosen: Array | list[int]) -> "Guesses":
        return Guesses(*(part[chosen] for part in self))

    def best(self, threshold: float) -> "Guesses":
        """Those with such a score and a real box, best first."""
        kept = self.only(np.flatnonzero(self.scores >= threshold))
        is_box = np.isfinite(kept.points).all(axis=(1, 2)) & (kept.points[:, 1] > kept.points[:, 0]).all(
            axis=1
        )
        kept = kept.only(np.flatnonzero(is_box))
        return kept.only(np.argsort(-kept.scores, kind="stable")[:_MOST_GUESSES])


def corners(centres: Array, sizes: Array) -> Array:
    return np.stack([centres - sizes / 2, centres + sizes / 2], axis=1)


def _groups(guesses: Guesses, overlap: float, by_class: bool = True) -> Iterator[Array]:
    """Again and again, the places of the best guess that is left and of those that it overlaps."""
    left, areas = np.arange(len(guesses.scores)), (guesses.points[:, 1] - guesses.points[:, 0]).prod(axis=1)
    while left.size:
        low, high = guesses.points[left, 0], guesses.points[left, 1]
        shared = (np.minimum(high, high[0]) - np.maximum(low, low[0])).clip(0).prod(axis=1)
        same = shared > overlap * (areas[left] + areas[left[0]] - shared)
        if by_class:
            same &= guesses.classes[left] == guesses.classes[left[0]]
        same[0] = True
        yield left[same]
        left = left[~same]


def firsts(guesses: Guesses, overlap: float, by_class: bool = True) -> list[int]:
    """The places of the guesses that no better one overlaps so much. They must be in order."""
    return [int(group[0]) for group in _groups(guesses, overlap, by_class)]


def blended(guesses: Guesses, overlap: float) -> Guesses:
    """The same guesses, each moved to the mean of those that it stands for, weighted by score."""
    groups = [*_groups(guesses, overlap)]
    kept = guesses.only([int(group[0]) for group in groups])
    for points, group in zip(kept.points, groups):
        points[:] = np.average(guesses.points[group], axis=0, weights=guesses.scores[group] + 1e-12)
    return kept


def suppressed(guesses: Guesses, overlap: float, how: Suppression) -> Guesses:
    """Non-maximum suppression of guesses that are in order. `overlap` is an intersection over a union."""
    if how == "weighted mean":
        return blended(guesses, overlap)
    return guesses.only(firsts(guesses, overlap, by_class=how == "within a class"))
