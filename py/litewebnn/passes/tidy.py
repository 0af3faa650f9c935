"""Rules that remove nodes. They change no value, and undo no other pass."""

from collections.abc import Hashable

import numpy as np

from litewebnn import ops
from litewebnn.graph import Node, Operand, Operator
from litewebnn.graph.ir import evaluate
from litewebnn.graph.rewrite import Replacement, Rule, rule_for

_IDLE_IF_TYPE_STAYS: set[Operator] = {
    ops.identity,
    ops.detach,
    ops.cast,
    ops.reshape,
    ops.expand,
    ops.tile,
    ops.slice,
    ops.pad,
    ops.resample2d,
}
_IDLE_OVER_NO_AXES = {
    ops.reverse,
    ops.reduce_sum,
    ops.reduce_mean,
    ops.reduce_product,
    ops.reduce_max,
    ops.reduce_min,
}
LARGEST_FOLDED = 1 << 14
"""The elements of the largest constant that is computed ahead of time. A larger one is a weight."""


def constants(node: Node) -> Replacement:
    """Compute ahead of time what depends on no input."""
    if not node.is_constant or not node.op.folds:
        return None
    return [Operand.of(np.asarray(array, order="C")) for array in evaluate(node.outputs)]


def small_constants(node: Node) -> Replacement:
    """Fold constants, but leave weights as they are stored: a backend makes its own form of each."""
    if not node.is_constant:
        return None
    is_large = max([y.size for y in node.outputs], default=0) > LARGEST_FOLDED
    is_weight = is_large or node.op in (ops.dequantize_linear, ops.dynamic_weights)
    is_filter = (
        node.op is ops.transpose
        and node.input.rank == 4
        and node.input.size > 64
        and not plain_transpose(node)
    )
    return None if is_weight or is_filter else constants(node)


@rule_for(ops.transpose, ops.concat, ops.split, ops.clamp, *_IDLE_OVER_NO_AXES, *_IDLE_IF_TYPE_STAYS)
def idle(node: Node) -> Replacement:
    """Drop a node that hands its input on."""
    if node.op is ops.transpose:
        same = node["permutation"] == tuple(range(node.input.rank))
    elif node.op in (ops.concat, ops.split):
        same = len(node.inputs) == len(node.outputs) == 1
    elif node.op in _IDLE_OVER_NO_AXES:
        same = not node["axes"]
    elif node.op is ops.clamp:
        same = (node["min_value"], node["max_value"]) == (-np.inf, np.inf)
    else:
        same = node.input.type == node.types[0]
    return node.input if same else None


@rule_for(ops.reshape, ops.transpose)
def chains(node: Node) -> Replacement:
    """Make one of two reshapes in a row, or of two transposes."""
    first = node.input.made_by(node.op)
    if not first:
        return None
    if node.op is ops.reshape:
        return ops.reshape(first.input, node.output.shape)
    return ops.transpose(
        first.input, permutation=[first["permutation"][axis] for axis in node["permutation"]]
    )


@rule_for(ops.transpose)
def plain_transpose(node: Node) -> Replacement:
    """A transpose that moves only axes of size 1 is a reshape."""
    moved = [axis for axis in node["permutation"] if node.input.shape[axis] != 1]
    return ops.reshape(node.input, node.output.shape) if moved == sorted(moved) else None


def repeats() -> Rule:
    """A rule that computes once what the graph asks for twice. It must come last."""
    seen: dict[Hashable, Node] = {}

    def rule(node: Node) -> Replacement:
        first = seen.setdefault((node.op, *node.arguments.items()), node)
        return None if first is node else first.outputs

    return rule


RULES: tuple[Rule, ...] = (small_constants, idle, chains)
