"""Runs a program: its stages, compiled for the types that come, and the control flow between them."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence
from functools import cached_property
from operator import attrgetter

import numpy as np

from litewebnn.backends.protocol import Callee
from litewebnn.cache import Cache
from litewebnn.errors import LiteRtError
from litewebnn.graph import Array, TensorType
from litewebnn.io.inputs import Intake
from litewebnn.io.resident import Resident, Value, read
from litewebnn.runtime.carry import Carried
from litewebnn.runtime.compiled import Compiled
from litewebnn.runtime.costs import THRESHOLDS
from litewebnn.runtime.program import Break, Function, Key, Program, Request, Stage, Variables, types_of
from litewebnn.runtime.report import Report
from litewebnn.runtime.schedule import Usage
from litewebnn.runtime.settings import Settings
from litewebnn.runtime.waiting import Pauses

_TYPE = attrgetter("shape", "dtype")


def usage_of(stage: Stage, is_outermost: bool = True, repeats: bool = False, least_carried: int = 0) -> Usage:
    """Which of a stage's outputs stay on their device, and which of its inputs it may overwrite.

    A large value stays, unless it is the caller's. Carried tensors stay if they have `least_carried` bytes in all. Only
    the stage that ends a run overwrites the variables that it writes, so a run that fails leaves them as they were.
    """
    graph, written, least = stage.graph, stage.written, THRESHOLDS.resident_bytes
    ends_the_run = is_outermost and not stage.then
    carried_stay = sum(y.nbytes for key, y in written.items() if isinstance(key, Carried)) >= least_carried
    replaced = {
        key for key, y in written.items() if (carried_stay if isinstance(key, Carried) else y.nbytes >= least)
    }
    kept = [place for place, y in enumerate(stage.results) if y.nbytes >= least and not ends_the_run]
    kept += [place for place, key in enumerate(written, len(stage.results)) if key in replaced]
    reads = enumerate(stage.reads, len(graph.inputs) - len(stage.reads))
    donated = [place for place, key in reads if key in replaced and ends_the_run]
    return Usage(kept, donated, repeats, is_inner=not ends_the_run)


class Runner:
    """One session's compiled stages. `reports` gets the report of each that it compiles or runs."""

    def __init__(self, program: Program, settings: Settings, reports: dict[int, Report]):
        self._program, self._settings, self._reports = program, settings, reports
        self._caches: dict[Hashable, Cache[Hashable, tuple[Stage, Compiled]]] = defaultdict(Cache)
        self.intake = Intake(settings.backends[0].take_picture)
        """The ways to copy an input straight to where the latest run read it."""

    async def prepare(self) -> None:
        """Compile the first stage, at the stored shapes."""
        if stage := self._program.first:
            self._note(await self._compile(self._program.function, self._first_key, stage, usage_of(stage)))

    def as_callee(self) -> Callee | None:
        program = self._program
        found = self._caches[program.function.origin].get(self._first_key) if program.is_whole else None
        return found[1].as_callee() if found else None

    @cached_property
    def _first_key(self) -> Hashable:
        return _key(None, self._program.stored.arguments, self._program.variables, None)

    async def run(self, inputs: Sequence[Value], written: Variables, keep: Collection[int]) -> list[Value]:
        """The outputs. If the run succeeds, the variables that it wrote go in `written`."""
        initial = self._program.variables
        variables = {**initial, **written}
        if len(variables) > len(initial):  # what only other sessions carry must not cause a compile
            variables = {key: x for key, x in variables.items() if key in initial or type(key) is not Carried}
        outputs = await self._call(self._program.function, inputs, variables, keep)
        for key, x in variables.items():
            if x is not initial.get(key):
                written[key] = x
        return outputs

    async def _call(
        self,
        function: Function,
        arguments: Sequence[Value],
        variables: Variables,
        keep: Collection[int] | None = None,
        repeats: bool = False,
    ) -> list[Value]:
        """Only the outermost call has a `keep`."""
        stage: Stage | None = None
        answer: Array | None = None
        while True:
            key = _key(stage, arguments, variables, answer)
            if found := self._caches[function.origin].get(key):
                stage, compiled = found
            else:
                types = [TensorType(x.shape, x.dtype) for x in arguments]
                stage = function.trace(Request(types, types_of(variables), answer))
                compiled = await self._compile(
                    function, key, stage, usage_of(stage, keep is not None, repeats)
                )
            inputs = [*arguments, *map(variables.__getitem__, stage.reads)]
            if donated := compiled.usage.donated:
                donated = _sole(donated, inputs, [*arguments, *variables.values()])
            try:
                results = await compiled.run(inputs, keep if keep and not stage.then else (), donated)
            finally:
                self._note(compiled)
            if count := len(stage.writes):
                variables.update(zip(stage.writes, results[-count:]))
                del results[-count:]
            if not (then := stage.then):
                return results
            function, arguments, taken = then.rest, results[: then.passed], results[then.passed :]
            if then.kind == "ask":
                (answer,) = await read(taken)
            else:
                arguments, answer = [*arguments, *await self._control(then, taken, variables, repeats)], None

    async def _control(
        self, then: Break, inputs: list[Value], variables: Variables, repeats: bool
    ) -> list[Value]:
        if then.kind == "while":
            (condition, body), pauses = then.calls, Pauses()
            while await _truth(await self._call(condition, inputs, variables, repeats=True)):
                await pauses.pause()
                inputs = await self._call(body, inputs, variables, repeats=True)
            return inputs
        if then.kind == "if":
            side = then.calls[0 if await _truth(inputs) else 1]
            return await self._call(side, inputs[1:], variables, repeats=repeats)
        return await self._call(then.calls[0], inputs, variables, repeats=repeats)

    async def _compile(self, function: Function, key: Hashable, stage: Stage, usage: Usage) -> Compiled:
        cache = self._caches[function.origin]
        compiled = await Compiled.of(stage.graph, self._settings.crowded_if(cache.is_crowded), usage)
        cache.put(key, (stage, compiled), compiled.size)
        return compiled

    def _note(self, compiled: Compiled) -> None:
        """A run may have moved the graph to another device."""
        self._reports[id(compiled)], self.intake.array = compiled.report, compiled.replay.take


def _key(
    before: Stage | None,
    arguments: Sequence[Value | TensorType],
    variables: Mapping[Key, Value],
    answer: Array | None,
) -> Hashable:
    key = before, *variables, *map(_TYPE, arguments), *map(_TYPE, variables.values())
    if answer is None:
        return key
    return key, tuple(answer.flat) if answer.dtype == object else answer.tobytes()


def _sole(places: Collection[int], inputs: Sequence[Value], held: Sequence[Value]) -> set[int]:
    """Of these places, those whose input is a resident tensor that the run holds once, and nothing else at all."""
    spare = {place: x for place in places if isinstance(x := inputs[place], Resident) and not x.is_shared}
    counts = Counter(map(id, held)) if spare else {}
    return {place for place, x in spare.items() if counts[id(x)] == 1}


async def _truth(values: Sequence[Value]) -> bool:
    (flag,) = await read(values[:1])
    if flag.size != 1:
        raise LiteRtError("the condition of a branch or a loop must be one bool")
    return bool(np.any(flag))
