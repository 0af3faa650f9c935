"""Arithmetic, comparisons and logic, element by element."""

from collections.abc import Callable
from functools import reduce

import numpy as np

from litewebnn import ops
from litewebnn.graph import Array, Operand, constant
from litewebnn.onnx.converters.registry import Call, chosen, converts, directly
from litewebnn.ops.pieces import by_numpy


def _of_floats(function: Callable[[Operand], Operand]) -> Callable[[Operand], Operand]:
    """A rounding, which leaves integers as they are."""
    return lambda x: function(x) if x.dtype.kind == "f" else x


def _folding(function: Callable[[Operand, Operand], Operand]) -> Callable[..., Operand]:
    return lambda *inputs: reduce(function, inputs)


directly(
    Add=ops.add,
    Sub=ops.sub,
    Mul=ops.mul,
    Neg=ops.neg,
    Abs=lambda x: x if x.dtype.kind == "u" else ops.abs(x),
    Sign=lambda x: ops.min(x, x.like(1)) if x.dtype.kind == "u" else ops.sign(x),
    Ceil=_of_floats(ops.ceil),
    Floor=_of_floats(ops.floor),
    Round=_of_floats(ops.round_even),
    Reciprocal=ops.reciprocal,
    Sqrt=ops.sqrt,
    Exp=ops.exp,
    Log=ops.log,
    Sin=ops.sin,
    Cos=ops.cos,
    Tan=ops.tan,
    Erf=ops.erf,
    Max=_folding(ops.max),
    Min=_folding(ops.min),
    Sum=_folding(ops.add),
    Mean=lambda *inputs: reduce(ops.add, inputs) / len(inputs),
    Equal=ops.equal,
    Greater=ops.greater,
    GreaterOrEqual=ops.greater_or_equal,
    Less=ops.lesser,
    LessOrEqual=ops.lesser_or_equal,
    And=ops.logical_and,
    Or=ops.logical_or,
    Xor=ops.logical_xor,
    Not=ops.logical_not,
    IsNaN=ops.is_nan,
    Where=ops.where,
)
directly(
    Asin=by_numpy(np.arcsin),
    Acos=by_numpy(np.arccos),
    Atan=by_numpy(np.arctan),
    Sinh=by_numpy(np.sinh),
    Cosh=by_numpy(np.cosh),
    Asinh=by_numpy(np.arcsinh),
    Acosh=by_numpy(np.arccosh),
    Atanh=by_numpy(np.arctanh),
    Expm1=by_numpy(np.expm1),
    Log1p=by_numpy(np.log1p),
    BitwiseAnd=by_numpy(np.bitwise_and),
    BitwiseOr=by_numpy(np.bitwise_or),
    BitwiseXor=by_numpy(np.bitwise_xor),
    BitwiseNot=by_numpy(np.invert),
)


def _divisor(op: Call, b: Operand) -> Operand:
    return b if b.dtype.kind == "f" else ops.nonzero(b, f"{op.kind} {op.outputs[0].name!r} divides by")


@converts("Div")
def divide(op: Call, a: Operand, b: Operand) -> Operand:
    return a / _divisor(op, b)


@converts("Mod")
def modulo(op: Call, a: Operand, b: Operand, *, fmod: int = 0) -> Operand:
    """In floats a quotient may round up to a whole number, and the remainder would then be off by all of b."""
    if a.dtype.kind == "f":
        return by_numpy(np.fmod if fmod else np.mod)(a, b)
    b = _divisor(op, b)
    return a - a / b * b if fmod else a % b


@converts("Pow")
def power(op: Call, a: Operand, b: Operand) -> Operand:
    if b.is_constant and b.size == 1 and b.rank <= a.rank and b.evaluate().item() == 2:
        return a * a  # the form in which the passes find a norm
    if a.dtype.kind != "f" and b.dtype.kind == "f":
        return ops.cast(ops.cast(a, "float64") ** ops.cast_to(b, "float64"), a.dtype)
    return a ** (constant(b.data, a.dtype) if b.data is not None else ops.cast_to(b, a.dtype))


@converts("IsInf")
def is_infinite(op: Call, x: Operand, *, detect_negative: int = 1, detect_positive: int = 1) -> Operand:
    if detect_negative and detect_positive:
        return ops.is_infinite(x)
    return ops.equal(x, x.like(-np.inf if detect_negative else np.inf if detect_positive else np.nan))


@converts("BitShift")
def shift(op: Call, x: Operand, bits: Operand, *, direction: str) -> Operand:
    function = chosen("the direction", direction, {"LEFT": np.left_shift, "RIGHT": np.right_shift})

    def shifted(x: Array, bits: Array) -> Array:
        width = 8 * x.itemsize
        beyond = (x >> width - 1) * (x.dtype.kind == "i" and direction == "RIGHT")
        return np.where((bits < 0) | (bits >= width), beyond, function(x, bits.clip(0, width - 1)))

    return by_numpy(shifted)(x, bits)
