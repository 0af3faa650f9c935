"""`Session`: a compiled model."""

from collections.abc import Awaitable, Coroutine, Mapping, Sequence
from typing import Any, Self

from numpy.typing import ArrayLike

from litewebnn import limits
from litewebnn.backends import timing
from litewebnn.errors import ArgumentError, BackendError, DeviceLost
from litewebnn.graph import Array, Graph
from litewebnn.io.tensors import collect
from litewebnn.runtime.compiler import Settings, compile_graph
from litewebnn.runtime.profile import Profile
from litewebnn.runtime.program import Program, Run, State
from litewebnn.runtime.report import Report
from litewebnn.runtime.waiting import Closing


class _Compiled:
    """One graph of a session. Where WebNN fails in a run, as when its context is lost, it is compiled again."""

    def __init__(self, graph: Graph, settings: Settings, reports: dict[int, Report]):
        self._graph, self._settings, self._reports = graph, settings, reports

    async def build(self, losses: Sequence[str] = ()) -> None:
        self._schedule, self._report = await compile_graph(self._graph, self._settings, losses=losses)
        self._reports[id(self)] = self._report

    async def run(self, arrays: Sequence[Array]) -> list[Array]:
        losses: list[str] = []
        self._reports[id(self)] = self._report
        while True:
            try:
                return await self._schedule.run(arrays)
            except DeviceLost as error:
                losses.append(str(error))
            await self.build(losses)


class Session:
    """Runs a model, one run at a time, in the order that they start. `Model.compile` makes it."""

    def __init__(self, program: Program, run: Run, reports: dict[int, Report], state: State):
        self.inputs = program.inputs
        self.outputs = program.outputs
        self.state = state
        """The model's variables. Pass it to `compile` to share them with a session of another signature."""
        self._run: Run | None = run
        self._reports = reports

    @classmethod
    async def start(cls, program: Program, settings: Settings, state: State) -> Self:
        reports: dict[int, Report] = {}

        async def compile(graph: Graph) -> Run:
            compiled = _Compiled(graph, settings, reports)
            await compiled.build()
            return compiled.run

        return cls(program, await program.start(compile, state), reports, state)

    @property
    def report(self) -> Report:
        """Where the nodes of the latest run were placed, and why. Before any run, those at the stored shapes."""
        return Report.total(self._reports.values())

    def run(self, *inputs: ArrayLike | Mapping[str, ArrayLike]) -> Coroutine[Any, Any, dict[str, Array]]:
        """Run on arrays in the order of `inputs`, or on one mapping of them by name. Await the result.

        The inputs are copied at once. The outputs, by name and in order, belong to the caller.
        """
        return self._in_turn(*self._accept(inputs))

    def _accept(self, inputs: Sequence[Any]) -> tuple[Run, list[Array]]:
        if self._run is None:
            raise BackendError("the session is closed")
        with limits.within_memory("copy the inputs"):
            return self._run, collect(self.inputs, inputs)

    async def _in_turn(self, run: Run, arrays: list[Array]) -> dict[str, Array]:
        async with self.state.turn:
            self._reports.clear()
            with limits.within_memory("run the model"):
                results = await run(arrays)
        return {info.name: array for info, array in zip(self.outputs, results, strict=True)}

    async def profile(self, *inputs: ArrayLike | Mapping[str, ArrayLike], runs: int = 10) -> Profile:
        """Time each node on NumPy and each segment on WebNN, over `runs` runs. The state is left as it was."""
        if runs < 1:
            raise ArgumentError(f"runs must be 1 or more, not {runs}")
        (run, arrays), times = self._accept(inputs), timing.Times()

        async def rehearse(arrays: Sequence[Array]) -> list[Array]:
            written = self.state.written
            before = dict(written)
            results = await run(arrays)
            written.clear()
            written.update(before)
            return results

        await self._in_turn(rehearse, arrays)
        with timing.recording(times):
            for _ in range(runs):
                await self._in_turn(rehearse, arrays)
        return Profile.of(times, runs)

    def reset(self) -> None:
        """Put the model's variables and recurrent state back as they were before any run."""
        self.state.written = {}

    def close(self) -> Awaitable[None]:
        """Refuse new runs, and free the backends once the accepted ones have ended. Await it to wait for those."""
        self._run = None  # each accepted run holds its own reference, and the last to go frees the device
        return Closing(self.state.turn)

    def __repr__(self) -> str:
        return f"<Session of {self.report.nodes}{', closed' * (self._run is None)}>"

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
