"""Operators on tiny tensors, where nearly all the time is Python's."""

import time
from collections.abc import Callable
from itertools import count

import numpy as np

import litewebnn as lw

_CALLS = 200
"""The number of calls that are timed as one, as a page's clock is coarse."""


def _cases() -> dict[str, Callable[[], object]]:
    x, w = lw.Tensor.ones([4, 4]), lw.Parameter(np.ones((4, 4), np.float32))
    long, starts = lw.Parameter(np.ones(1 << 20, np.float32)), count()
    return {
        "x + x": lambda: x + x,
        "w + x": lambda: w + x,
        "w * 2": lambda: w * 2,
        "w.relu()": lambda: w.relu(),
        "w.sum()": w.sum,
        "w.mean(1)": lambda: w.mean(1),
        "w.softmax(1)": lambda: w.softmax(1),
        "w @ x": lambda: w @ x,
        "w[i : i + 4], at a new offset": lambda: long[(i := next(starts)) : i + 4],
    }


async def microseconds(rounds: int) -> dict[str, float]:
    """The median for each case, where `w` has a gradient and `x` none. The cases take turns."""
    cases, times = _cases(), []
    for _ in range(rounds):
        for work in cases.values():
            started = time.perf_counter()
            for _ in range(_CALLS):
                work()
            times.append((time.perf_counter() - started) / _CALLS * 1e6)
    return dict(zip(cases, np.median(np.reshape(times, (rounds, -1)), axis=0).tolist()))
