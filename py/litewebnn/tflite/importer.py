"""Turns a subgraph's operators into graphs, for inputs of given shapes. Shapes are inferred, never read.

Most subgraphs make one graph, loops included. A graph ends early at an IF, at a loop whose shapes change, and
where a shape depends on a value that only a run can give; the next one is traced when that is known.
"""

import struct
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from litewebnn import limits
from litewebnn.errors import Error, LiteRtError, located
from litewebnn.graph import Array, Graph, Operand, TensorType, labelled
from litewebnn.graph.ir import as_list, nodes_made
from litewebnn.tflite import lists, loops, storage
from litewebnn.tflite.converters import Call, converter_of
from litewebnn.tflite.file import Key, Operator, Subgraph, Tensor, is_state


def starts_state(operator: Operator) -> bool:
    """Whether it makes a variable tensor of constants, and is one that LiteRT then runs once, so the state lasts."""
    return (
        operator.kind in ("DEQUANTIZE", "DENSIFY", "CONCATENATION", "MUL", "RESHAPE", "TILE")
        and all(t and t.data is not None for t in operator.inputs)
        and any(t.is_variable for t in operator.outputs)
    )


def _has_control_flow(operator: Operator) -> bool:
    kinds = {operator.kind, *[inner.kind for called in operator.calls for inner in called.reachable()]}
    return operator.kind != "CALL_ONCE" and not kinds.isdisjoint(("IF", "WHILE"))


@dataclass(frozen=True, eq=False)
class Stage:
    """A graph from the arrays of `reads` to those of `writes`, which stops before operator `stop`.

    If it `asks`, it has one more output: a value that this operator needs. `live` are the tensors
    that the rest of the subgraph reads, and those of them that are `known` have no array.
    """

    graph: Graph
    reads: Sequence[Key]
    writes: Sequence[Key]
    stop: int
    asks: bool
    live: Mapping[Key, TensorType]
    known: Mapping[Key, Operand]
    results: Sequence[Operand]
    """What the control flow at `stop` takes, or else the subgraph's outputs."""
    operands: Mapping[Key, Operand]
    """Those of all the tensors so far."""


class _Question(Exception):
    """Raised through a converter that needs the run-time value of an operand."""

    def __init__(self, operand: Operand):
        self.operand = operand


def trace(
    subgraph: Subgraph,
    types: Mapping[Key, TensorType],
    known: Mapping[Key, Operand] = {},
    start: int = 0,
    answers: Iterable[Array] = (),
    has_all_branches: bool = False,
) -> Stage:
    """The stage from operator `start` on, which has had these `answers` to its questions so far.

    It ends at an IF, so that only the branch that a run takes is compiled, unless it `has_all_branches`.
    """
    inputs = {key: Operand(*type) for key, type in types.items()}
    operands = {**known, **inputs}
    stop, asked, given, before = start, [], iter(answers), nodes_made()
    variables = _variables_in(operands)
    for operator in subgraph.operators[start:]:
        if _has_control_flow(operator):
            try:
                changes = _Converting(operands, variables, iter(()), before, has_all_branches).changes(
                    operator, stop
                )
            except (
                _Question,
                LiteRtError,
            ):  # Python runs it turn by turn, and meets an error only if a run does
                break
        else:
            try:
                changes = _Converting(operands, variables, given, before).changes(operator, stop)
            except _Question as question:
                asked.append(question.operand)
                break
        operands |= changes
        variables.update(_variables_in(changes))
        stop += 1
    return _stage(subgraph, inputs, operands, stop, asked)


def with_ends_of(subgraph: Subgraph, types: Mapping[Key, TensorType], stage: Stage) -> Stage | None:
    """What `trace` would give, made of the first `stage` of the same operators, unless that has other inputs.

    A file's main subgraph is mostly one of its signatures too, with the inputs and outputs in another order.
    """
    inputs = dict(zip(stage.reads, stage.graph.inputs))
    if types != {key: x.type for key, x in inputs.items()}:
        return None
    asked = stage.graph.outputs[len(stage.writes) :]
    inputs = {key: inputs[key] for key in types}
    return _stage(subgraph, inputs, {**inputs, **stage.operands}, stage.stop, asked)


def _stage(
    subgraph: Subgraph,
    inputs: Mapping[Key, Operand],
    operands: dict[Key, Operand],
    stop: int,
    asked: Sequence[Operand],
) -> Stage:
    """The stage that ends where the operators before `stop` have been converted."""
    rest = subgraph.operators[stop:]
    wanted = [] if asked else [*filter(None, rest[0].inputs if rest else subgraph.outputs)]
    operands |= {tensor: _find(tensor, operands) for tensor in wanted}
    needed = {*subgraph.outputs, *(tensor for operator in rest for tensor in operator.inputs)}
    live = {key: x for key, x in operands.items() if key in needed or is_state(key)}
    known = {key: x for key, x in live.items() if x.is_constant and not is_state(key)}
    writes = [
        key for key, x in live.items() if x is not inputs.get(key) and (key not in known or key in wanted)
    ]
    graph = Graph(inputs.values(), [*(live[key] for key in writes), *asked])
    live_types, results = {key: x.type for key, x in live.items()}, [live[tensor] for tensor in wanted]
    return Stage(graph, list(inputs), writes, stop, bool(asked), live_types, known, results, operands)


def _variables_in(operands: Mapping[Key, Operand]) -> dict[Key, Operand]:
    return {key: x for key, x in operands.items() if is_state(key)}


def _find(tensor: Tensor, operands: Mapping[Key, Operand]) -> Operand:
    return operands[tensor] if tensor in operands else storage.initial_operand(tensor)


def _settled(operand: Operand) -> Operand:
    """An empty operand is a constant: there is nothing in it to compute."""
    return operand if operand.size else Operand.of(np.empty(*operand.type))


class _Converting:
    """One operator's conversion, which changes nothing until it has gone through."""

    def __init__(
        self,
        operands: Mapping[Key, Operand],
        variables: Mapping[Key, Operand],
        answers: Iterator[Array],
        nodes_before: int,
        repeats: bool = False,
    ):
        """`variables` are those of the `operands` that are state, so that a loop needn't search all for them."""
        self._variables = variables
        self._changes: dict[Key, Operand] = {}
        self._earlier = operands
        self._operands = ChainMap(self._changes, operands)  # type: ignore[arg-type]
        self._answers, self._nodes_before, self._repeats = answers, nodes_before, repeats
        self._answered: dict[Operand, Array] = {}

    def changes(self, operator: Operator, index: int) -> dict[Key, Operand]:
        self._convert(operator, index)
        for tensor in filter(None, operator.inputs if self._answered else ()):  # an answer stays known
            if self._operands.get(tensor) in self._answered and not is_state(tensor):
                self._changes[tensor] = Operand.of(self._answered[self._operands[tensor]])
        return self._changes

    def _read(self, tensor: Tensor) -> Operand:
        """A tensor's operand. A constant keeps the one that it gets here, so all its readers share it."""
        operand = self._changes.get(tensor) or _find(tensor, self._earlier)
        if tensor.data is not None:
            self._changes[tensor] = operand
        return operand

    def _value(self, operand: Operand) -> Array:
        if operand.is_constant:
            return operand.evaluate()
        if operand not in self._answered:
            if (answer := next(self._answers, None)) is None:
                raise _Question(operand)
            self._answered[operand] = answer
        return self._answered[operand]

    def _convert(self, operator: Operator, index: int) -> None:
        if starts_state(operator) and operator.outputs[0] in self._operands:
            return
        name = operator.outputs[0].name if operator.outputs else ""
        with (
            located(f"{operator.kind} {name!r} (operator {index})", LiteRtError),
            labelled(operator.label),
        ):
            inputs = [_settled(self._read(t)) if t else None for t in operator.inputs]
            if operator.kind == "STABLEHLO_COMPOSITE":
                results = self._composite(operator, inputs)
            elif operator.kind in ("IF", "WHILE"):
                results = self._control(operator, [*filter(None, inputs)])
            elif operator.kind == lists.WRITE:
                results = [lists.written(operator, *filter(None, inputs))]
            else:
                results = self._call(operator, inputs)
            if not all(results):
                raise LiteRtError("an input that it needs is absent")
            if len(results) != len(operator.outputs):
                raise LiteRtError(
                    f"it gives {len(results)} outputs, but the file names {len(operator.outputs)}"
                )
        limits.check("the graph's nodes", nodes_made() - self._nodes_before, limits.NODES)
        self._changes.update(zip(operator.outputs, map(_settled, results)))

    def _composite(self, operator: Operator, inputs: Sequence[Operand | None]) -> list[Operand]:
        if [len(called.inputs) for called in operator.calls] != [len(inputs)]:
            raise LiteRtError(f"it has no decomposition that takes {len(inputs)} inputs")
        return self._inline(operator.calls[0], inputs)

    def _inline(self, subgraph: Subgraph, inputs: Sequence[Operand | None]) -> list[Operand]:
        if len(inputs) != len(subgraph.inputs):
            raise LiteRtError(f"a subgraph of {len(subgraph.inputs)} inputs is called with {len(inputs)}")
        self._changes.update({tensor: x for tensor, x in zip(subgraph.inputs, inputs) if x})
        for index, inner in lists.with_writes(subgraph) if self._repeats else enumerate(subgraph.operators):
            self._convert(inner, index)
        return [_find(tensor, self._operands) for tensor in subgraph.outputs]

    def _control(self, operator: Operator, inputs: Sequence[Operand]) -> list[Operand]:
        def inline(subgraph: Subgraph, given: Sequence[Operand], variables: loops.Variables) -> list[Operand]:
            inner = _Converting(variables, variables, iter(()), self._nodes_before, repeats=True)
            results = inner._inline(subgraph, given)
            variables.update(_variables_in(inner._changes))
            return results

        if len(operator.calls) != 2 or not inputs:
            raise LiteRtError("it lacks its inputs, or the options that name its subgraphs")
        if operator.kind == "IF" and not self._repeats:
            raise _Question(inputs[0])  # only the branch that a run takes need be compiled
        variables = {**self._variables, **_variables_in(self._changes)}
        as_graph = loops.repeat if operator.kind == "WHILE" else loops.choose
        results = as_graph(operator.calls, inputs, variables, inline)
        self._changes.update(variables)
        return results

    def _call(self, operator: Operator, inputs: list[Operand | None]) -> list[Operand]:
        converter = converter_of(operator)
        assert converter
        call = Call(operator, self._value, self._operands)
        try:
            if converter.raw:
                return as_list(converter.convert(call, *inputs))
            reals = storage.real_inputs(operator, inputs)
            results = as_list(converter.convert(call, *reals))
            return [*map(storage.to_stored, results, operator.outputs), *results[len(operator.outputs) :]]
        except Error:
            raise
        except (
            ArithmeticError,
            AssertionError,
            AttributeError,
            LookupError,
            TypeError,
            ValueError,
            struct.error,
        ) as error:
            # A converter trusts what LiteRT's own kernel would check first, such as ranks and counts.
            given = ", ".join(str(x.type) if x else "none" for x in inputs)
            raise LiteRtError(f"its options don't fit its operands ({given}): {error}") from error
