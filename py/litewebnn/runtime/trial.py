"""How "auto" comes to take a GPU: a graph starts on the kernels, and moves if the GPU proves faster on this device.

`engines/trial.js` judges the times and remembers the verdict, for Python and for exports alike.
"""

import asyncio
import time
from collections.abc import Awaitable, Collection, Sequence
from contextlib import suppress
from typing import Any, Self

from litewebnn import browser
from litewebnn.backends import FALLBACK, WEBGPU, timing
from litewebnn.backends.protocol import Executable
from litewebnn.browser import scripts
from litewebnn.errors import DeviceLost, Error
from litewebnn.graph import Graph
from litewebnn.io.resident import Value
from litewebnn.runtime.compiler import place
from litewebnn.runtime.placement import trial_name
from litewebnn.runtime.report import Ledger, Report
from litewebnn.runtime.settings import Settings


class Trial:
    """The GPU loads the graph between runs. In a few rounds it then gets a run's inputs before the kernels do."""

    def __init__(self, graph: Graph, settings: Settings, judge: Any):
        self._graph, self._settings, self._judge = graph, Settings((WEBGPU,), settings.options), judge
        self._rival: tuple[Executable, Report] | None = None
        self._work: asyncio.Task[None] | None = None
        """The latest loading or round."""
        self._is_over = False

    @classmethod
    def of(cls, graph: Graph, settings: Settings, report: Report) -> Self | None:
        """One for a simplified graph that "auto" has left to the fallback, if a GPU might do better."""
        options = settings.options
        is_free = settings.by_cost and not options.cannot_wait and options.device != "cpu"
        is_on_the_fallback = {backend for backend, _ in report.segments} == {FALLBACK[0].name}
        if browser.IN_BROWSER and is_free and is_on_the_fallback and (name := trial_name(graph)):
            return cls(graph, settings, scripts.load("engines/trial.js").startTrial(name, report.threads))
        return None

    async def advance(
        self, inputs: Sequence[Value], keep: Collection[int]
    ) -> tuple[Executable, Report] | None:
        """Take the next step, before a run. If the GPU has now won, give its executable and its report."""
        judge = self._judge
        if self._is_over or not judge.isDue or timing.is_on():
            return None
        if self._work and not self._work.done():
            await asyncio.sleep(0)  # the kernels never pause, so a loop of runs would starve the GPU's work
        elif not self._work:
            self._work = asyncio.create_task(self._load())
        elif judge.verdict is None and self._rival:
            self._work = asyncio.create_task(self._round(self._rival[0], inputs, keep))
            await asyncio.wait([self._work], timeout=judge.deadlineMs / 1000)
        else:
            rival, self._rival, self._is_over = self._rival, None, True
            return rival if judge.verdict else None
        return None

    async def watch(self, running: Awaitable[list[Value]]) -> list[Value]:
        """Await a run that gives an answer: on the kernels until the verdict, and then on the winner."""
        outputs, ms = await self._timed(running)
        if not self._is_over:
            self._judge.kernelsTook(ms)
        return outputs

    async def _timed(self, running: Awaitable[list[Value]]) -> tuple[list[Value], float]:
        started = time.perf_counter()
        try:
            return await running, _ms_since(started)
        except DeviceLost:
            await self._judge.gpuFailed()
            raise

    async def _load(self) -> None:
        if not await self._judge.open():
            return
        started, ledger = time.perf_counter(), Ledger()
        try:
            executable = await place(self._graph, self._settings, ledger)
        except (Error, MemoryError):
            await self._judge.gpuRefused()
        else:
            self._rival = executable, ledger.report(self._graph, _ms_since(started), (), executable.size)

    async def _round(self, gpu: Executable, inputs: Sequence[Value], keep: Collection[int]) -> None:
        """Time a run whose outputs nobody gets. If its inputs are at fault, the kernels' run will say so."""
        with suppress(Error, MemoryError):
            _, ms = await self._timed(gpu.run(inputs, keep, ()))
            await self._judge.gpuTook(ms)


def _ms_since(started: float) -> float:
    return (time.perf_counter() - started) * 1000
