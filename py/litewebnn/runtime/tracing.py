"""Traces a file's subgraph to stages, for arguments of given types. Shapes are inferred, never read."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from litewebnn import limits
from litewebnn.errors import Error, LiteRtError, located, on_error
from litewebnn.graph import Array, Graph, Operand, labelled
from litewebnn.graph.ir import LABEL, nodes_made
from litewebnn.runtime import loops
from litewebnn.runtime.program import Break, Key, Request, Stage
from litewebnn.runtime.subgraph import Control, Converters, SourceOperator, SourceTensor, Subgraph, reachable


class Entrance:
    """A subgraph as the function of a program. It keeps its first stage, which the programs of one subgraph share."""

    def __init__(self, subgraph: Subgraph, converters: Converters):
        self._function = Traced(subgraph, converters, subgraph.inputs)
        self.origin = self._function.origin
        self._first: tuple[Request, Stage] | None = None

    def trace(self, request: Request) -> Stage:
        if not self._first:
            self._function.converters.check(self._function.subgraph)
            self._first = request, self._function.trace(request)
        return self._first[1] if request == self._first[0] else self._function.trace(request)


@dataclass(frozen=True, eq=False)
class Traced:
    """A subgraph from its operator `start` on, as a function of the tensors `arguments`."""

    subgraph: Subgraph
    converters: Converters
    arguments: Sequence[SourceTensor]
    start: int = 0
    known: Mapping[SourceTensor, Operand] = field(default_factory=dict)
    """The constants that earlier stages made."""
    answers: Sequence[Array] = ()
    """The values that the first operator has asked for so far."""
    last_readers: Mapping[SourceTensor | None, int] | None = None
    """The number of each tensor's last reader. The first stage finds them for all the others."""

    @cached_property
    def origin(self) -> Hashable:
        return id(self.subgraph), self.start

    @limits.uncollected
    def trace(self, request: Request) -> Stage:
        arguments = [Operand(*type) for type in request.arguments]
        before = {key: Operand(*type) for key, type in request.variables.items()}
        answers = [*self.answers, *([] if request.answer is None else [request.answer])]
        scope = _Scope(self.converters, dict(before), nodes_made(), request.has_all_branches, iter(answers))
        scope.tensors.update(self.known)
        scope.write(self.arguments, arguments)
        with labelled(""):  # this restores the label that each conversion sets
            stop, asked = scope.advance(self.subgraph.operators, self.start)
        then = None
        if stop == len(self.subgraph.operators):
            results = [*map(scope.read, self.subgraph.outputs)]
        else:
            results, then = self._break(scope, stop, asked, answers if stop == self.start else [])
        written = {key: y for key, y in scope.variables.items() if y is not before.get(key)}
        graph = Graph([*arguments, *before.values()], [*results, *written.values()])
        return Stage(graph, [*before], [*written], then, scope.tensors)

    def _break(
        self, scope: "_Scope", stop: int, asked: Operand | None, answers: Sequence[Array]
    ) -> tuple[list[Operand], Break]:
        """The results of a stage that ends at the operator `stop`, and how the run goes on."""
        subgraph, converters, operator = self.subgraph, self.converters, self.subgraph.operators[stop]
        start = stop if asked else stop + 1
        last = self.last_readers or _last_readers(subgraph)
        live = {tensor: x for tensor, x in scope.tensors.items() if last.get(tensor, -1) >= start}
        known = {tensor: x for tensor, x in live.items() if x.is_constant}
        passed = {tensor: x for tensor, x in live.items() if not x.is_constant}
        types = [live[tensor].type if tensor in live else None for tensor in subgraph.outputs]
        if asked:
            rest = Traced(subgraph, converters, [*passed], start, known, answers, last)
            return [*passed.values(), asked], Break("ask", (), len(passed), rest, types)
        rest = Traced(subgraph, converters, [*passed, *operator.outputs], start, known, (), last)
        calls = [Traced(called, converters, called.inputs) for called in operator.calls]
        taken = [scope.read(tensor) for tensor in operator.inputs if tensor]
        return [*passed.values(), *taken], Break(
            converters.control[operator.kind], calls, len(passed), rest, types
        )


def _last_readers(subgraph: Subgraph) -> dict[SourceTensor | None, int]:
    """The subgraph's outputs count as the inputs of one more operator."""
    read = *(operator.inputs for operator in subgraph.operators), subgraph.outputs
    return {tensor: index for index, tensors in enumerate(read) for tensor in tensors}


class _Question(Exception):
    """Raised through a converter that needs the run-time value of an operand."""

    def __init__(self, operand: Operand):
        self.operand = operand


class _Scope:
    """The operands of a subgraph's tensors and of the variables, as its operators are converted one by one."""

    def __init__(
        self,
        converters: Converters,
        variables: dict[Key, Operand],
        nodes_before: int,
        has_all_branches: bool,
        answers: Iterator[Array],
        repeats: bool = False,
    ):
        self.tensors: dict[SourceTensor, Operand] = {}
        self.variables = variables
        self._converters, self._nodes_before = converters, nodes_before
        self._has_all_branches, self._answers, self._repeats = has_all_branches, answers, repeats
        self._answered: dict[Operand, Array] = {}

    def advance(self, operators: Sequence[SourceOperator], start: int) -> tuple[int, Operand | None]:
        """Convert the operators that one graph can hold. Give the next one's number, and any operand it asks for."""
        for index in range(start, len(operators)):
            operator, before = operators[index], self.variables
            has_control_flow = bool(operator.calls) and self._has_control_flow(operator)
            self.variables = dict(before)
            try:
                self._convert(operator, index)
            except _Question as question:
                self.variables = before
                return index, None if has_control_flow else question.operand
            except LiteRtError:
                if not has_control_flow:
                    raise
                # Its subgraphs are traced as a run reaches them, so an error is met only if the run meets it.
                with _located(operator, index):
                    _check_calls(self._converters.control[operator.kind], operator)
                self.variables = before
                return index, None
            if self._answered:
                self._settle_answers(operator)
        return len(operators), None

    def read(self, tensor: SourceTensor) -> Operand:
        """A tensor's operand. All the readers of a constant share one."""
        operand = (tensor.is_variable and self.variables.get(tensor)) or self.tensors.get(tensor)
        if not operand:
            operand = self.tensors[tensor] = self._converters.stored(tensor)
        return operand

    def write(self, tensors: Iterable[SourceTensor], operands: Iterable[Operand | None]) -> None:
        for tensor, operand in zip(tensors, operands):
            if operand:
                (self.variables if tensor.is_variable else self.tensors)[tensor] = _settled(operand)

    def _has_control_flow(self, operator: SourceOperator) -> bool:
        control = self._converters.control
        inner = (each for called in operator.calls for each in reachable(called))
        return operator.kind in control and any(
            control.get(each.kind) in ("if", "while") for each in (operator, *inner)
        )

    def _value(self, operand: Operand) -> Array:
        if operand.is_constant:
            return operand.evaluate()
        if operand not in self._answered:
            if (answer := next(self._answers, None)) is None:
                raise _Question(operand)
            self._answered[operand] = answer
        return self._answered[operand]

    def _settle_answers(self, operator: SourceOperator) -> None:
        """An input whose value is known now is a constant for the operators that follow."""
        for tensor in filter(None, operator.inputs):
            if (answer := self._answered.get(self.read(tensor))) is not None and not tensor.is_variable:
                self.tensors[tensor] = Operand.of(answer)
        self._answered = {}

    def _convert(self, operator: SourceOperator, index: int) -> None:
        LABEL.set(operator.label)
        try:
            inputs = [_settled(self.read(tensor)) if tensor else None for tensor in operator.inputs]
            if control := self._converters.control.get(operator.kind):
                results = self._control(control, operator, inputs)
            else:
                results = self._converters.convert(operator, inputs, self._value, self.variables)
            if not all(results):
                raise LiteRtError("an input that it needs is absent")
            if len(results) != len(operator.outputs):
                raise LiteRtError(
                    f"it gives {len(results)} outputs, but the file names {len(operator.outputs)}"
                )
        except Error:
            with _located(operator, index):
                raise
        limits.check("the graph's nodes", nodes_made() - self._nodes_before, limits.NODES)
        self.write(operator.outputs, results)

    def _control(
        self, control: Control, operator: SourceOperator, inputs: Sequence[Operand | None]
    ) -> list[Operand]:
        _check_calls(control, operator)
        if control == "call":
            return self._inline(operator.calls[0], inputs)
        given = [*filter(None, inputs)]
        if control == "if" and given[0].is_constant and given[0].size == 1:
            return self._inline(operator.calls[0 if given[0].evaluate().any() else 1], given[1:])
        if control == "if" and not self._has_all_branches:
            raise _Question(given[0])
        as_nodes = loops.repeat if control == "while" else loops.choose
        return as_nodes(operator.calls, given, self.variables, self._inline_in_a_loop)

    def _inline(self, subgraph: Subgraph, inputs: Sequence[Operand | None]) -> list[Operand]:
        label = LABEL.get()
        self.write(subgraph.inputs, inputs)
        operators = self._converters.loop_body(subgraph) if self._repeats else enumerate(subgraph.operators)
        for index, operator in operators:
            self._convert(operator, index)
        LABEL.set(label)
        return [*map(self.read, subgraph.outputs)]

    def _inline_in_a_loop(
        self, subgraph: Subgraph, inputs: Sequence[Operand], variables: dict[Key, Operand]
    ) -> list[Operand]:
        inner = _Scope(self._converters, variables, self._nodes_before, True, iter(()), repeats=True)
        return inner._inline(subgraph, inputs)


def _located(operator: SourceOperator, index: int) -> on_error:
    name = operator.outputs[0].name if operator.outputs else ""
    return located(f"{operator.kind} {name!r} (operator {index})", LiteRtError)


def _check_calls(control: Control, operator: SourceOperator) -> None:
    """Check that an operator's subgraphs take and give as many tensors as it does."""
    inputs = len(operator.inputs) if control == "call" else len([*filter(None, operator.inputs)])
    outputs = len(operator.outputs)
    wanted = {
        "if": [(inputs - 1, outputs)] * 2,
        "while": [(inputs, 1), (outputs, inputs)] if inputs else [],
        "call": [(inputs, outputs)],
    }[control]
    found = [(len(called.inputs), len(called.outputs)) for called in operator.calls]
    if found != wanted or not wanted or (control == "while" and inputs != outputs):
        raise LiteRtError(
            f"its subgraphs, whose counts of inputs and outputs are {found}, don't fit its own {inputs} and {outputs}"
        )


def _settled(operand: Operand) -> Operand:
    """An empty operand is a constant: there is nothing in it to compute."""
    return operand if operand.size else Operand.of(np.empty(*operand.type))
