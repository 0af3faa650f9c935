"""What a converter is: a function from a `Call` and the operator's inputs to its outputs."""

from collections.abc import Callable
from typing import Any, TypeVar

from litewebnn.errors import ShapeError, UnsupportedError
from litewebnn.graph import Array, Operand
from litewebnn.tflite.reader import Operator

F = TypeVar("F", bound=Callable[..., Any])

CONVERTERS: dict[str, Callable[..., Any]] = {}


def converts(*kinds: str) -> Callable[[F], F]:
    """Register the converter of some operators. The importer applies any fused activation after it."""

    def register(convert: F) -> F:
        CONVERTERS.update(dict.fromkeys(kinds, convert))
        return convert

    return register


def directly(**rows: Callable[..., Operand]) -> None:
    """Register operators that have no options: each is a function of its inputs alone."""
    for kind, function in rows.items():
        converts(kind)(lambda op, *inputs, function=function: function(*inputs))


class Call:
    """An operator being converted."""

    def __init__(self, operator: Operator):
        self.kind = operator.kind
        self.options = operator.options
        self.custom_options = operator.custom_options
        self.outputs = operator.outputs

    def value(self, operand: Operand) -> Array:
        """The value of an operand that shapes depend on."""
        if not operand.is_constant:
            raise UnsupportedError("a shape that depends on a value at run time is not supported")
        return operand.evaluate()

    def ints(self, operand: Operand) -> list[int]:
        """`value`, as a flat list."""
        return [int(number) for number in self.value(operand).flat]


def axis_of(axis: int, rank: int) -> int:
    """An axis that may count from the end, counted from the start."""
    if not -rank <= axis < rank:
        raise ShapeError(f"axis {axis} is out of range for rank {rank}")
    return axis % rank
