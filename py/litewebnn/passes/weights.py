"""For a backend that keeps weights narrow: finding what they were made of, and packing that."""

from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from litewebnn import ops
from litewebnn.graph import Graph, Operand, shapes
from litewebnn.graph.ir import in_order
from litewebnn.graph.rewrite import substituted


class Quantized(NamedTuple):
    """The weights are (whole - zero_point) * scale. `scale` has their rank, and a value for each block."""

    whole: Operand
    scale: Operand
    zero_point: int


def quantized(x: Operand) -> Quantized | None:
    """The integers that a constant was made of, transposed as it is, if they all have one zero point."""
    if move := x.made_by(ops.transpose):
        inner = quantized(move.input)
        return inner and Quantized(
            move.again(input=inner.whole), move.again(input=inner.scale), inner.zero_point
        )
    if not (node := x.made_by(ops.dequantize_linear, ops.dynamic_weights)):
        return None
    zeros = node["zero_point"].evaluate() if node["zero_point"] else np.zeros(1)
    return Quantized(node.input, node["scale"], int(zeros.flat[0])) if zeros.min() == zeros.max() else None


def padded(x: Operand, axis: int, unit: int) -> Operand:
    """`x` with zeros up to a multiple of `unit`."""
    missing = -x.shape[axis] % unit
    return ops.pad(x, [0] * x.rank, shapes.replaced((0,) * x.rank, axis, missing)) if missing else x


def sources_of(weight: Operand) -> list[Operand]:
    """The arrays that a constant is computed from."""
    operands = [weight, *[x for node in in_order([weight]) for x in node.inputs]]
    return [x for x in dict.fromkeys(operands) if not x.node]


def largest_source(weight: Operand) -> Operand:
    return max(sources_of(weight), key=attrgetter("size"))


def preparation(weights: Sequence[Operand]) -> tuple[Graph, list[Operand]]:
    """A graph for a device to compute some constants with, and its arguments: the largest source of each."""
    inputs = {source: Operand(*source.type) for source in map(largest_source, weights)}
    return Graph(inputs.values(), substituted(Graph([], weights), inputs)), [*inputs]


def nibbles(upper: Operand, lower: Operand) -> Operand:
    """Two int8 of four bits each in one."""
    return (upper + ops.cast(ops.lesser(lower, lower.like(0)), "int8")) * 16 + lower
