"""Arithmetic, comparisons and logic, element by element."""

from collections.abc import Callable
from functools import reduce

import numpy as np

from litewebnn import ops
from litewebnn.graph import Array, Operand, constant
from litewebnn.ops.pieces import by_numpy, with_axis
from litewebnn.tflite.converters.activation import clipped, saturated
from litewebnn.tflite.converters.registry import Call, converts, directly
from litewebnn.tflite.converters.tables import tabulated


def _right_shift(x: Array, bits: Array) -> Array:
    return np.asarray(x >> bits.clip(0, 8 * x.itemsize - 1))


def _square(x: Operand) -> Operand:
    return x * x


def _whole(rounding: Callable[[Operand], Operand]) -> Callable[[Operand], Operand]:
    return lambda x: rounding(x) if x.dtype.kind == "f" else x


directly(
    ABS=ops.abs,
    SIGN=ops.sign,
    FLOOR=_whole(ops.floor),
    CEIL=_whole(ops.ceil),
    ROUND=_whole(ops.round_even),
    SIN=ops.sin,
    COS=ops.cos,
    SQRT=ops.sqrt,
    SQUARE=_square,
    SQUARED_DIFFERENCE=lambda a, b: _square(a - b),
    ADD_N=lambda *inputs: reduce(ops.add, inputs),
    EQUAL=ops.equal,
    NOT_EQUAL=ops.not_equal,
    LESS=ops.lesser,
    LESS_EQUAL=ops.lesser_or_equal,
    GREATER=ops.greater,
    GREATER_EQUAL=ops.greater_or_equal,
    LOGICAL_AND=ops.logical_and,
    LOGICAL_OR=ops.logical_or,
    LOGICAL_NOT=ops.logical_not,
)
directly(raw=True, NEG=ops.neg, MAXIMUM=ops.max, MINIMUM=ops.min)
directly(
    raw=True,
    webnn=False,
    ATAN2=by_numpy(np.arctan2),
    BITWISE_XOR=by_numpy(np.bitwise_xor),
    RIGHT_SHIFT=by_numpy(_right_shift),
)


_CURVES: dict[str, Callable[[Operand], Operand]] = {
    "EXP": ops.exp,
    "LOG": ops.log,
    "RSQRT": lambda x: ops.reciprocal(ops.sqrt(x)),
}


@converts(*_CURVES)
def curve(op: Call, x: Operand) -> Operand:
    return tabulated(op, _CURVES[op.kind], x)


@converts("ADD", "SUB", "MUL", "DIV")
def binary(op: Call, a: Operand, b: Operand) -> Operand:
    if a.dtype.kind == "c":
        return by_numpy({"ADD": np.add, "SUB": np.subtract, "MUL": np.multiply, "DIV": np.divide}[op.kind])(
            a, b
        )
    b = _divisor(op, b) if op.kind == "DIV" and b.dtype.kind != "f" else b
    result = {"ADD": ops.add, "SUB": ops.sub, "MUL": ops.mul, "DIV": ops.div}[op.kind](a, b)
    return clipped(op, saturated(result) if op.kind == "DIV" and not b.is_constant else result)


def _divisor(op: Call, b: Operand) -> Operand:
    return ops.nonzero(b, f"{op.source_of(1)} makes it divide by")


@converts("FLOOR_DIV", raw=True)
def floor_div(op: Call, a: Operand, b: Operand) -> Operand:
    """LiteRT refuses a divisor of 0 here even in floats."""
    return a // _divisor(op, b)


@converts("POW")
def power(op: Call, a: Operand, b: Operand) -> Operand:
    if b.dtype == np.int32:
        b = ops.within(
            b, 0, 2**31 - 1, f"{op.source_of(1)} has the exponent", ", which is too low for integers"
        )
    return ops.pow(a, b)


@converts("FLOOR_MOD", raw=True)
def floor_mod(op: Call, a: Operand, b: Operand) -> Operand:
    # In floats a quotient may round up to a whole number, and the remainder would then be off by all of b.
    return by_numpy(np.mod)(a, b) if a.dtype.kind == "f" else a % _divisor(op, b)


@converts("BUCKETIZE")
def bucketize(op: Call, x: Operand) -> Operand:
    values = x if x.dtype.kind == "f" else ops.cast(x, "float32")
    passed = ops.greater_or_equal(with_axis(values, x.rank), constant(op.options.boundaries, values.dtype))
    return ops.reduce_sum(ops.cast(passed, "int32"), axes=[x.rank])
