"""Collects how long each piece of work takes, while a session is being profiled."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from litewebnn.graph import Node

Times = dict[tuple[str, tuple[Node, ...] | str], float]
"""Seconds, by where the work was done and what it was: some nodes, or the name of a segment."""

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


@contextmanager
def timed(backend: str, work: Sequence[Node] | str) -> Iterator[None]:
    started = time.perf_counter()
    yield
    if (times := _times.get()) is not None:
        key = backend, work if isinstance(work, str) else tuple(work)
        times[key] = times.get(key, 0) + time.perf_counter() - started
