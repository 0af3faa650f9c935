"""A detector's candidates, and the ways to make one of many that overlap."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from litewebnn.graph import Array

_MOST_CANDIDATES = 3000

Suppression = Literal["within a class", "across classes", "weighted mean"]


class Candidates(NamedTuple):
    """`points` is [count, 2 + features, 2]: the x and y of two corners of each box, and then of its features."""

    points: Array
    scores: Array
    classes: Array

    def select(self, chosen: Array | list[int]) -> "Candidates":
        return Candidates(*(part[chosen] for part in self))

    def best(self, threshold: float) -> "Candidates":
        """The candidates that reach `threshold` and have a real box, best first."""
        kept = self.select(np.flatnonzero(self.scores >= threshold))
        is_box = np.isfinite(kept.points).all(axis=(1, 2)) & (kept.points[:, 1] > kept.points[:, 0]).all(
            axis=1
        )
        kept = kept.select(np.flatnonzero(is_box))
        return kept.select(np.argsort(-kept.scores, kind="stable")[:_MOST_CANDIDATES])


def corners(centres: Array, sizes: Array) -> Array:
    return np.stack([centres - sizes / 2, centres + sizes / 2], axis=1)


def _groups(candidates: Candidates, overlap: float, by_class: bool = True) -> Iterator[Array]:
    """Groups of indices: each has the best candidate that is left, and then those that it overlaps."""
    left, areas = (
        np.arange(len(candidates.scores)),
        (candidates.points[:, 1] - candidates.points[:, 0]).prod(axis=1),
    )
    while left.size:
        low, high = candidates.points[left, 0], candidates.points[left, 1]
        shared = (np.minimum(high, high[0]) - np.maximum(low, low[0])).clip(0).prod(axis=1)
        same = shared > overlap * (areas[left] + areas[left[0]] - shared)
        if by_class:
            same &= candidates.classes[left] == candidates.classes[left[0]]
        same[0] = True
        yield left[same]
        left = left[~same]


def survivors(candidates: Candidates, overlap: float, by_class: bool = True) -> list[int]:
    """The indices of the candidates that no better one overlaps by more than `overlap`. They must be sorted."""
    return [int(group[0]) for group in _groups(candidates, overlap, by_class)]


def blended(candidates: Candidates, overlap: float) -> Candidates:
    """The surviving candidates, each moved to the mean of those that it stands for, weighted by score."""
    groups = [*_groups(candidates, overlap)]
    kept = candidates.select([int(group[0]) for group in groups])
    for points, group in zip(kept.points, groups):
        points[:] = np.average(candidates.points[group], axis=0, weights=candidates.scores[group] + 1e-12)
    return kept


def suppressed(candidates: Candidates, overlap: float, how: Suppression) -> Candidates:
    """Non-maximum suppression of candidates that are in order. `overlap` is an intersection over a union."""
    if how == "weighted mean":
        return blended(candidates, overlap)
    return candidates.select(survivors(candidates, overlap, by_class=how == "within a class"))
