"""The table of encoders, and the pieces that they share."""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple, TypeVar

from litewebnn import ops
from litewebnn.graph import Node, Operand, Operator
from litewebnn.graph.rewrite import Rule
from litewebnn.ops import around
from litewebnn.tflite.writer.builtins import builtin

R = TypeVar("R", bound=Rule)

FLOAT = ("float32",)
NUMBERS = (*FLOAT, "int32", "int64")
RANK = 4
"""The highest that every version of a kernel takes."""


class Encoder(NamedTuple):
    """`encode` gives builtins or simpler primitives, or None to leave a node to its definition.

    It gets nodes of the data `types` alone, with axes merged down to `rank` where `fit.rank` knows how.
    """

    encode: Rule
    types: Collection[str]
    rank: int | None


ENCODERS: dict[str, Encoder] = {}
"""The encoders by the primitive's name, which the guarded copy of one shares."""


def encodes(
    *primitives: Operator, types: Collection[str] = FLOAT, rank: int | None = RANK
) -> Callable[[R], R]:
    def register(encode: R) -> R:
        ENCODERS.update({op.name: Encoder(encode, types, rank) for op in primitives})
        return encode

    return register


def as_builtin(node: Node, kind: str, *parameters: Any, **options: Any) -> Operand:
    """The builtin `kind` of a node's operands, followed by `parameters`."""
    return builtin(kind, [*node.inputs, *parameters], node.output.type, **options)


def directly(types: Collection[str], **kinds: Operator) -> None:
    """Register builtins that mean just what a primitive does."""
    names = {op.name: kind for kind, op in kinds.items()}
    encodes(*kinds.values(), types=types)(lambda node: as_builtin(node, names[node.op.name]))


def at_rank_3(node: Node) -> Operand:
    """A node that works along one axis, with the axes before it merged, and those after it."""
    arguments = node.mapped(lambda x: around(x, node["axis"]))
    return ops.reshape(node.again(**{**arguments, "axis": 1}), node.output.shape)
