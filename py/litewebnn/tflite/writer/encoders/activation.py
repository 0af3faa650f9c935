"""Activation functions."""

import math

from litewebnn import ops
from litewebnn.graph import Node, Operand
from litewebnn.tflite.writer.encoders.registry import FLOAT, NUMBERS, as_builtin, directly, encodes

_CLAMPS: dict[tuple[float, float], str] = {(0, math.inf): "RELU", (0, 6): "RELU6", (-1, 1): "RELU_N1_TO_1"}

directly(FLOAT, TANH=ops.tanh, LOGISTIC=ops.sigmoid, HARD_SWISH=ops.hard_swish, GELU=ops.gelu)
encodes(ops.leaky_relu)(lambda node: as_builtin(node, "LEAKY_RELU", alpha=node["alpha"]))
encodes(ops.softsign)(lambda node: node.input / (abs(node.input) + 1))
encodes(ops.linear)(lambda node: node.input * node["alpha"] + node["beta"])
encodes(ops.hard_sigmoid)(lambda node: ops.clamp(ops.linear(**node.arguments), min_value=0, max_value=1))


@encodes(ops.relu, ops.clamp, types=NUMBERS)
def clamp(node: Node) -> Operand:
    x, (low, high) = node.input, ops.bounds_of(node)
    if x.dtype.kind == "f" and (low, high) in _CLAMPS:
        return as_builtin(node, _CLAMPS[low, high])
    x = x if low == -math.inf else ops.max(x, x.like(low))
    return x if high == math.inf else ops.min(x, x.like(high))


@encodes(ops.elu)
def elu(node: Node) -> Operand:
    if node["alpha"] == 1:
        return as_builtin(node, "ELU")
    return ops.add(ops.relu(node.input), ops.elu(ops.clamp(node.input, max_value=0)) * node["alpha"])


@encodes(ops.prelu)
def prelu(node: Node) -> Operand | None:
    """The builtin is for a constant slope per channel."""
    x, slope = node.inputs
    fits = (
        slope.is_constant
        and x.shape == node.output.shape
        and (slope.size,) == slope.shape[-1:] == x.shape[-1:]
    )
    return as_builtin(node, "PRELU") if fits else None


@encodes(ops.softmax)
def softmax(node: Node) -> Operand:
    x, axis = node.input, node["axis"]
    if axis == x.rank - 1:
        return as_builtin(node, "SOFTMAX", beta=1.0)
    swap = [{axis: x.rank - 1, x.rank - 1: axis}.get(i, i) for i in range(x.rank)]
    return ops.transpose(ops.softmax(ops.transpose(x, permutation=swap), x.rank - 1), permutation=swap)
