"""How "auto" comes to take a GPU: a graph starts on the kernels, and moves if the GPU proves faster on this device.

`engines/trial.js` decides each step and remembers the verdict, for Python and for exports alike.
"""

import asyncio
import time
from collections.abc import Awaitable, Collection, Sequence
from contextlib import suppress
from typing import Any, Self

from litewebnn import browser
from litewebnn.backends import ON_TRIAL, timing
from litewebnn.browser import scripts
from litewebnn.errors import DeviceLost, Error
from litewebnn.graph import Graph
from litewebnn.io.resident import Value
from litewebnn.runtime import devices
from litewebnn.runtime.costs import trial_name
from litewebnn.runtime.replay import Replay
from litewebnn.runtime.report import Report
from litewebnn.runtime.schedule import Usage
from litewebnn.runtime.settings import Settings


class Trial:
    """The GPU loads the graph between runs. In a few rounds it then gets a run's inputs before the kernels do."""

    def __init__(self, graph: Graph, settings: Settings, usage: Usage, judge: Any):
        self._graph, self._usage, self._judge = graph, usage, judge
        self._settings = Settings(ON_TRIAL, settings.options)
        self._rival: tuple[Replay, Report] | None = None
        self._work: asyncio.Task[None] | None = None
        """The latest loading or round."""

    @classmethod
    def of(cls, graph: Graph, settings: Settings, usage: Usage, report: Report) -> Self | None:
        """A trial for a simplified graph that "auto" has left to the fallback, if a GPU might do better."""
        remote = {backend.name for backend in settings.backends if backend.is_remote}
        is_local = remote.isdisjoint(backend for backend, _ in report.segments)
        is_free = browser.IN_BROWSER and settings.by_cost and not usage.repeats
        if is_free and is_local and (name := trial_name(graph, settings.options)):
            judge = scripts.load("engines/trial.js").startTrial(name, report.threads)
            return cls(graph, settings, usage, scripts.guarded(judge))
        return None

    @property
    def is_over(self) -> bool:
        return bool(self._judge.isOver)

    async def advance(self, inputs: Sequence[Value], keep: Collection[int]) -> tuple[Replay, Report] | None:
        """Take the next step, before a run. If the GPU has now won, give its replay and its report."""
        match "nothing" if timing.is_on() else self._judge.nextStep():
            case "yield":
                await asyncio.sleep(0)
            case "load":
                self._work = asyncio.create_task(self._load())
            case "race" if self._rival:
                self._work = asyncio.create_task(self._round(self._rival[0], inputs, keep))
                await asyncio.wait([self._work], timeout=self._judge.deadlineMs / 1000)
            case "move" | "stay" as verdict:
                rival, self._rival = self._rival, None
                return rival if verdict == "move" else None
        return None

    async def watch(self, running: Awaitable[list[Value]]) -> list[Value]:
        """Await a run that gives an answer: on the kernels until the verdict, and then on the winner."""
        outputs, ms = await self._timed(running)
        self._judge.kernelsTook(ms)
        return outputs

    async def _timed(self, running: Awaitable[list[Value]]) -> tuple[list[Value], float]:
        started = time.perf_counter()
        try:
            return await running, (time.perf_counter() - started) * 1000
        except DeviceLost:
            await self._judge.gpuFailed()
            raise

    async def _load(self) -> None:
        try:
            if await self._judge.open():
                self._rival = await devices.load(self._graph, self._settings, self._usage)
        except (Error, MemoryError):
            await self._judge.gpuRefused()
        self._judge.stepEnded(bool(self._rival))

    async def _round(self, gpu: Replay, inputs: Sequence[Value], keep: Collection[int]) -> None:
        """Time a run whose outputs nobody gets. If its inputs are at fault, the kernels' run will say so."""
        with suppress(Error, MemoryError):
            _, ms = await self._timed(gpu.run(inputs, keep))
            await self._judge.gpuTook(ms)
        self._judge.stepEnded(True)
