"""Makes programs of a file's signatures. `runtime/tracing.py` walks the operators, and calls the converters here."""

from collections.abc import Callable, Iterable, Mapping

from litewebnn.errors import UnsupportedError
from litewebnn.graph import Array, Dims, Graph, Operand
from litewebnn.graph.ir import as_list, evaluate
from litewebnn.graph.rewrite import substituted
from litewebnn.io.tensors import TensorInfo
from litewebnn.runtime.program import Function, Program, Request, types_of
from litewebnn.runtime.rewiring import Rewired
from litewebnn.runtime.subgraph import Converters, converting
from litewebnn.runtime.tracing import Entrance, Traced
from litewebnn.tflite import lists, storage, support
from litewebnn.tflite.converters import Call, converter_of
from litewebnn.tflite.converters.randomness import streams
from litewebnn.tflite.details import stated_dtype
from litewebnn.tflite.file import File, Key, Signature, TfliteOperator, TfliteSubgraph, TfliteTensor
from litewebnn.tflite.metadata import Notes

_RUN_ONCE = frozenset(("DEQUANTIZE", "DENSIFY", "CONCATENATION", "MUL", "RESHAPE", "TILE"))


class _Converters(Converters):
    control = support.CONTROL_FLOW

    def check(self, subgraph: TfliteSubgraph) -> None:
        support.check(subgraph)

    def stored(self, tensor: TfliteTensor) -> Operand:
        return storage.initial_operand(tensor)

    def loop_body(self, subgraph: TfliteSubgraph) -> Iterable[tuple[int, TfliteOperator]]:
        return lists.with_writes(subgraph)

    def convert(
        self,
        operator: TfliteOperator,
        inputs: list[Operand | None],
        value: Callable[[Operand], Array],
        variables: dict[Key, Operand],
    ) -> list[Operand]:
        if variables and _starts_state(operator) and operator.outputs[0] in variables:
            return [variables[operator.outputs[0]]]
        if operator.kind == lists.WRITE:
            return [lists.written(operator, *filter(None, inputs))]
        converter, call = converter_of(operator), Call(operator, value, variables)
        assert converter
        with converting(inputs):
            if converter.raw:
                return as_list(converter.convert(call, *inputs))
            results = as_list(converter.convert(call, *storage.real_inputs(operator, inputs)))
            return [*map(storage.to_stored, results, operator.outputs), *results[len(operator.outputs) :]]


_CONVERTERS = _Converters()


def _starts_state(operator: TfliteOperator) -> bool:
    """Whether the operator makes a variable tensor of constants. LiteRT runs it only once, so the state lasts."""
    return (
        operator.kind in _RUN_ONCE
        and any(t.is_variable for t in operator.outputs)
        and all(t and t.data is not None for t in operator.inputs)
    )


def initial_state(file: File) -> dict[Key, Array]:
    """The variables before any run: zeros, and whatever the operators that run only once assign."""
    operators = support.runnable(file)
    state: dict[Key, Array] = {
        t: storage.initial_value(t) for operator in operators for t in operator.inputs if t and t.is_variable
    }
    state.update(streams(operators).items())
    state |= _assigned(TfliteSubgraph([], [], [*filter(_starts_state, operators)]), {})
    for subgraph in dict.fromkeys(
        called for op in operators if op.kind == "CALL_ONCE" for called in op.calls
    ):
        state |= _assigned(subgraph, state)
    return state


def _assigned(subgraph: TfliteSubgraph, state: Mapping[Key, Array]) -> dict[Key, Array]:
    """The variables that a subgraph with no inputs assigns."""
    stage = Traced(subgraph, _CONVERTERS, []).trace(Request([], types_of(state)))
    given = {x: Operand.of(state[key]) for key, x in zip(stage.reads, stage.graph.inputs)}
    values = substituted(Graph(stage.graph.inputs, stage.written.values()), given)
    if stage.then or not all(y.is_constant for y in values):
        raise UnsupportedError("control flow inside CALL_ONCE is not supported")
    return dict(zip(stage.writes, evaluate(values)))


def programs(file: File, notes: Notes) -> tuple[Program, dict[str, Program]]:
    """The main program and those of the signatures. Signatures of one subgraph share its trace."""
    initial = initial_state(file)
    functions = [Entrance(subgraph, _CONVERTERS) for subgraph in file.subgraphs]

    def program(signature: Signature) -> Program:
        own, whole = signature.subgraph, file.subgraphs[signature.subgraph_index]
        inputs, outputs = ({t: i for i, t in enumerate(ends)} for ends in (whole.inputs, whole.outputs))
        arguments = [inputs.get(t, -1) for t in own.inputs]
        if sorted(arguments) != [*range(len(whole.inputs))] or not outputs.keys() >= {*own.outputs}:
            return make_program(signature, initial, notes)
        function = Rewired(functions[signature.subgraph_index], arguments, [outputs[t] for t in own.outputs])
        return make_program(signature, initial, notes, function=function)

    return program(file.main), {name: program(signature) for name, signature in file.signatures.items()}


def make_program(
    signature: Signature,
    initial: Mapping[Key, Array],
    notes: Notes,
    shapes: Mapping[TfliteTensor, Dims] = {},
    function: Function | None = None,
) -> Program:
    """`shapes` are those of the inputs that aren't to have their stored ones."""

    def info(name: str, tensor: TfliteTensor, shape: Dims) -> TensorInfo:
        stated = tensor.shape_signature if shape == tensor.shape else shape
        return TensorInfo(
            name, shape, stated_dtype(tensor), stated, tensor.quantization, **notes.get(tensor, {})
        )

    subgraph = signature.subgraph
    inputs = (info(name, t, shapes.get(t, t.shape)) for name, t in zip(signature.inputs, subgraph.inputs))
    outputs = (info(name, t, t.shape) for name, t in zip(signature.outputs, subgraph.outputs))
    return Program(tuple(inputs), tuple(outputs), function or Entrance(subgraph, _CONVERTERS), initial)
