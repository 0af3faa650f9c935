"""`Session`: a compiled model."""

from collections.abc import Awaitable, Collection, Coroutine, Mapping, Sequence
from typing import Any, Self

from numpy.typing import ArrayLike

from litewebnn import limits
from litewebnn.backends import timing
from litewebnn.errors import ArgumentError, BackendError, TensorLost
from litewebnn.graph import Graph
from litewebnn.io.buffer import Buffer
from litewebnn.io.inputs import Intake, collect_values
from litewebnn.io.resident import Resident, Value
from litewebnn.runtime import carry as carried
from litewebnn.runtime.compiled import Compiled
from litewebnn.runtime.profile import Profile
from litewebnn.runtime.program import Program, Run, State
from litewebnn.runtime.report import Report
from litewebnn.runtime.settings import Settings
from litewebnn.runtime.waiting import Closing

Input = ArrayLike | Buffer
_COPYING, _RUNNING = limits.within_memory("copy the inputs"), limits.within_memory("run the model")


class Session:
    """Runs a model, one run at a time, in the order that they start. `Model.compile` makes it."""

    def __init__(self, program: Program, settings: Settings, state: State, carry: Mapping[str, str]):
        targets = {*carry.values()}
        self.inputs = tuple(info for info in program.inputs if info.name not in targets)
        self.outputs = tuple(info for info in program.outputs if info.name not in carry)
        self.state = state
        """The model's variables and what it carries. Pass it to `compile` to share them with another session."""
        self._names = {info.name: place for place, info in enumerate(self.outputs)}
        self._intake = Intake(settings.backends[0].take_picture)
        self._run: Run | None = None
        self._reports: dict[int, Report] = {}

    @classmethod
    async def start(
        cls, program: Program, settings: Settings, state: State, carry: Mapping[str, str] = {}
    ) -> Self:
        carried.check(program, carry)
        session = cls(program, settings, state, carry)
        # The functions below mustn't hold the session, which would then hold itself.
        reports, intake = session._reports, session._intake

        def note(compiled: Compiled) -> None:
            """A run may move a graph to another device."""
            reports[id(compiled)] = compiled.report
            intake.array = compiled.take if program.is_whole else None

        async def compile(graph: Graph, repeats: bool = False, is_crowded: bool = False) -> tuple[Run, int]:
            compiled = await Compiled.of(graph, settings.crowded_if(is_crowded), repeats)
            note(compiled)

            async def run(
                inputs: Sequence[Value], keep: Collection[int], donated: Collection[Resident]
            ) -> list[Value]:
                try:
                    return await compiled.run(inputs, keep, donated)
                finally:
                    note(compiled)

            return run, compiled.size

        run = await program.start(compile, state)
        session._run = carried.carrying(program, carry, run, state) if carry else run
        return session

    @property
    def report(self) -> Report:
        """Where the nodes of the latest run were placed, and why. Before any run, those at the stored shapes."""
        return Report.total(self._reports.values())

    def run(
        self, *inputs: Input | Mapping[str, Input], keep: Collection[str] = ()
    ) -> Coroutine[Any, Any, dict[str, Any]]:
        """Run on arrays or buffers in the order of `inputs`, or on one mapping of them by name. Await the result.

        The inputs are copied at once. The outputs, by name and in order, belong to the caller. They are arrays,
        but for those named in `keep`, which stay on their device as a `Buffer`.
        """
        return self._in_turn(*self._accept(inputs), self._places(keep) if keep else ())

    def _accept(self, inputs: Sequence[Any]) -> tuple[Run, list[Value]]:
        if self._run is None:
            raise BackendError("the session is closed")
        with _COPYING:
            return self._run, collect_values(self.inputs, inputs, self._intake)

    def _places(self, keep: Collection[str]) -> set[int]:
        names = self._names
        if (
            not isinstance(keep, Collection)
            or isinstance(keep, str)
            or not all(isinstance(name, str) and name in names for name in keep)
        ):
            raise ArgumentError(f"keep must be a list of some of the outputs {[*names]}, not {keep!r:.60}")
        return {names[name] for name in keep}

    async def _in_turn(self, run: Run, values: list[Value], keep: Collection[int] = ()) -> dict[str, Any]:
        async with self.state.turn:
            self._reports.clear()
            try:
                with _RUNNING:
                    results: list[Any] = await run(values, keep, ())
            except TensorLost as error:
                raise BackendError(
                    f"{error}. Make that buffer again, or reset() if it was the state"
                ) from None
        for place in keep:
            results[place] = Buffer(results[place], self.outputs[place].dtype)
        return dict(zip(self._names, results, strict=True))

    async def profile(self, *inputs: Input | Mapping[str, Input], runs: int = 10) -> Profile:
        """Time each node, WebGPU dispatch or WebNN segment, over `runs` runs. The state is left as it was."""
        if runs < 1:
            raise ArgumentError(f"runs must be 1 or more, not {runs}")
        (run, values), times = self._accept(inputs), timing.Times()

        async def rehearse(
            values: Sequence[Value], keep: Collection[int], donated: Collection[Resident]
        ) -> list[Value]:
            with self.state.preserved():
                return await run(values, keep, donated)

        await self._in_turn(rehearse, values)
        with timing.recording(times):
            for _ in range(runs):
                await self._in_turn(rehearse, values)
        return Profile.of(times, runs)

    def reset(self) -> None:
        """Put the model's variables, its recurrent state and what it carries back as they were before any run."""
        self.state.written, self.state.carried = {}, {}

    def close(self) -> Awaitable[None]:
        """Refuse new runs, and free the backends once the accepted ones have ended. Await it to wait for those."""
        self._run = None  # each accepted run holds its own reference, and the last to go frees the device
        self._intake = Intake(self._intake.picture)  # the old one holds what was compiled
        return Closing(self.state.turn)

    def __repr__(self) -> str:
        return f"<Session of {self.report.nodes}{'' if self._run else ', closed'}>"

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
