"""Arithmetic, comparisons, logic and casts. LiteRT's masks are bool, and the graph's are uint8."""

import numpy as np

from litewebnn import ops
from litewebnn.graph import Node, Operand, Primitive, TensorType
from litewebnn.passes import workarounds
from litewebnn.tflite.writer.builtins import builtin, made_by
from litewebnn.tflite.writer.encoders.registry import FLOAT, NUMBERS, as_builtin, directly, encodes

_CASTABLE = (*NUMBERS, *"float16 float64 bool int8 uint8 int16 uint16 uint32".split())
_COMPARISONS = {
    ops.equal: "EQUAL",
    ops.not_equal: "NOT_EQUAL",
    ops.greater: "GREATER",
    ops.greater_or_equal: "GREATER_EQUAL",
    ops.lesser: "LESS",
    ops.lesser_or_equal: "LESS_EQUAL",
}
_LOGIC: dict[Primitive[..., Operand], str] = {
    ops.logical_and: "LOGICAL_AND",
    ops.logical_or: "LOGICAL_OR",
    ops.logical_xor: "NOT_EQUAL",
    ops.logical_not: "LOGICAL_NOT",
}
_ERF = 1.41895081e-7, -5.66905068e-6, 8.76399988e-5, -6.19789895e-4, -1.91826582e-4, 0.102769055, 1.12837927
"""P, highest power first, in erf(x) = tanh(x * P(x²)). Up to 4, where erf is 1, the relative error is 1e-7."""

directly(NUMBERS, ADD=ops.add, SUB=ops.sub, MAXIMUM=ops.max, MINIMUM=ops.min, NEG=ops.neg)
directly(FLOAT, ABS=ops.abs, SIGN=ops.sign, CEIL=ops.ceil, FLOOR=ops.floor, ROUND=ops.round_even)
directly(FLOAT, SQRT=ops.sqrt, EXP=ops.exp, LOG=ops.log, SIN=ops.sin, COS=ops.cos)
encodes(ops.reciprocal)(lambda node: 1 / node.input)
encodes(ops.tan)(lambda node: ops.sin(node.input) / ops.cos(node.input))


def _is_lone_zero(x: Operand) -> bool:
    """XNNPACK takes a product or a quotient of one for a scalar, and a maximum after that loses its shape."""
    return x.data is not None and x.dtype.kind == "f" and x.size == 1 and not x.data.any()


@encodes(ops.mul, types=NUMBERS)
def mul(node: Node) -> Operand:
    x, factor = sorted(node.inputs, key=lambda x: x.is_constant)
    return ops.reshape(x - x, node.output.shape) if _is_lone_zero(factor) else as_builtin(node, "MUL")


@encodes(ops.div, types=(*FLOAT, "int32"))
def div(node: Node) -> Operand:
    """LiteRT's kernel fails the run where an integer is divided by 0."""
    a, b = node.inputs
    if _is_lone_zero(a):
        return node.again(a=a * ops.sign(b))
    is_safe = b.dtype.kind == "f" or (b.data is not None and (b.data > 0).all())
    return workarounds.guard_division(node) if node.op is ops.div and not is_safe else as_builtin(node, "DIV")


@encodes(ops.pow, types=(*FLOAT, "int32"))
def pow(node: Node) -> Operand:
    """LiteRT's kernel fails the run where an integer has a negative exponent."""
    is_safe = node.input.dtype.kind == "f"
    return workarounds.guard_power(node) if node.op is ops.pow and not is_safe else as_builtin(node, "POW")


@encodes(ops.erf)
def erf(node: Node) -> Operand:
    x = ops.clamp(node.input, min_value=-4, max_value=4)
    square, total = x * x, x.like(_ERF[0])
    for coefficient in _ERF[1:]:
        total = total * square + coefficient
    return ops.tanh(x * total)


def _mask(kind: str, inputs: list[Operand], node: Node) -> Operand:
    return ops.cast(builtin(kind, inputs, TensorType(node.output.shape, np.dtype(bool))), "uint8")


def _truths(masks: list[Operand]) -> list[Operand]:
    return [ops.cast(x, "bool") for x in masks]


encodes(*_COMPARISONS, types=NUMBERS)(lambda node: _mask(_COMPARISONS[node.op], node.inputs, node))
encodes(*_LOGIC, types=["uint8"])(lambda node: _mask(_LOGIC[node.op], _truths(node.inputs), node))


@encodes(ops.where, types=NUMBERS)
def where(node: Node) -> Operand:
    return builtin("SELECT_V2", [*_truths(node.inputs[:1]), *node.inputs[1:]], node.output.type)


@encodes(ops.cast, types=_CASTABLE, rank=None)
def cast(node: Node) -> Operand | None:
    x, dtype = node.input, node.output.dtype
    if dtype.name not in _CASTABLE:
        return None
    first = made_by(x, "CAST")
    if (
        first
        and (first.input.dtype == bool or x.dtype.kind in "iu")
        and np.can_cast(first.input.dtype, x.dtype)
    ):
        return ops.cast_to(first.input, dtype)  # the first lost nothing
    if x.dtype.kind != "f" or dtype.kind not in "iu":
        return as_builtin(node, "CAST")
    return None if x.dtype == np.float64 else _saturated(ops.cast_to(x, "float32"), node.output.type)


def _saturated(x: Operand, type: TensorType) -> Operand:
    """A float32 as the nearest integer that fits. LiteRT's own cast is undefined beyond the range."""
    limits = np.iinfo(type.dtype)
    top = np.float32(limits.max)
    fits = int(top) == limits.max
    inside = ops.clamp(
        x, min_value=limits.min, max_value=float(top if fits else np.nextafter(top, np.float32(0)))
    )
    whole = builtin("CAST", [inside], type)
    return whole if fits else ops.where(ops.greater_or_equal(x, x.like(top)), whole.like(limits.max), whole)
