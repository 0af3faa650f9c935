"""A graph that stays runnable: it is compiled again if its device fails, and frees caches if memory runs out."""

import time
import warnings
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Self

from litewebnn import cache, limits, passes
from litewebnn.backends.protocol import Callee
from litewebnn.errors import DeviceLost, OutOfMemory
from litewebnn.graph import Graph
from litewebnn.io.resident import Value
from litewebnn.runtime import devices
from litewebnn.runtime.replay import Replay
from litewebnn.runtime.report import Report
from litewebnn.runtime.schedule import Usage
from litewebnn.runtime.settings import Settings
from litewebnn.runtime.trial import Trial


class Compiled:
    replay: Replay
    report: Report
    _trial: Trial | None = None

    def __init__(self, graph: Graph, settings: Settings, usage: Usage):
        self._graph, self._settings, self.usage = graph, settings, usage

    @classmethod
    async def of(cls, graph: Graph, settings: Settings, usage: Usage = Usage()) -> Self:  # noqa: B008
        compiled, freeing = cls(graph, settings, usage), cache.making_room()
        while True:
            try:
                await compiled._compile()
                return compiled
            except OutOfMemory:
                if not next(freeing, False):
                    raise

    @property
    def size(self) -> int:
        return self.replay.size

    def as_callee(self) -> Callee | None:
        """A graph on trial has to be run from here, so that its runs are timed."""
        return None if self._trial and not self._trial.is_over else self.replay.as_callee()

    async def run(
        self, inputs: Sequence[Value], keep: Collection[int] = (), donated: Collection[int] = ()
    ) -> list[Value]:
        failures: list[tuple[str, str]] = []
        freeing = cache.making_room()
        while True:
            try:
                if self._trial and (winner := await self._trial.advance(inputs, keep)):
                    self.replay, self.report = winner
                running = self.replay.run(inputs, keep, donated)
                return await (self._trial.watch(running) if self._trial else running)
            except (OutOfMemory, MemoryError):
                if next(freeing, False):
                    continue
                raise
            except DeviceLost as error:
                failures.append((error.backend, str(error)))
                if error.reset_a_gpu:
                    self._settings.barred[error.backend] = str(error)
            await self._compile(failures)
            warnings.warn(f"the model was compiled again: {self.report}", RuntimeWarning, stacklevel=2)

    async def _compile(self, failures: Sequence[tuple[str, str]] = ()) -> None:
        """`failures` are those of the present run, each a backend and a message. A backend may fail only once."""
        started = time.perf_counter()
        counts = Counter(backend for backend, _ in failures)
        settings = self._settings.barring({name: why for name, why in failures if counts[name] > 1})
        with limits.within_memory("compile the model"):
            graph = passes.simplify(self._graph)
            self.replay, report = await devices.load(graph, settings, self.usage)
        losses, ms = tuple(why for _, why in failures), (time.perf_counter() - started) * 1000
        self.report = replace(report, losses=losses, compile_ms=ms)
        self._trial = None if failures else Trial.of(graph, settings, self.usage, report)
