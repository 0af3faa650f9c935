"""Arithmetic, comparisons, logic and casts, element by element."""

import numpy as np
from numpy.typing import DTypeLike

from litewebnn.graph import Array, DType, Operand, Result, dtypes, primitive, shapes
from litewebnn.graph.dtypes import ANY, FLOATS, MASKS, NUMBERS, SIGNED
from litewebnn.graph.primitive import common_dtype
from litewebnn.ops import special
from litewebnn.ops.rows import binary, predicate, relation, unary


def _divide(a: Array, b: Array) -> Array:
    quotient: Array = a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b
    return quotient


def _power(a: Array, b: Array) -> Array:
    if a.dtype.kind != "i":
        return np.asarray(np.power(a, b))
    # Only 1 and -1 have a whole reciprocal, and for them the exponent's parity is all that counts.
    return np.where((b < 0) & (np.abs(a) != 1), 0, np.power(a, np.where(b < 0, b & 1, b)))


add = binary("add", NUMBERS, np.add, "a + b.")
sub = binary("sub", NUMBERS, np.subtract, "a - b.")
mul = binary("mul", NUMBERS, np.multiply, "a * b.")
div = binary("div", NUMBERS, _divide, "a / b. Integers round toward zero, and give 0 where b is 0.")
pow = binary("pow", NUMBERS, _power, "a to the power b. Integers round toward zero.")
max = binary("max", NUMBERS, np.maximum, "The greater of a and b.")
min = binary("min", NUMBERS, np.minimum, "The lesser of a and b.")

abs = unary("abs", SIGNED, np.abs, "The absolute value.")
neg = unary("neg", SIGNED, np.negative, "The negation, -x.")
sign = unary("sign", SIGNED, np.sign, "The sign: -1, 0 or 1.")
ceil = unary("ceil", FLOATS, np.ceil, "Round up.")
floor = unary("floor", FLOATS, np.floor, "Round down.")
round_even = unary("round_even", FLOATS, np.rint, "Round to the nearest integer, and a half to the even one.")
reciprocal = unary("reciprocal", FLOATS, np.reciprocal, "1 / x.")
sqrt = unary("sqrt", FLOATS, np.sqrt, "The square root.")
exp = unary("exp", FLOATS, np.exp, "e to the power x.")
log = unary("log", FLOATS, np.log, "The natural logarithm.")
sin = unary("sin", FLOATS, np.sin, "The sine of an angle in radians.")
cos = unary("cos", FLOATS, np.cos, "The cosine of an angle in radians.")
tan = unary("tan", FLOATS, np.tan, "The tangent of an angle in radians.")
erf = unary("erf", FLOATS, special.erf, "The error function.")
identity = unary("identity", ANY, np.asarray, "The input, unchanged.")

equal = relation("equal", ANY, np.equal, "a == b.")
not_equal = relation("not_equal", ANY, np.not_equal, "a != b.")
greater = relation("greater", NUMBERS, np.greater, "a > b.")
greater_or_equal = relation("greater_or_equal", NUMBERS, np.greater_equal, "a >= b.")
lesser = relation("lesser", NUMBERS, np.less, "a < b.")
lesser_or_equal = relation("lesser_or_equal", NUMBERS, np.less_equal, "a <= b.")
logical_and = relation("logical_and", MASKS, np.logical_and, "Whether both a and b are non-zero.")
logical_or = relation("logical_or", MASKS, np.logical_or, "Whether a or b is non-zero.")
logical_xor = relation("logical_xor", MASKS, np.logical_xor, "Whether just one of a and b is non-zero.")
logical_not = predicate("logical_not", MASKS, np.logical_not, "Whether a is zero.")
is_nan = predicate("is_nan", FLOATS, np.isnan, "Whether a is not a number.", webnn="isNaN")
is_infinite = predicate("is_infinite", FLOATS, np.isinf, "Whether a is infinite.")


@primitive(MASKS, elementwise=True)
def where(condition: Operand, true_value: Operand, false_value: Operand) -> Result:
    """`true_value` where the uint8 `condition` is non-zero, else `false_value`. All three broadcast."""
    dtype = common_dtype(true_value=true_value, false_value=false_value)
    return Result(shapes.broadcast(condition.shape, true_value.shape, false_value.shape), dtype)


where.kernel(np.where)


@primitive(ANY, elementwise=True)
def cast(input: Operand, data_type: DTypeLike) -> Result:
    """Convert to another data type.

    A float becomes an integer by rounding toward zero. If that doesn't fit, NumPy and Chromium give
    the nearest that does; WebNN leaves it open. An integer that doesn't fit keeps its low bits.
    """
    return Result(input.shape, dtypes.parse(data_type))


@cast.kernel
def _cast(x: Array, dtype: DType) -> Array:
    x = x.real if dtype.kind in "iuf" else x
    if x.dtype.kind == "f" and dtype.kind in "iu":
        limits = np.iinfo(dtype)
        return np.where(x >= limits.max, dtype.type(limits.max), np.maximum(x, limits.min).astype(dtype))
    return x.astype(dtype, copy=False)


def cast_to(x: Operand, dtype: DTypeLike) -> Operand:
    """`x` in `dtype`, with no node where it has that type already."""
    return x if x.dtype == dtype else cast(x, dtype)


# For browsers that lack these operators, or some of their data types.
abs.definition(lambda input: max(input, -input))
sign.definition(
    lambda input: (
        cast(greater(input, input.like(0)), input.dtype) - cast(lesser(input, input.like(0)), input.dtype)
    )
)
not_equal.definition(lambda a, b: logical_not(equal(a, b)))
is_nan.definition(lambda a: not_equal(a, a))
is_infinite.definition(lambda a: equal(abs(a), a.like(np.inf)))
