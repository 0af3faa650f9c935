"""A graph that stays runnable: it is compiled again if its device fails, and makes room if memory runs out."""

import time
import warnings
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from typing import Self

from litewebnn import cache, limits, passes
from litewebnn.backends.protocol import Executable, Taker
from litewebnn.errors import DeviceLost, OutOfMemory
from litewebnn.graph import Array, Graph
from litewebnn.io.resident import Resident, Value, read
from litewebnn.runtime.compiler import place
from litewebnn.runtime.report import Ledger, Report
from litewebnn.runtime.settings import Settings
from litewebnn.runtime.trial import Trial


class Compiled:
    _executable: Executable
    _trial: Trial | None = None
    report: Report
    take: Callable[[Array], Resident] | None
    """What copies an input straight to where a run reads it, if anything does."""

    def __init__(self, graph: Graph, settings: Settings, repeats: bool):
        self._graph, self._settings, self._repeats = graph, settings, repeats

    @classmethod
    async def of(cls, graph: Graph, settings: Settings, repeats: bool = False) -> Self:
        """A graph that `repeats` runs in each turn of a loop."""
        compiled, room = cls(graph, settings, repeats), cache.making_room()
        while True:
            try:
                await compiled._compile()
                return compiled
            except OutOfMemory:
                if not next(room, False):
                    raise

    @property
    def size(self) -> int:
        return self._executable.size

    async def run(
        self, inputs: Sequence[Value], keep: Collection[int], donated: Collection[Resident]
    ) -> list[Value]:
        failures: list[tuple[str, str]] = []
        room = cache.making_room()
        if Resident in map(
            type, inputs
        ):  # a buffer may come from a model that carries its data type in another
            inputs = [
                x if x.dtype == port.dtype else (await read([x]))[0].astype(port.dtype)
                for x, port in zip(inputs, self._graph.inputs)
            ]
        while True:
            try:
                if self._trial and (winner := await self._trial.advance(inputs, keep)):
                    self._adopt(*winner)
                running = self._executable.run(inputs, keep, donated)
                return await (self._trial.watch(running) if self._trial else running)
            except (OutOfMemory, MemoryError):
                if next(room, False):
                    continue
                raise
            except DeviceLost as error:
                failures.append((error.backend, str(error)))
                if error.reset_a_gpu:
                    self._settings.barred[error.backend] = str(error)
            await self._compile(failures)
            warnings.warn(f"the model was compiled again: {self.report}", RuntimeWarning, stacklevel=2)

    def _adopt(self, executable: Executable, report: Report) -> None:
        self._executable, self.report = executable, report
        self.take = executable.take if isinstance(executable, Taker) else None

    async def _compile(self, failures: Sequence[tuple[str, str]] = ()) -> None:
        """`failures` are those of the present run, each a backend and a message. A backend may fail only once."""
        started, ledger = time.perf_counter(), Ledger()
        counts = Counter(backend for backend, _ in failures)
        settings = self._settings.barring({name: why for name, why in failures if counts[name] > 1})
        with limits.within_memory("compile the model"):
            graph = passes.simplify(self._graph)
            executable = await place(graph, settings, ledger, self._repeats)
        losses, ms = [why for _, why in failures], (time.perf_counter() - started) * 1000
        self._adopt(executable, ledger.report(graph, ms, losses, executable.size))
        self._trial = None if failures or self._repeats else Trial.of(graph, settings, self.report)
