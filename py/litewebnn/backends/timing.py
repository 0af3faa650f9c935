"""Collects how long each piece of work takes, while a session is being profiled."""

import time
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Times = dict[tuple[Hashable, str, str], float]
"""Seconds, by what tells a piece of work from others like it, by where it was done, and by what it was."""

_times = ContextVar[Times | None]("times", default=None)


def is_on() -> bool:
    return _times.get() is not None


@contextmanager
def recording(times: Times) -> Iterator[None]:
    token = _times.set(times)
    try:
        yield
    finally:
        _times.reset(token)


def record(key: Hashable, place: str, work: str, seconds: float) -> None:
    if (times := _times.get()) is not None:
        times[key, place, work] = times.get((key, place, work), 0) + seconds


@contextmanager
def timed(key: Hashable, place: str, work: str) -> Iterator[None]:
    started = time.perf_counter()
    yield
    record(key, place, work, time.perf_counter() - started)
