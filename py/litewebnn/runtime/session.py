"""`Session`: a compiled model."""

import asyncio
from collections.abc import Coroutine, Mapping, Sequence
from typing import Any, Self

from numpy.typing import ArrayLike

from litewebnn.backends import timing
from litewebnn.errors import ArgumentError, BackendError
from litewebnn.graph import Array, Graph
from litewebnn.runtime.compiler import Settings, compile_graph
from litewebnn.runtime.profile import Profile
from litewebnn.runtime.program import Program, Run, State
from litewebnn.runtime.report import Report
from litewebnn.runtime.tensors import collect


class Session:
    """Runs a model, one run at a time, in the order that they start. `Model.compile` makes it."""

    def __init__(self, program: Program, run: Run, reports: dict[int, Report], state: State):
        self.inputs = program.inputs
        self.outputs = program.outputs
        self.state = state
        """The model's variables. Pass it to `compile` to share them with a session of another signature."""
        self._run: Run | None = run
        self._reports = reports
        self._turn = asyncio.Lock()

    @classmethod
    async def start(cls, program: Program, settings: Settings, state: State) -> Self:
        reports: dict[int, Report] = {}

        async def compile(graph: Graph) -> Run:
            schedule, report = await compile_graph(graph, settings)
            reports[id(report)] = report

            def run(arrays: Sequence[Array]) -> Coroutine[Any, Any, list[Array]]:
                reports[id(report)] = report
                return schedule.run(arrays)

            return run

        return cls(program, await program.start(compile, state), reports, state)

    @property
    def report(self) -> Report:
        """Where the nodes of the latest run were placed, and why. Before any run, those at the stored shapes."""
        return Report.total(self._reports.values())

    def run(self, *inputs: ArrayLike | Mapping[str, ArrayLike]) -> Coroutine[Any, Any, dict[str, Array]]:
        """Run on arrays in the order of `inputs`, or on one mapping of them by name. Await the result.

        The inputs are copied at once. The outputs, by name and in order, belong to the caller.
        """
        if self._run is None:
            raise BackendError("the session is closed")
        return self._in_turn(self._run, collect(self.inputs, inputs))

    async def _in_turn(self, run: Run, arrays: list[Array]) -> dict[str, Array]:
        async with self._turn:
            self._reports.clear()
            return {info.name: array for info, array in zip(self.outputs, await run(arrays), strict=True)}

    async def profile(self, *inputs: ArrayLike | Mapping[str, ArrayLike], runs: int = 10) -> Profile:
        """Time each node on NumPy and each segment on WebNN, over `runs` runs. The state is left as it was."""
        if runs < 1:
            raise ArgumentError(f"runs must be 1 or more, not {runs}")
        state, times = dict(self.state), timing.Times()
        try:
            await self.run(*inputs)
            with timing.recording(times):
                for _ in range(runs):
                    await self.run(*inputs)
        finally:
            self.reset()
            self.state.update(state)
        return Profile.of(times, runs)

    def reset(self) -> None:
        """Put the model's variables and recurrent state back as they were before any run."""
        self.state.clear()

    def close(self) -> None:
        """Refuse new runs. The backends' memory is freed as soon as the accepted ones have ended."""
        self._run = None  # each accepted run holds its own reference, and the last to go frees the device

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()
        async with self._turn:
            pass
