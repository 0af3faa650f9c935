"""Runs a signature: its stages, traced for the shapes that come, and the control flow between them."""

import asyncio
import time
from collections.abc import Hashable, Iterable, Mapping, Sequence

import numpy as np

from litewebnn.errors import LiteRtError, UnsupportedError
from litewebnn.graph import Array, Dims, Graph, Operand, TensorType
from litewebnn.graph.ir import evaluate
from litewebnn.io.tensors import TensorInfo
from litewebnn.runtime.program import Compile, Program, Run, State, Variables
from litewebnn.tflite import support
from litewebnn.tflite.carriers import carrier, initial_value
from litewebnn.tflite.converters.randomness import streams
from litewebnn.tflite.file import File, Operator, Signature, Subgraph, Tensor
from litewebnn.tflite.importer import Key, Stage, is_state, starts_state, trace
from litewebnn.tflite.metadata import Notes
from litewebnn.tflite.reader import unique_names

_SECONDS_BETWEEN_PAUSES = 0.02
"""A loop lets the event loop run so often, so that one which never ends can be cancelled."""
_STAGES_KEPT = 8
"""How many shapes or values a session keeps compiled, for each place in the model."""


def initial_state(file: File) -> Variables:
    """The variables before any run: zeros, and whatever the operators that run only once assign."""
    operators = support.runnable(file)
    state: Variables = {
        t: initial_value(t) for operator in operators for t in operator.inputs if t and t.is_variable
    }
    state |= streams(operators)
    starts = trace(Subgraph([], [], [*filter(starts_state, operators)]), {})
    state.update(zip(starts.writes, evaluate(starts.graph.outputs)))
    for subgraph in dict.fromkeys(
        called for op in operators if op.kind == "CALL_ONCE" for called in op.calls
    ):
        stage = trace(subgraph, {}, known={key: Operand.of(array) for key, array in state.items()})
        if stage.stop < len(subgraph.operators):
            raise UnsupportedError("control flow inside CALL_ONCE is not supported")
        state.update(
            (key, array) for key, array in zip(stage.writes, evaluate(stage.graph.outputs)) if is_state(key)
        )
    return state


def make_program(
    signature: Signature, initial: Variables, notes: Notes, shapes: Mapping[Tensor, Dims] = {}
) -> Program:
    """`shapes` are those of the inputs that aren't to have their stored ones."""
    subgraph = signature.subgraph
    support.check(subgraph)
    types = {t: TensorType(shapes.get(t, t.shape), carrier(t)) for t in subgraph.inputs} | _types(initial)
    try:
        first = trace(subgraph, types)
    except LiteRtError as error:
        if isinstance(error, UnsupportedError) or not any(-1 in t.shape_signature for t in subgraph.inputs):
            raise
        first = None  # the stored size of a dynamic dimension is often 1, which may be too small to work

    def info(name: str, tensor: Tensor, found: TensorType | None = None) -> TensorInfo:
        shape, dtype = found or (tensor.shape, carrier(tensor))
        stated = tensor.shape_signature if shape == tensor.shape else shape
        dtype = tensor.dtype if dtype == carrier(tensor) else dtype
        return TensorInfo(name, shape, dtype, stated, tensor.quantization, **notes.get(tensor, {}))

    async def start(compile: Compile, state: State) -> Run:
        interpreter = _Interpreter(compile)
        if first:
            await interpreter.keep(subgraph, 0, _key(None, types, ()), first)

        async def run(arrays: Sequence[Array]) -> list[Array]:
            written = state.written
            variables = initial | written  # a run that fails leaves the state as it was
            carried = [array.astype(carrier(t), copy=False) for array, t in zip(arrays, subgraph.inputs)]
            results = await interpreter.call(subgraph, carried, variables)
            written.update(variables)
            return _handed_over(results, subgraph.outputs, kept=variables.values())

        return run

    inferred = first.live if first else {}
    inputs = tuple(map(info, signature.inputs, subgraph.inputs, map(types.get, subgraph.inputs)))
    outputs = tuple(info(name, t, inferred.get(t)) for name, t in zip(signature.outputs, subgraph.outputs))
    if (
        first
        and first.stop == len(subgraph.operators)
        and len(first.reads) == len(inputs)
        and not any(map(is_state, first.writes))
    ):
        return Program(
            inputs, outputs, Graph(first.graph.inputs, first.results), start, tensors=_named(first)
        )
    return Program(inputs, outputs, first.graph if first else Graph([], []), start, is_whole=False)


def _named(stage: Stage) -> dict[str, Operand]:
    operands = {key: x for key, x in stage.operands.items() if isinstance(key, Tensor)}
    return dict(zip(unique_names([tensor.name for tensor in operands], "tensor"), operands.values()))


def _types(arrays: Mapping[Key, Array]) -> dict[Key, TensorType]:
    return {key: TensorType(array.shape, array.dtype) for key, array in arrays.items()}


def _key(before: Stage | None, types: Mapping[Key, TensorType], answers: Iterable[Array]) -> Hashable:
    return before, *types.items(), *((array.shape, array.tobytes()) for array in answers)


def _handed_over(arrays: Sequence[Array], tensors: Sequence[Tensor], kept: Iterable[Array]) -> list[Array]:
    """Outputs in the model's own data types, and each in memory of its own."""
    taken, results = {*map(id, kept)}, []
    for array, tensor in zip(arrays, tensors):
        dtype = tensor.dtype if array.dtype == carrier(tensor) else array.dtype
        results.append(array.astype(dtype, copy=id(array) in taken))
        taken.add(id(array))
    return results


class _Interpreter:
    """One session's compiled stages, and the Python that goes between them."""

    def __init__(self, compile: Compile):
        self._compile = compile
        self._kept: dict[tuple[Subgraph, int], dict[Hashable, tuple[Stage, Run]]] = {}

    async def keep(self, subgraph: Subgraph, start: int, key: Hashable, stage: Stage) -> None:
        kept = self._kept.setdefault((subgraph, start), {})
        kept[key] = stage, await self._compile(stage.graph)
        if len(kept) > _STAGES_KEPT:
            del kept[next(iter(kept))]

    async def call(self, subgraph: Subgraph, inputs: Sequence[Array], variables: Variables) -> list[Array]:
        if len(inputs) != len(subgraph.inputs):
            raise LiteRtError(f"a subgraph of {len(subgraph.inputs)} inputs is called with {len(inputs)}")
        arrays: dict[Key, Array] = dict(zip(subgraph.inputs, inputs))
        stage: Stage | None = None
        start, answers = 0, list[Array]()
        while True:
            known = stage.known if stage else {}
            given = {key: array for key, array in arrays.items() if key not in known} | variables
            stage, run = await self._stage(subgraph, start, stage, _types(given), answers)
            results = await run([given[key] for key in stage.reads])
            given.update(zip(stage.writes, results))
            variables.update((key, array) for key, array in given.items() if is_state(key))
            arrays = {key: array for key, array in given.items() if key in stage.live and not is_state(key)}
            if stage.asks:
                answers = [*(answers if stage.stop == start else ()), results[-1]]
                start = stage.stop
            elif stage.stop < len(subgraph.operators):
                operator = subgraph.operators[stage.stop]
                results = await self._control(operator, [given[t] for t in operator.inputs if t], variables)
                if len(results) != len(operator.outputs):
                    raise LiteRtError(
                        f"{operator.kind} gives {len(results)} outputs, not {len(operator.outputs)}"
                    )
                arrays.update(zip(operator.outputs, results))
                start, answers = stage.stop + 1, []
            else:
                return [given[tensor] for tensor in subgraph.outputs]

    async def _stage(
        self,
        subgraph: Subgraph,
        start: int,
        before: Stage | None,
        types: Mapping[Key, TensorType],
        answers: Sequence[Array],
    ) -> tuple[Stage, Run]:
        key, kept = _key(before, types, answers), self._kept.setdefault((subgraph, start), {})
        if key not in kept:
            await self.keep(
                subgraph, start, key, trace(subgraph, types, before.known if before else {}, start, answers)
            )
        kept[key] = kept.pop(key)  # the one that was used longest ago goes first
        return kept[key]

    async def _control(self, operator: Operator, inputs: list[Array], variables: Variables) -> list[Array]:
        if len(operator.calls) != (1 if operator.kind == "STABLEHLO_COMPOSITE" else 2):
            raise LiteRtError(f"{operator.kind} lacks the options that name its subgraphs")
        if operator.kind == "WHILE":
            condition, body = operator.calls
            pause_at = time.monotonic() + _SECONDS_BETWEEN_PAUSES
            while _truth(await self.call(condition, inputs, variables)):
                if time.monotonic() > pause_at:
                    await asyncio.sleep(0)
                    pause_at = time.monotonic() + _SECONDS_BETWEEN_PAUSES
                inputs = await self.call(body, inputs, variables)
            return inputs
        if operator.kind == "IF":
            return await self.call(operator.calls[0 if _truth(inputs) else 1], inputs[1:], variables)
        return await self.call(operator.calls[0], inputs, variables)


def _truth(arrays: Sequence[Array]) -> bool:
    if not arrays or arrays[0].size != 1:
        raise LiteRtError("the condition of an IF or a WHILE must be one bool")
    return bool(np.any(arrays[0]))
