"""The one source of random numbers for initial weights and dropout. A checkpoint holds its state."""

from __future__ import annotations

from functools import cache

import numpy as np

from litewebnn.errors import ArgumentError


@cache
def rng() -> np.random.Generator:
    """NumPy's generator. Draw batches from it too, and a resumed run goes on as if it had never stopped."""
    return np.random.default_rng()


def generator(number: int) -> np.random.Generator:
    if not isinstance(number, int | np.integer) or number < 0:
        raise ArgumentError(f"a seed must be an integer of 0 or more, not {number!r}")
    return np.random.Generator(np.random.PCG64(number))


def seed(number: int) -> None:
    """Make all that is drawn from now on repeatable."""
    rng().bit_generator.state = generator(number).bit_generator.state
