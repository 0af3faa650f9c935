"""Arrays in shuffled batches."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from litewebnn.autograd.randomness import generator, rng
from litewebnn.autograd.unwrapping import unwrapped
from litewebnn.errors import ArgumentError, ShapeError


def batches(
    *arrays: ArrayLike,
    batch_size: int,
    shuffle: bool = True,
    drop_last: bool = False,
    seed: int | None = None,
) -> Iterator[tuple[Any, ...]]:
    """One pass over the examples: each batch is a tuple, with the same rows of each array.

    The order is drawn from `lw.rng()`, and so is new at each call, or else it depends on `seed` alone.
    `drop_last` leaves out a last batch that is smaller, which a step would compile for.
    """
    columns = [np.asarray(unwrapped(x)) for x in arrays]
    if not isinstance(batch_size, int | np.integer) or batch_size < 1:
        raise ArgumentError(f"batch_size must be a positive integer, not {batch_size!r}")
    if len({x.shape[:1] for x in columns}) != 1 or not columns[0].ndim:
        raise ShapeError(f"batches takes arrays of one length, not {[list(x.shape) for x in columns]}")
    count = len(columns[0])
    order = (rng() if seed is None else generator(seed)).permutation(count) if shuffle else np.arange(count)
    starts = range(0, count - count % batch_size if drop_last else count, batch_size)
    return (tuple(x[order[start : start + batch_size]] for x in columns) for start in starts)
