"""Runs a whole task from Python on the page's pictures, as `tasks.js` does with an export."""

from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any

import litewebnn as lw
from benchmark.page import runs

NAME = "task"
_SECONDS_PER_FRAME = 1 / 30


async def prepare(
    url: str, facts: Mapping[str, Any], urls: Sequence[str], options: Mapping[str, Any]
) -> None:
    """Hold the task in `runs.py`, in place of the last one."""
    import js

    runs.prepared.pop(NAME, None)
    task = await lw.tasks.load((await (await js.fetch(url)).arrayBuffer()).to_bytes(), **facts)
    frames = [await js.createImageBitmap(await (await js.fetch(each)).blob()) for each in urls]
    film, numbers = [*frames, *frames[-2:0:-1]], count()
    tracker = task.tracker() if len(frames) > 1 else None

    async def answer() -> Any:
        if not tracker:
            found = await task(frames[0], **options)
            return getattr(found, "mask", found)  # it is made when it is read, and an export always makes it
        number = next(numbers)
        return await tracker(film[number % len(film)], time=number * _SECONDS_PER_FRAME, **options)

    runs.prepared[NAME] = runs.Job([answer], list)
