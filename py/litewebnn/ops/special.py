"""The error function and its complement, which NumPy lacks."""

import math
from functools import cache

import numpy as np

from litewebnn.graph import Array

_ABRAMOWITZ_STEGUN = 0.3275911, (1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592)
"""Abramowitz and Stegun's formula 7.1.26, good to 1.5e-7. Chromium's erf and the W3C's vectors rest on it too."""

_REACH = 26.0
"""The argument past which erfc is smaller than any float64 that matters."""
_LEAST = 2 / (2 + _REACH)
_TERMS = 26


def _single(z: Array) -> Array:
    """erfc(z) * exp(z²), for float32."""
    rate, coefficients = _ABRAMOWITZ_STEGUN
    t = 1 / (1 + rate * z)
    total = np.zeros_like(z)
    for coefficient in coefficients:
        total += coefficient
        total *= t
    return total


@cache
def _series() -> list[float]:
    """Chebyshev coefficients of erfc(z) * exp(z²), which is smooth in t = 2 / (2 + z)."""
    angles = np.pi * (np.arange(_TERMS) + 0.5) / _TERMS
    points = 2 / (_LEAST + (np.cos(angles) + 1) * (1 - _LEAST) / 2) - 2
    samples = [math.erfc(z) * math.exp(z * z) for z in points]
    return [float(np.dot(samples, np.cos(k * angles))) * (2 if k else 1) / _TERMS for k in range(_TERMS)]


def _double(z: Array) -> Array:
    """erfc(z) * exp(z²), for float64."""
    u = (2 / (2 + np.minimum(z, _REACH)) - _LEAST) * (2 / (1 - _LEAST)) - 1
    return np.asarray(np.polynomial.chebyshev.chebval(u, _series()))


def erfc(x: Array) -> Array:
    tail = (_double if x.dtype == np.float64 else _single)(np.abs(x)) * np.exp(-x * x)
    return np.asarray(np.where(x < 0, 2 - tail, tail))


def erf(x: Array) -> Array:
    # Near zero, 1 - erfc cancels; Taylor's series keeps the relative error small there.
    total = np.zeros_like(x)
    square = x * x
    for n in reversed(range(12 if x.dtype == np.float64 else 6)):
        total = total * square + (-1) ** n * 2 / math.sqrt(math.pi) / (math.factorial(n) * (2 * n + 1))
    return np.where(square < 1 / 4, total * x, 1 - erfc(x))
