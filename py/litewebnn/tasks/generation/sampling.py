"""Picks a token by its logits."""

import math
import random

import numpy as np

from litewebnn.errors import ArgumentError, RangeError
from litewebnn.graph import Array

_STRIDE = 16
_BLOCK = 256
_WHOLE = int | np.integer
_REAL = _WHOLE | float | np.floating


class Sampler:
    """The temperature comes first, then top-k, and then top-p among those that are left."""

    def __init__(self, temperature: float, top_k: int | None, top_p: float, seed: int | None):
        if not (isinstance(temperature, _REAL) and 0 <= temperature < math.inf):
            raise ArgumentError(f"temperature must be 0 or more, not {temperature!r}")
        if not (top_k is None or (isinstance(top_k, _WHOLE) and top_k > 0)):
            raise ArgumentError(f"top_k must be 1 or more, or None for all, not {top_k!r}")
        if not (isinstance(top_p, _REAL) and 0 < top_p <= 1):
            raise ArgumentError(f"top_p must be above 0 and at most 1, not {top_p!r}")
        if not isinstance(seed, _WHOLE | None):
            raise ArgumentError(f"seed must be a whole number, not {seed!r}")
        self._temperature, self._top_k, self._top_p = temperature, top_k, top_p
        self._random = random.Random(None if seed is None else int(seed))

    def __call__(self, logits: Array) -> int:
        if not self._temperature:
            best = int(logits.argmax())
            _checked(logits[best])
            return best
        ids = _likeliest(logits, self._top_k)
        weights = (logits if ids is None else logits[ids]).astype(np.float64)
        weights -= _checked(weights.max(initial=-math.inf))
        weights /= self._temperature
        place = self._drawn(np.exp(weights, out=weights))
        return place if ids is None else int(ids[place])

    def _drawn(self, weights: Array, share: float | None = None) -> int:
        """Top-p needs no sorting: a place that it leaves out is drawn again from those ahead."""
        place = self._place(weights)
        if self._top_p == 1:
            return place
        own, share = weights[place], share or self._top_p * weights.sum()
        ahead = np.flatnonzero(np.concatenate([weights[:place] >= own, weights[place:] > own]))
        weights = weights[ahead]
        return place if weights.sum() < share or not len(ahead) else int(ahead[self._drawn(weights, share)])

    def _place(self, weights: Array) -> int:
        """An index at random, by its weight. Among many, a block is chosen first: plain sums beat running ones."""
        start = 0
        if len(weights) > _BLOCK:
            start = _BLOCK * self._place(np.add.reduceat(weights, np.arange(0, len(weights), _BLOCK)))
        sums = weights[start : start + _BLOCK].cumsum()
        return start + int(sums[:-1].searchsorted(self._random.random() * sums[-1], "right"))


def _checked(largest: float) -> float:
    if not math.isfinite(largest):
        raise RangeError("the model's logits aren't finite; its device may compute in too few bits")
    return largest


def _likeliest(logits: Array, count: int | None) -> Array | None:
    """The ids of the `count` largest, or None for all. A sample gives a floor under them, which few others pass."""
    if count is None or count >= len(logits):
        return None
    sample = logits[:: _STRIDE if count * _STRIDE <= len(logits) else 1]
    ids = np.flatnonzero(logits >= np.partition(sample, -count)[-count])
    return np.sort(ids[np.argpartition(logits[ids], -count)[-count:]]) if len(ids) > count else ids
