"""The error function and its complement, which NumPy lacks."""

import math
from functools import cache

import numpy as np

from litewebnn.graph import Array

_REACH = 26.0
"""Past this, erfc is smaller than any float64 that matters."""
_LEAST = 2 / (2 + _REACH)


@cache
def _series(terms: int) -> list[float]:
    """Chebyshev coefficients of log(erfc(z) / t) + z², which is smooth in t = 2 / (2 + z)."""
    angles = np.pi * (np.arange(terms) + 0.5) / terms
    t = _LEAST + (np.cos(angles) + 1) * (1 - _LEAST) / 2
    z = 2 / t - 2
    samples = np.log([math.erfc(point) for point in z] / t) + z * z
    return [float(np.sum(samples * np.cos(k * angles))) * (2 if k else 1) / terms for k in range(terms)]


def erfc(x: Array) -> Array:
    """1 - erf(x), with a small relative error far into the tail."""
    z = np.abs(x)
    t = 2 / (2 + np.minimum(z, _REACH))
    u = (t - _LEAST) * (4 / (1 - _LEAST)) - 2
    first, *rest = _series(26 if x.dtype == np.float64 else 11)
    ahead, beyond = np.zeros_like(x), np.zeros_like(x)
    for coefficient in reversed(rest):
        ahead, beyond = u * ahead - beyond + coefficient, ahead
    tail = t * np.exp(first + u / 2 * ahead - beyond - z * z)
    return np.where(x < 0, 2 - tail, tail)


def erf(x: Array) -> Array:
    # Near zero, 1 - erfc cancels; Taylor's series keeps the relative error small there.
    total = np.zeros_like(x)
    square = x * x
    for n in reversed(range(9 if x.dtype == np.float64 else 5)):
        total = total * square + (-1) ** n * 2 / math.sqrt(math.pi) / (math.factorial(n) * (2 * n + 1))
    return np.where(square < 1 / 16, total * x, 1 - erfc(x))
