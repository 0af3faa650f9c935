"""Operators that only a backend has. Its rules make each of a few of the graph's."""

from collections.abc import Callable
from typing import Any

from litewebnn.graph import Array, Node, Operator, TensorType


class Fused(Operator):
    """A backend's own operator. It takes its results' types, and then its arguments by name, and checks nothing."""

    positional = operands = ()
    elementwise = gives_list = is_public = False
    webnn = None

    def __init__(self, name: str, compute: Callable[..., Array] | None = None):
        self.name, self.compute = name, compute
        self.ends = compute is not None  # else only a run can compute it, even of constants

    def __call__(self, *types: TensorType, **arguments: Any) -> Any:
        given = {name: value for name, value in arguments.items() if value is not None}
        outputs = Node(self, given, types).outputs
        return outputs if len(outputs) > 1 else outputs[0]


normalize = Fused("normalize")
"""Each row over its root mean square, after it has lost its mean if it `is_centred`."""
