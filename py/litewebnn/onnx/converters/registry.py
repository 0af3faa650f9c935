"""What a converter is: a function of a `Call` and the operator's inputs, with its attributes as keyword parameters.

A file with an attribute that the converter doesn't name is refused, so a later opset can't change a meaning unseen.
"""

from collections.abc import Callable, MutableMapping, Sequence
from typing import Any, NamedTuple, TypeVar

from litewebnn import limits, ops
from litewebnn.errors import UnsupportedError
from litewebnn.graph import Array, Operand
from litewebnn.graph.shapes import axis_of
from litewebnn.onnx.file import OnnxOperator

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")
Maybe = Operand | None
Ints = Sequence[int]


class Converter(NamedTuple):
    convert: Callable[..., Any]
    attributes: frozenset[str]


CONVERTERS: dict[str, Converter] = {}


def converts(*kinds: str, like: Callable[..., Any] | None = None) -> Callable[[F], F]:
    """Register the converter of some operators. One that hands attributes on to a function is `like` that."""

    def register(convert: F) -> F:
        codes = [function.__code__ for function in (convert, like) if function]
        names = [
            name for code in codes for name in code.co_varnames[code.co_argcount :][: code.co_kwonlyargcount]
        ]
        CONVERTERS.update(dict.fromkeys(kinds, Converter(convert, frozenset(names))))
        return convert

    return register


def directly(**rows: Callable[..., Operand]) -> None:
    """Register operators that have no attributes: each is a function of its inputs alone."""

    def register(kind: str, function: Callable[..., Operand]) -> None:
        converts(kind)(lambda op, *inputs: function(*inputs))

    for row in rows.items():
        register(*row)


def chosen(attribute: str, value: Any, choices: dict[Any, T]) -> T:
    if value not in choices:
        raise UnsupportedError(f"{attribute} {value!r} is not supported")
    return choices[value]


def padded_to(count: int, inputs: Sequence[Any]) -> list[Any]:
    """The first `count` inputs, with None for those that a file leaves off the end."""
    return [*inputs, *[None] * count][:count]


def refuse(**features: object) -> None:
    """Raise if any of these inputs is given, or any of these attributes is set."""
    if used := [name for name, value in features.items() if value]:
        raise UnsupportedError(f"its {' and '.join(used)} can't be used here")


def reshaped(x: Operand, shape: Ints) -> Operand:
    """`x` in a shape. A stored constant stays one, and quantized weights stay integers up to their reader."""
    if x.data is not None:
        return Operand.of(x.data.reshape(shape))
    node = x.made_by(ops.dequantize_linear, ops.dynamic_weights) if x.is_constant else None
    if not node or len(shape) < x.rank or [n for n in shape if n != 1] != [n for n in x.shape if n != 1]:
        return ops.reshape_to(x, shape)

    def alike(part: Operand) -> Operand:
        sizes = (own for own, whole in zip(part.shape, x.shape) if whole != 1)
        return reshaped(part, [1 if size == 1 else next(sizes) for size in shape])

    return node.again(**node.mapped(alike))


class Call:
    """An operator being converted."""

    def __init__(
        self, operator: OnnxOperator, value: Callable[[Operand], Array], state: MutableMapping[Any, Operand]
    ):
        self.kind, self.opset, self.label = operator.kind, operator.opset, operator.label
        self.inputs, self.outputs = operator.inputs, operator.outputs
        self.value = value
        """A function for the value of an operand that shapes depend on. If only a run can tell, the graph ends here."""
        self.state = state

    def ints(self, given: Operand | Ints, most: int = 2 * limits.RANK) -> list[int]:
        """A list of integers, which older opsets have as an attribute, and newer ones as an input."""
        if not isinstance(given, Operand):
            return [*given]
        limits.check("the length of a list of sizes or axes", given.size, most)
        return [int(number) for number in self.value(given).ravel().tolist()]

    def number(self, operand: Operand) -> int:
        return int(self.value(operand).item())

    def axes(self, given: Operand | Ints | None, rank: int) -> list[int]:
        """Axes that may count from the end. If none are given, they are all."""
        return [*range(rank)] if given is None else [axis_of(axis, rank) for axis in self.ints(given)]

    def checked_indices(self, indices: Operand, size: int) -> Operand:
        """The indices, in a run in which all are among `size` cells. A negative one counts from the end."""
        return ops.within(indices, -size, size - 1, f"{self.kind} {self.outputs[0].name!r} has the index")
