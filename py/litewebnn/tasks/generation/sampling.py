"""Picks a token by its logits."""

import math
import random

import numpy as np

from litewebnn.errors import ArgumentError, RangeError
from litewebnn.graph import Array

_STRIDE = 16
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
        values = logits[ids].astype(np.float64)
        weights = np.exp((values - _checked(values.max(initial=-math.inf))) / self._temperature)
        if self._top_p < 1:
            mass = weights.sum()
            # Those below this can't together weigh what top-p leaves out, so they needn't be sorted.
            kept = np.flatnonzero(weights >= (1 - self._top_p) * mass / len(ids))
            kept = kept[np.argsort(-weights[kept], kind="stable")]
            kept = kept[: weights[kept].cumsum().searchsorted(self._top_p * mass) + 1]
            ids, weights = ids[kept], weights[kept]
        sums = weights.cumsum()
        return int(ids[sums[:-1].searchsorted(self._random.random() * sums[-1], "right")])


def _checked(largest: float) -> float:
    if not math.isfinite(largest):
        raise RangeError("the model's logits aren't finite; its device may compute in too few bits")
    return largest


def _likeliest(logits: Array, count: int | None) -> Array:
    """The ids of the `count` largest, in order of id. A sample gives a floor under them, which few others pass."""
    if count is None or count >= len(logits):
        return np.arange(len(logits))
    sample = logits[:: _STRIDE if count * _STRIDE <= len(logits) else 1]
    ids = np.flatnonzero(logits >= np.partition(sample, -count)[-count])
    return np.sort(ids[np.argpartition(logits[ids], -count)[-count:]]) if len(ids) > count else ids
