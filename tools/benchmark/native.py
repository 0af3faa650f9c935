"""Contenders that run in this process."""

import timeit
from collections.abc import Callable

from benchmark.bench import Turn


def turn_of(work: Callable[[], object]) -> Turn:
    async def turn(ms: float) -> list[float]:
        times: list[float] = []
        while sum(times) < ms:
            times.append(timeit.timeit(work, number=1) * 1000)
        return times

    return turn
