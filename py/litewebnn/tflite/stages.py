"""Runs a subgraph: its stages, traced for the shapes that come, and the control flow between them."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from litewebnn.cache import Cache
from litewebnn.errors import LiteRtError
from litewebnn.graph import Array, TensorType
from litewebnn.io.resident import LEAST_RESIDENT, Resident, Value, read
from litewebnn.runtime.program import Compile, Run, Variables
from litewebnn.runtime.waiting import Pauses
from litewebnn.tflite.file import Key, Operator, Subgraph, is_state
from litewebnn.tflite.importer import Stage, trace


class _Ready(NamedTuple):
    stage: Stage
    run: Run
    large: frozenset[Key]
    """What it writes that is worth leaving on its device."""


def types_of(values: Mapping[Key, Value]) -> dict[Key, TensorType]:
    return {key: TensorType(value.shape, value.dtype) for key, value in values.items()}


class Stages:
    """One session's compiled stages, and the Python that goes between them."""

    def __init__(self, compile: Compile):
        self._compile = compile
        self._caches: dict[tuple[Subgraph, int], Cache[Hashable, _Ready]] = {}

    async def prepare(
        self, subgraph: Subgraph, types: Mapping[Key, TensorType], first: Stage
    ) -> Callable[[], Run | None]:
        """Compile the first stage. The function gives its run, unless that has had to make room."""
        cache, key = self._cache(subgraph, 0), _key(None, types, ())
        await self._add(cache, key, first, repeats=False)
        return lambda: (ready := cache.get(key)) and ready.run

    async def call(
        self,
        subgraph: Subgraph,
        inputs: Sequence[Value],
        variables: Variables,
        kept: Mapping[Key, bool] = {},
        donated: Collection[Resident] = (),
        repeats: bool = False,
    ) -> list[Value]:
        """`kept` says of some tensors whether they stay on their device. The others do if they are large."""
        if len(inputs) != len(subgraph.inputs):
            raise LiteRtError(f"a subgraph of {len(subgraph.inputs)} inputs is called with {len(inputs)}")
        values: dict[Key, Value] = dict(zip(subgraph.inputs, inputs))
        stage: Stage | None = None
        start, answers = 0, list[Array]()
        while True:
            known = stage.known if stage else {}
            given = {key: value for key, value in values.items() if key not in known} | variables
            stage, run, large = await self._ready(subgraph, start, stage, types_of(given), answers, repeats)
            is_last = stage.stop == len(subgraph.operators)
            results = await run(
                [given[key] for key in stage.reads],
                {place for place, key in enumerate(stage.writes) if kept.get(key, key in large)},
                _unneeded(donated, stage, given) if donated and is_last else (),
            )
            given.update(zip(stage.writes, results))
            variables.update((key, value) for key, value in given.items() if is_state(key))
            if is_last:
                return [given[tensor] for tensor in subgraph.outputs]
            values = {key: value for key, value in given.items() if key in stage.live and not is_state(key)}
            if stage.asks:
                answers = [*(answers if stage.stop == start else ()), *await read(results[-1:])]
                start = stage.stop
            else:
                operator = subgraph.operators[stage.stop]
                results = await self._control(
                    operator, [given[t] for t in operator.inputs if t], variables, repeats
                )
                if len(results) != len(operator.outputs):
                    raise LiteRtError(
                        f"{operator.kind} gives {len(results)} outputs, not {len(operator.outputs)}"
                    )
                values.update(zip(operator.outputs, results))
                start, answers = stage.stop + 1, []

    def _cache(self, subgraph: Subgraph, start: int) -> Cache[Hashable, _Ready]:
        if (subgraph, start) not in self._caches:
            self._caches[subgraph, start] = Cache()
        return self._caches[subgraph, start]

    async def _ready(
        self,
        subgraph: Subgraph,
        start: int,
        before: Stage | None,
        types: Mapping[Key, TensorType],
        answers: Sequence[Array],
        repeats: bool,
    ) -> _Ready:
        cache, key = self._cache(subgraph, start), _key(before, types, answers)
        return cache.get(key) or await self._add(
            cache, key, trace(subgraph, types, before.known if before else {}, start, answers), repeats
        )

    async def _add(
        self, cache: Cache[Hashable, _Ready], key: Hashable, stage: Stage, repeats: bool
    ) -> _Ready:
        run, size = await self._compile(stage.graph, repeats, cache.is_crowded)
        large = frozenset(key for key in stage.writes if stage.live[key].nbytes >= LEAST_RESIDENT)
        return cache.put(key, _Ready(stage, run, large), size)

    async def _control(
        self, operator: Operator, inputs: list[Value], variables: Variables, repeats: bool
    ) -> list[Value]:
        if len(operator.calls) != (1 if operator.kind == "STABLEHLO_COMPOSITE" else 2):
            raise LiteRtError(f"{operator.kind} lacks the options that name its subgraphs")
        if operator.kind == "WHILE":
            (condition, body), pauses = operator.calls, Pauses()
            while await _truth(await self.call(condition, inputs, variables, repeats=True)):
                await pauses.pause()
                inputs = await self.call(body, inputs, variables, repeats=True)
            return inputs
        if operator.kind == "IF":
            return await self.call(
                operator.calls[0 if await _truth(inputs) else 1], inputs[1:], variables, repeats=repeats
            )
        return await self.call(operator.calls[0], inputs, variables, repeats=repeats)


def _key(before: Stage | None, types: Mapping[Key, TensorType], answers: Iterable[Array]) -> Hashable:
    return before, frozenset(types.items()), *((array.shape, array.tobytes()) for array in answers)


def _unneeded(donated: Collection[Resident], stage: Stage, given: Mapping[Key, Value]) -> set[Resident]:
    """Those of `donated` that don't outlast the stage as they are."""
    lasting = {id(given[key]) for key in stage.live.keys() - stage.writes if key in given}
    return {x for x in donated if id(x) not in lasting}


async def _truth(values: Sequence[Value]) -> bool:
    arrays = await read(values[:1])
    if not arrays or arrays[0].size != 1:
        raise LiteRtError("the condition of an IF or a WHILE must be one bool")
    return bool(np.any(arrays[0]))
