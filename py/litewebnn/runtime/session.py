"""`Session`: a compiled model."""

from collections.abc import Awaitable, Collection, Coroutine, Mapping, Sequence
from contextlib import nullcontext
from typing import Any, Self

from numpy.typing import ArrayLike

from litewebnn import limits
from litewebnn.backends import timing
from litewebnn.backends.protocol import Callee
from litewebnn.errors import ArgumentError, BackendError, TensorLost
from litewebnn.io.buffer import Buffer
from litewebnn.io.inputs import collect_values
from litewebnn.io.resident import Value, read
from litewebnn.runtime.carry import carrying
from litewebnn.runtime.profile import Profile
from litewebnn.runtime.program import Program
from litewebnn.runtime.report import Report
from litewebnn.runtime.runner import Runner
from litewebnn.runtime.settings import Settings
from litewebnn.runtime.state import State
from litewebnn.runtime.waiting import Closing

Input = ArrayLike | Buffer
_COPYING, _RUNNING = limits.within_memory("copy the inputs"), limits.within_memory("run the model")
_AS_USUAL = nullcontext()


class Session:
    """Runs a model, one run at a time, in the order that they start. `Model.compile` makes it."""

    def __init__(self, program: Program, settings: Settings, state: State):
        self.inputs, self.outputs = program.inputs, program.outputs
        self.state = state
        """The model's variables and what it carries. Pass it to `compile` to share them with another session."""
        self._names = {info.name: place for place, info in enumerate(self.outputs)}
        self._input_types = [info.storage_type for info in self.inputs]
        self._restated = [(i, info) for i, info in enumerate(self.outputs) if info.dtype != info.storage_type]
        """The outputs that have another data type in the graph."""
        self._reports: dict[int, Report] = {}
        self._runner: Runner | None = Runner(program, settings, self._reports)

    @classmethod
    async def start(
        cls, program: Program, settings: Settings, state: State, carry: Mapping[str, str] = {}
    ) -> Self:
        session = cls(carrying(program, carry), settings, state)
        state.admit(info for info in program.inputs if info.name in carry.values())
        assert session._runner
        await session._runner.prepare()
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
        return self._run(*self._accept(inputs), self._places(keep) if keep else ())

    def _accept(self, inputs: Sequence[Any]) -> tuple[Runner, list[Value]]:
        if (runner := self._runner) is None:
            raise BackendError("the session is closed")
        with _COPYING:
            return runner, collect_values(self.inputs, inputs, runner.intake)

    def _places(self, keep: Collection[str]) -> set[int]:
        names = self._names
        if (
            not isinstance(keep, Collection)
            or isinstance(keep, str)
            or not all(isinstance(name, str) and name in names for name in keep)
        ):
            raise ArgumentError(f"keep must be a list of some of the outputs {[*names]}, not {keep!r:.60}")
        return {names[name] for name in keep}

    async def _run(
        self, runner: Runner, inputs: list[Value], keep: Collection[int] = (), is_rehearsal: bool = False
    ) -> dict[str, Any]:
        async with self.state.lock:
            self._reports.clear()
            try:
                with _RUNNING, self.state.preserved() if is_rehearsal else _AS_USUAL:
                    written = self.state.written
                    for place, dtype in enumerate(self._input_types):
                        if inputs[place].dtype != dtype:
                            inputs[place] = (await read([inputs[place]]))[0].astype(dtype)
                    outputs: list[Any] = await runner.run(inputs, written, keep)
            except TensorLost as error:
                raise BackendError(
                    f"{error}. Make that buffer again, or reset() if it was the state"
                ) from None
        for place, info in self._restated:
            if place not in keep and outputs[place].dtype == info.storage_type:
                outputs[place] = outputs[place].astype(info.dtype)
        for place in keep:
            outputs[place] = Buffer(outputs[place], self.outputs[place].dtype)
        return dict(zip(self._names, outputs, strict=True))

    async def profile(self, *inputs: Input | Mapping[str, Input], runs: int = 10) -> Profile:
        """Time each piece of work that the backends can tell apart, over `runs` runs. The state is left as it was."""
        if runs < 1:
            raise ArgumentError(f"runs must be 1 or more, not {runs}")
        (runner, values), times = self._accept(inputs), timing.Times()
        await self._run(runner, values, is_rehearsal=True)
        with timing.recording(times):
            for _ in range(runs):
                await self._run(runner, values, is_rehearsal=True)
        return Profile.of(times, runs)

    def as_callee(self) -> Callee | None:
        """The one plan that is a whole run at the stored shapes, for the kernels to call from a task's pipeline."""
        return self._runner.as_callee() if self._runner else None

    def reset(self) -> None:
        """Put the model's variables, its recurrent state and what it carries back as they were before any run."""
        self.state.written = {}

    def close(self) -> Awaitable[None]:
        """Refuse new runs, and free the backends once the accepted ones have ended. Await it to wait for those."""
        self._runner = None  # each accepted run holds its own reference, and the last to go frees the device
        return Closing(self.state.lock)

    def __repr__(self) -> str:
        return f"<Session of {self.report.nodes}{'' if self._runner else ', closed'}>"

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
