"""Groups a graph's nodes into dispatches.

A group stores one result. It computes what leads to that by formulas, back to operands that other groups have stored,
and at most one of its nodes has a kernel. So a convolution takes in the bias, the residual and the activation after it,
and a reduction or a chain of elementwise operators takes in the slices and transposes before it.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator
from typing import NamedTuple

from litewebnn import ops
from litewebnn.backends.webgpu import fused
from litewebnn.backends.webgpu.formulas import MOVES, POOLS, has_formula
from litewebnn.backends.webgpu.kernels.cells import SCATTERS
from litewebnn.backends.webgpu.kernels.rows import REDUCTIONS
from litewebnn.backends.webgpu.shader import MOST_READ
from litewebnn.graph import Graph, Node, Operand
from litewebnn.passes.assembly import checks_first

VIEWS = (ops.reshape, ops.bitcast, ops.require)
"""The operators that give their input's own memory when they end a group."""
_MOST_NODES, _MOST_PATHS, _MOST_REPEATS = 48, 4, 4
_LITTLE = 4096
"""The most elements that take less time to compute again than a dispatch does."""


class Group:
    def __init__(self, last: Node):
        self.nodes: list[Node] = []
        """The group's nodes, from the last back to the first."""
        self.head: Node | None = None
        """The node that has a kernel, if any has."""
        self._needs: set[Operand] = set()
        self.take(last)

    def take(self, node: Node) -> None:
        self.nodes.append(node)
        self.head = self.head if has_formula(node) else node
        self._needs = self._needs_with(node)

    def can_take(self, node: Node) -> bool:
        return len(self.nodes) < _MOST_NODES and len(self._needs_with(node)) <= MOST_READ

    def _needs_with(self, node: Node) -> set[Operand]:
        return self._needs - {node.output} | {x for x in node.inputs if x.size > 1 or not x.is_constant}


class _Reading(NamedTuple):
    """A group reads each element of an operand `times` over, at an index that the `path` has made of its own."""

    group: Group
    path: tuple[Hashable, ...] = ()
    times: float = 1


def groups(graph: Graph) -> list[Group]:
    """The graph's groups, in an order to run them in."""
    order, stored, found = checks_first(graph), {*graph.outputs}, []
    epilogues, readings = _epilogues(graph), defaultdict[Operand, set[_Reading]](set)
    for node in reversed(order):
        own = readings.pop(node.output, set())
        if node.output in stored or not _can_be_inlined(node, own, node in epilogues):
            found.append(Group(node))
            own = {_Reading(found[-1])}
            stored.update(node.inputs if node.op in VIEWS else ())
        else:
            for group in {reading.group for reading in own}:
                group.take(node)
        for x, change, times in _reads(node):
            stored.update([x] if times == math.inf else ())
            readings[x] |= {_Reading(group, path + change, before * times) for group, path, before in own}
    return found[::-1]


def _epilogues(graph: Graph) -> set[Node]:
    """The nodes that a kernel can do before it stores a result. They are better off there than in a later group."""
    uses, found = graph.uses(), set[Node]()
    for node in graph.work:
        follows = (x.node in found and uses[x] == 1 and x.size == node.output.size for x in node.inputs)
        has_kernel = not has_formula(node) and node.op not in (*VIEWS, *SCATTERS)
        if has_kernel or (_keeps_places(node) and any(follows)):
            found.add(node)
    return found


def _keeps_places(node: Node) -> bool:
    return node.op.elementwise or node.op is ops.reshape


def _can_be_inlined(node: Node, readings: Collection[_Reading], is_epilogue: bool) -> bool:
    readers = {reading.group for reading in readings}
    if node.op is ops.reshape:
        return True
    if node.op in (*VIEWS, *SCATTERS) or not all(group.can_take(node) for group in readers):
        return False
    if node.op in MOVES:
        return len(readings) <= _MOST_PATHS * len(readers)
    if len(readers) > 1 or len(readings) > _MOST_PATHS:
        return False
    if is_epilogue:
        return not any(reading.path for reading in readings) and (has_formula(node) or not readers.pop().head)
    times = sum(reading.times for reading in readings)
    is_cheap = node.op not in POOLS
    return times <= 1 or (is_cheap and (times <= _MOST_REPEATS or times * node.output.size <= _LITTLE))


def _reads(node: Node) -> Iterator[tuple[Operand, tuple[Hashable, ...], float]]:
    """Each input, with what changes its index, and how often each element is read. Infinity means it must be stored."""
    y = node.output
    for x in node.inputs:
        spread = max(y.size / x.size, 1)
        if _keeps_places(node):
            yield x, () if x.size == y.size else ((x.shape, y.shape),), spread
        elif node.op in (fused.product, fused.depthwise) or (node.op in SCATTERS and x is node.input):
            yield x, (node,), math.inf
        elif node.op in POOLS:
            yield x, (node,), math.prod(node["window_dimensions"]) * y.size / x.size
        elif node.op is fused.blend:
            yield from ((x, (node, side), spread) for side in range(2))
        elif node.op in (ops.concat, ops.pad, *SCATTERS, *REDUCTIONS):
            yield x, (node,), 1
        else:
            yield x, (node,), spread if has_formula(node) else 3
