"""Tells whether two traces of a function gave the same graph, and where they differ."""

import math
from collections.abc import Container, Hashable
from typing import Any

from litewebnn.graph import Graph, Operand


class Form:
    """A graph but for the values of its `constants`. Equal forms can share a compile.

    `context` is whatever else has to be equal for that.
    """

    def __init__(self, graph: Graph, context: Hashable = None):
        self.constants: list[Operand] = []
        numbers = {x: i for i, x in enumerate(graph.inputs)}

        def number(x: Operand) -> int:
            if x not in numbers:
                numbers[x] = len(numbers)
                self.constants.append(x)
            return numbers[x]

        self._calls: list[tuple[Any, tuple[Any, ...]]] = []
        for node in graph.nodes:
            arguments = [(name, _by_value(x)) for name, x in node.mapped(number).items()]
            self._calls.append((node.op, tuple(arguments)))
            for y in node.outputs:
                numbers[y] = len(numbers)
        outputs = (*map(number, graph.outputs),)
        types = tuple(x.type for x in (*graph.inputs, *self.constants))
        self._key = (*self._calls,), outputs, types, context
        self._hash = hash(self._key)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Form) and self._key == other._key

    def changes(self, equal: "Form", but: Container[int] = ()) -> list[int]:
        """The places of the constants whose values aren't those of an `equal` form."""
        pairs = enumerate(zip(self.constants, equal.constants))
        return [
            i
            for i, (a, b) in pairs
            if i not in but and a.data is not b.data and a.evaluate().tobytes() != b.evaluate().tobytes()
        ]

    def difference(self, other: "Form") -> str:
        """The first thing in which two forms differ, in words."""
        for (op, arguments), (other_op, others) in zip(self._calls, other._calls):
            if op is not other_op:
                break
            for name, _ in set(arguments) ^ set(others):
                if name not in op.operands:
                    return f"the {name} of {op.name}"
        return "which operations it calls, or on what"


def _by_value(argument: Any) -> Hashable:
    """A key for a node's argument. A loop's body and a NaN are equal only to themselves, so they need another."""
    if isinstance(argument, Graph):
        body = Form(argument)
        return body, tuple(x.evaluate().tobytes() for x in body.constants)
    return "nan" if isinstance(argument, float) and math.isnan(argument) else argument
