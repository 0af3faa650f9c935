"""The work of `run`, `bench` and `compare`. With `--local` it is imported; otherwise it is sent to a page as text."""

import time
from typing import Any

from litewebnn.comparison import Observed, Probe
from litewebnn.graph import Array
from litewebnn.loading import load
from litewebnn.runtime.profile import Profile
from litewebnn.runtime.report import Report


async def run(data: bytes, inputs: list[Array], settings: dict[str, Any]) -> tuple[dict[str, Array], Report]:
    async with await load(data).compile(**settings) as session:
        return await session.run(*inputs), session.report


async def answer(
    data: bytes, how: dict[str, Any], given: Any, options: dict[str, Any], settings: dict[str, Any]
) -> tuple[Any, Report]:
    """A task's answer, less the picture, which the caller has."""
    from litewebnn import tasks  # the other jobs needn't wait for it

    async with await tasks.load(data, **how | settings) as task:
        found = await task(given, **options)
        found.picture = None
        return found, task.report


async def bench(
    data: bytes, inputs: list[Array], settings: dict[str, Any], runs: int, seconds: float
) -> tuple[list[float], Report]:
    """The milliseconds of each of `runs` runs after a warm-up, or of as many as `seconds` allow."""
    async with await load(data).compile(**settings) as session:
        await session.run(*inputs)
        times: list[float] = []
        while len(times) < runs and sum(times) < seconds * 1000:
            started = time.perf_counter()
            await session.run(*inputs)
            times.append((time.perf_counter() - started) * 1000)
        return times, session.report


async def profile(data: bytes, inputs: list[Array], settings: dict[str, Any]) -> Profile:
    async with await load(data).compile(**settings) as session:
        return await session.profile(*inputs)


async def observe(
    data: bytes, inputs: list[Array], settings: dict[str, Any], backend: Any, fed: list[Array]
) -> Observed:
    return await Probe(data, **settings).observe(inputs, backend, fed)
