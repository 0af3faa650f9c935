"""`Tracker`: a task's answers for the frames of one video."""

import math
from collections.abc import Awaitable, Callable, Mapping, Sequence
from numbers import Real
from typing import Any

from litewebnn.errors import ArgumentError
from litewebnn.graph import Array
from litewebnn.tasks.options import Option

_USUAL_STEP = 1 / 30
ELAPSED = Option("elapsed", "float32", -1e30, 1e30, "a number of seconds", _USUAL_STEP, _USUAL_STEP)
"""The seconds since the frame before. A tracker passes it to its pipeline, from its caller's times."""


class Memory:
    """What a tracker keeps between frames."""

    state: Sequence[Array] = ()


class Tracker:
    """Await a call of it for each frame, in order. `Task.tracker` makes it."""

    def __init__(self, answer: Callable[[Any, Mapping[str, Any], Memory], Awaitable[Any]]):
        self._answer, self._memory = answer, Memory()
        self._time: float | None = None

    async def __call__(self, frame: Any, /, *, time: float | None = None, **options: Any) -> Any:
        """The task's answer, with its options. `time` is in seconds; without it, frames are 1/30 s apart."""
        if time is not None and not (isinstance(time, Real) and math.isfinite(time)):
            raise ArgumentError(f"time must be a number of seconds, not {time!r:.60}")
        elapsed = None if time is None or self._time is None else time - self._time
        self._time = time
        return await self._answer(frame, options | {ELAPSED.name: elapsed}, self._memory)
