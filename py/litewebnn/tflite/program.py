"""Runs a signature: its stages, traced for the shapes that come, and the control flow between them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple, Self

from litewebnn.errors import LiteRtError, UnsupportedError
from litewebnn.graph import Array, Dims, Graph, Operand, TensorType
from litewebnn.graph.ir import evaluate
from litewebnn.io.resident import LEAST_RESIDENT, Resident, Value, read
from litewebnn.io.tensors import TensorInfo
from litewebnn.runtime.program import Compile, Program, Run, State, Variables, Whole
from litewebnn.tflite import support
from litewebnn.tflite.converters.randomness import streams
from litewebnn.tflite.file import File, Key, Signature, Subgraph, Tensor, is_state
from litewebnn.tflite.importer import Stage, starts_state, trace, with_ends_of
from litewebnn.tflite.metadata import Notes
from litewebnn.tflite.reader import unique_names
from litewebnn.tflite.stages import Stages, types_of
from litewebnn.tflite.storage import initial_value, storage_type


def initial_state(file: File) -> dict[Key, Array]:
    """The variables before any run: zeros, and whatever the operators that run only once assign."""
    operators = support.runnable(file)
    state: dict[Key, Array] = {
        t: initial_value(t) for operator in operators for t in operator.inputs if t and t.is_variable
    }
    state.update(streams(operators).items())
    starts = trace(Subgraph([], [], [*filter(starts_state, operators)]), {})
    state.update(zip(starts.writes, evaluate(starts.graph.outputs)))
    for subgraph in dict.fromkeys(
        called for op in operators if op.kind == "CALL_ONCE" for called in op.calls
    ):
        stage = trace(subgraph, {}, known={key: Operand.of(array) for key, array in state.items()})
        if stage.stop < len(subgraph.operators) or stage.graph.work:
            raise UnsupportedError("control flow inside CALL_ONCE is not supported")
        state.update(
            (key, array) for key, array in zip(stage.writes, evaluate(stage.graph.outputs)) if is_state(key)
        )
    return state


class _Straight(NamedTuple):
    """The way of most runs: through one stage, at the stored shapes. For a small model, the general way takes longer.

    Each output and each variable that it writes has its place among the stage's results.
    """

    shapes: list[Dims]
    initial: Variables
    outputs: list[int]
    variables: list[tuple[Key, int]]

    @classmethod
    def of(
        cls, stage: Stage, subgraph: Subgraph, types: Mapping[Key, TensorType], initial: Mapping[Key, Array]
    ) -> Self | None:
        places = {key: place for place, key in enumerate(stage.writes)}
        ends = [*subgraph.inputs, *subgraph.outputs]
        variables = [(key, place) for key, place in places.items() if is_state(key)]
        is_plain = (
            stage.stop == len(subgraph.operators)
            and len({*ends}) == len(ends)
            and not any(is_state(tensor) or storage_type(tensor) != tensor.dtype for tensor in ends)
            and all(tensor in places for tensor in subgraph.outputs)
            and all(
                stage.live[key] == types.get(key) and types[key].nbytes < LEAST_RESIDENT
                for key, _ in variables
            )
        )
        shapes = [type.shape for type in types.values()]
        return (
            cls(shapes, {**initial}, [places[tensor] for tensor in subgraph.outputs], variables)
            if is_plain
            else None
        )

    def given(self, inputs: Sequence[Value], written: Variables) -> list[Value] | None:
        """What the stage reads, if that has the stored shapes. Another signature may have written other variables."""
        values = [*inputs, *(self.initial | written).values()]
        return values if [x.shape for x in values] == self.shapes else None

    def outputs_of(self, results: Sequence[Value], written: Variables) -> list[Value]:
        for key, place in self.variables:
            written[key] = results[place]
        return [results[place] for place in self.outputs]


def make_program(
    signature: Signature,
    initial: Mapping[Key, Array],
    notes: Notes,
    shapes: Mapping[Tensor, Dims] = {},
    traced: dict[int, Stage] | None = None,
) -> Program:
    """`shapes` are those of the inputs that aren't to have their stored ones.

    Signatures of one subgraph are traced once if they share `traced`, which gathers first stages by `subgraph_index`.
    """
    subgraph, traced = signature.subgraph, {} if traced is None else traced
    support.check(subgraph)
    types = {t: TensorType(shapes.get(t, t.shape), storage_type(t)) for t in subgraph.inputs} | types_of(
        initial
    )
    try:
        earlier = traced.get(signature.subgraph_index)
        first = traced[signature.subgraph_index] = (
            earlier and with_ends_of(subgraph, types, earlier)
        ) or trace(subgraph, types)
    except LiteRtError as error:
        if isinstance(error, UnsupportedError) or not any(-1 in t.shape_signature for t in subgraph.inputs):
            raise
        first = None  # the stored size of a dynamic dimension is often 1, which may be too small to work

    straight = first and _Straight.of(first, subgraph, types, initial)

    def info(name: str, tensor: Tensor, found: TensorType | None = None) -> TensorInfo:
        shape, dtype = found or (tensor.shape, storage_type(tensor))
        stated = tensor.shape_signature if shape == tensor.shape else shape
        dtype = tensor.dtype if dtype == storage_type(tensor) else dtype
        return TensorInfo(name, shape, dtype, stated, tensor.quantization, **notes.get(tensor, {}))

    async def start(compile: Compile, state: State) -> Run:
        stages = Stages(compile)
        prepared = await stages.prepare(subgraph, types, first) if first else None

        async def run(
            inputs: Sequence[Value], keep: Collection[int], donated: Collection[Resident]
        ) -> list[Value]:
            written = state.written
            given = straight.given(inputs, written) if straight and not keep else None
            if straight and given is not None and prepared and (stage := prepared()):
                return straight.outputs_of(await stage(given, (), donated), written)
            variables = {**initial, **written}  # a run that fails leaves the state as it was
            kept: dict[Key, bool] = dict.fromkeys(subgraph.outputs, False)
            kept.update((subgraph.outputs[place], True) for place in keep)
            donated = state.spare(written.values()).union(donated) if written else donated
            results = await stages.call(
                subgraph, await _carried(inputs, subgraph.inputs), variables, kept, donated
            )
            written.update(variables)
            return await _handed_over(results, subgraph.outputs, keep, taken=variables.values())

        return run

    def whole() -> Whole | None:
        stage = (
            first
            if not first or first.stop == len(subgraph.operators)
            else trace(subgraph, types, has_all_branches=True)
        )
        if not stage or stage.stop < len(subgraph.operators):
            return None
        written = {key: y for key, y in zip(stage.writes, stage.graph.outputs) if is_state(key)}
        if any(y.type != types.get(key) for key, y in written.items()):
            return None
        outputs = [*(("output", tensor) for tensor in subgraph.outputs), *written]
        return Whole(
            Graph(stage.graph.inputs, [*stage.results, *written.values()]), stage.reads, outputs, initial
        )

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
            inputs,
            outputs,
            Graph(first.graph.inputs, first.results),
            start,
            tensors=_named(first),
            trace_whole=whole,
        )
    graph, has_more = (first.graph, first.stop < len(subgraph.operators)) if first else (Graph([], []), True)
    return Program(inputs, outputs, graph, start, is_whole=False, has_more_graphs=has_more, trace_whole=whole)


def _named(stage: Stage) -> dict[str, Operand]:
    operands = {key: x for key, x in stage.operands.items() if isinstance(key, Tensor)}
    return dict(zip(unique_names([tensor.name for tensor in operands], "tensor"), operands.values()))


async def _carried(inputs: Sequence[Value], tensors: Sequence[Tensor]) -> list[Value]:
    """Inputs in the data types that the graph carries them in."""
    return [
        x if x.dtype == (dtype := storage_type(tensor)) else (await read([x]))[0].astype(dtype)
        for x, tensor in zip(inputs, tensors)
    ]


async def _handed_over(
    values: Sequence[Value], tensors: Sequence[Tensor], keep: Collection[int], taken: Iterable[Value]
) -> list[Value]:
    """Outputs in the model's own data types, and each in memory of its own, unless it is to stay on its device."""
    ids, results = {*map(id, taken)}, list[Value]()
    for place, (value, tensor) in enumerate(zip(values, tensors)):
        if isinstance(value, Resident) and place not in keep:
            (value,) = await read([value])
        if not isinstance(value, Resident):
            dtype = tensor.dtype if value.dtype == storage_type(tensor) else value.dtype
            value = value.astype(dtype, copy=id(value) in ids or not value.flags.writeable)
            ids.add(id(value))
        results.append(value)
    return results
