"""Groups a graph's nodes into chains: a node, and those after it that its kernel can do before it stores a result."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from litewebnn import ops
from litewebnn.graph import Graph, Node, Operand, Operator
from litewebnn.passes.assembly import checks_first

T = TypeVar("T")

Bounds = tuple[float, float]


class Epilogue(NamedTuple):
    """What happens to a sum, in this order. `scale` and `slope` are constants with a value for each channel."""

    scale: Operand | None = None
    """A factor for the sum. The product is rounded."""
    residual: Operand | None = None
    bounds: Bounds = (-math.inf, math.inf)
    slope: Operand | None = None
    """A factor for the values below zero."""


class Chain:
    """A node and those fused after it. Each method fuses what it finds at the end, and gives what that was."""

    def __init__(self, node: Node, sole_readers: dict[Operand, Node]):
        self.nodes = [node]
        self.result = node.output
        self._sole_readers = sole_readers

    def _take(self, node: Node) -> None:
        self.nodes.append(node)
        self.result = node.output

    def per_channel(self, *kinds: Operator) -> Operand | None:
        """Fuse an operator whose other operand is a constant that varies only along the last axis, and give that."""
        node = self._next(*kinds)
        if not node or not (other := self._other(node)).is_constant or math.prod(other.shape[:-1]) > 1:
            return None
        if node.op is ops.prelu and other is node.input:
            return None
        self._take(node)
        return ops.expand(ops.reshape(other, [other.size]), self.result.shape[-1:])

    def clamp(self) -> Bounds:
        low, high = -math.inf, math.inf
        while (node := self._next(ops.relu, ops.clamp, ops.max, ops.min)) and (bounds := self._bounds(node)):
            low, high = (min(max(bound, bounds[0]), bounds[1]) for bound in (low, high))
            self._take(node)
        return low, high

    def epilogue(self) -> Epilogue:
        scale = residual = None
        if (node := self._next(ops.mul)) and (rounding := self._sole_readers.get(node.output)):
            scale = self.per_channel(ops.mul) if rounding.op is ops.round_even else None
            if scale:
                self._take(rounding)
        if (node := self._next(ops.add)) and self._has_same_rows(self._other(node)):
            residual = self._other(node)
            self._take(node)
        bounds, slope = self.clamp(), self.per_channel(ops.prelu)
        if not slope and (node := self._next(ops.leaky_relu)):
            slope = ops.expand(self.result.like(node["alpha"]), self.result.shape[-1:])
            self._take(node)
        return Epilogue(scale, residual, bounds, slope)

    def _bounds(self, node: Node) -> Bounds | None:
        if node.op in (ops.relu, ops.clamp):
            return ops.bounds_of(node)
        other = self._other(node)
        if other.data is None or other.size > 1 or math.isnan(bound := other.data.item()):
            return None
        return (bound, math.inf) if node.op is ops.max else (-math.inf, bound)

    def _next(self, *kinds: Operator) -> Node | None:
        """The next node, if it is one of `kinds`. Reshapes that keep the rows are fused on the way."""
        node = self._sole_readers.get(self.result)
        while node and node.op is ops.reshape and self._has_same_rows(node.output):
            self._take(node)
            node = self._sole_readers.get(self.result)
        return node if node and node.op in kinds and self._has_same_rows(node.output) else None

    def _has_same_rows(self, x: Operand) -> bool:
        y = self.result
        return (x.size, x.shape[-1:], x.dtype) == (y.size, y.shape[-1:], y.dtype)

    def _other(self, node: Node) -> Operand:
        first, second = node.inputs
        return second if first is self.result else first


def chains(graph: Graph, emit: Callable[[Node, Chain], T]) -> list[tuple[Sequence[Node], T]]:
    """Each chain's nodes and what `emit` made of them, in an order to do them in. Checks come as early as they can."""
    order = checks_first(graph)
    uses = graph.uses()
    sole_readers = {x: node for node in order for x in node.inputs if uses[x] == 1}
    by_last: dict[Node, tuple[Sequence[Node], T]] = {}
    taken: set[Node] = set()
    for node in order:
        if node not in taken:
            chain = Chain(node, sole_readers)
            made = emit(node, chain)
            by_last[chain.nodes[-1]] = chain.nodes, made  # by then, all that it reads is ready
            taken.update(chain.nodes)
            for operand in [x for fused in chain.nodes for x in fused.inputs]:
                sole_readers.pop(operand, None)
    return [by_last[node] for node in order if node in by_last]
