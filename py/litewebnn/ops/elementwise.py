"""Arithmetic, comparisons, logic and casts, element by element."""

import numpy as np
from numpy.typing import DTypeLike

from litewebnn.errors import DTypeError
from litewebnn.graph import Array, DType, Operand, Result, dtypes, primitive, shapes
from litewebnn.graph.dtypes import ANY, FLOATS, MASKS, NUMBERS, SIGNED
from litewebnn.graph.gradients import zeros_like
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


def _power_derivative(g: Operand, y: Operand, a: Operand, b: Operand) -> tuple[Operand, Operand]:
    """The gradients of a power. Where the exponent or the base is 0, the plain formulas would give 0 times infinity."""
    lowered = b - cast(not_equal(b, b.like(0)), b.dtype)
    return g * b * a**lowered, g * y * log(a + cast(equal(a, a.like(0)), a.dtype))


def _shared(g: Operand, a: Operand, b: Operand) -> tuple[Operand, Operand]:
    """`g` for whichever is greater, and half for each of a tie."""
    share = where(equal(a, b), g / 2, g)
    return only(greater_or_equal(a, b), share), only(lesser_or_equal(a, b), share)


def _level(g: Operand, y: Operand, x: Operand) -> Operand:
    return zeros_like(x)


add = binary("add", NUMBERS, np.add, "a + b.", lambda g, y, a, b: (g, g), "a + b")
sub = binary("sub", NUMBERS, np.subtract, "a - b.", lambda g, y, a, b: (g, -g), "a - b")
mul = binary("mul", NUMBERS, np.multiply, "a * b.", lambda g, y, a, b: (g * b, g * a), "a * b")
div = binary(
    "div",
    NUMBERS,
    _divide,
    "a / b. Integers round toward zero, and give 0 where b is 0.",
    lambda g, y, a, b: (g / b, -g * y / b),
    "divide_T(a, b)",
)
pow = binary(
    "pow",
    NUMBERS,
    _power,
    "a to the power b. Integers round toward zero.",
    _power_derivative,
    "power_T(a, b)",
)
max = binary(
    "max",
    NUMBERS,
    np.maximum,
    "The greater of a and b.",
    lambda g, y, a, b: _shared(g, a, b),
    "select(a, b, a < b)",
)
min = binary(
    "min",
    NUMBERS,
    np.minimum,
    "The lesser of a and b.",
    lambda g, y, a, b: _shared(g, b, a),
    "select(a, b, a > b)",
)

abs = unary("abs", SIGNED, np.abs, "The absolute value.", lambda g, y, x: g * x.sign(), "abs(x)")
neg = unary("neg", SIGNED, np.negative, "The negation, -x.", lambda g, y, x: -g, "-x")
sign = unary("sign", SIGNED, np.sign, "The sign: -1, 0 or 1.", _level, "sign(x)")
ceil = unary("ceil", FLOATS, np.ceil, "Round up.", _level, "ceil(x)")
floor = unary("floor", FLOATS, np.floor, "Round down.", _level, "floor(x)")
round_even = unary(
    "round_even",
    FLOATS,
    np.rint,
    "Round to the nearest integer, and a half to the even one.",
    _level,
    "round(x)",
)
reciprocal = unary("reciprocal", FLOATS, np.reciprocal, "1 / x.", lambda g, y, x: -g * y * y, "1 / x")
sqrt = unary("sqrt", FLOATS, np.sqrt, "The square root.", lambda g, y, x: g / (2 * y), "sqrt(x)")
exp = unary("exp", FLOATS, np.exp, "e to the power x.", lambda g, y, x: g * y, "exponential(x)")
log = unary("log", FLOATS, np.log, "The natural logarithm.", lambda g, y, x: g / x, "logarithm(x)")
sin = unary(
    "sin", FLOATS, np.sin, "The sine of an angle in radians.", lambda g, y, x: g * x.cos(), "sine(x, 0)"
)
cos = unary(
    "cos", FLOATS, np.cos, "The cosine of an angle in radians.", lambda g, y, x: -g * x.sin(), "sine(x, 1)"
)
tan = unary(
    "tan",
    FLOATS,
    np.tan,
    "The tangent of an angle in radians.",
    lambda g, y, x: g * (1 + y * y),
    "sine(x, 0) / sine(x, 1)",
)
erf = unary(
    "erf",
    FLOATS,
    special.erf,
    "The error function.",
    lambda g, y, x: g * exp(-x * x) * (2 / np.pi**0.5),
    "erf(x)",
)
identity = unary("identity", ANY, np.asarray, "The input, unchanged.", lambda g, y, x: g, "x")

equal = relation("equal", ANY, np.equal, "a == b.", "a == b")
not_equal = relation("not_equal", ANY, np.not_equal, "a != b.", "a != b")
greater = relation("greater", NUMBERS, np.greater, "a > b.", "a > b")
greater_or_equal = relation("greater_or_equal", NUMBERS, np.greater_equal, "a >= b.", "a >= b")
lesser = relation("lesser", NUMBERS, np.less, "a < b.", "a < b")
lesser_or_equal = relation("lesser_or_equal", NUMBERS, np.less_equal, "a <= b.", "a <= b")
logical_and = relation(
    "logical_and", MASKS, np.logical_and, "Whether both a and b are non-zero.", "a != 0 && b != 0"
)
logical_or = relation("logical_or", MASKS, np.logical_or, "Whether a or b is non-zero.", "(a | b) != 0")
logical_xor = relation(
    "logical_xor", MASKS, np.logical_xor, "Whether just one of a and b is non-zero.", "(a != 0) != (b != 0)"
)
logical_not = predicate("logical_not", MASKS, np.logical_not, "Whether a is zero.", "a == 0")
is_nan = predicate(
    "is_nan", FLOATS, np.isnan, "Whether a is not a number.", "magnitude(a) > 0x7f800000", webnn="isNaN"
)
is_infinite = predicate(
    "is_infinite", FLOATS, np.isinf, "Whether a is infinite.", "magnitude(a) == 0x7f800000"
)


@primitive(MASKS, elementwise=True, wgsl="select(false_value, true_value, condition != 0)")
def where(condition: Operand, true_value: Operand, false_value: Operand) -> Result:
    """`true_value` where the uint8 `condition` is non-zero, else `false_value`. All three broadcast."""
    dtype = common_dtype(true_value=true_value, false_value=false_value)
    return Result(shapes.broadcast(condition.shape, true_value.shape, false_value.shape), dtype)


where.kernel(np.where)
where.derivative(lambda g, y, condition, a, b: (None, only(condition, g), where(condition, g.like(0), g)))


def only(condition: Operand, x: Operand) -> Operand:
    """`x` where `condition` holds, and 0 elsewhere, even if it is infinite there."""
    return where(condition, x, x.like(0))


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


cast.derivative(lambda g, y, x, dtype: cast(g, x.dtype))


def cast_to(x: Operand, dtype: DTypeLike) -> Operand:
    """`x` in `dtype`, with no node where it has that type already."""
    return x if x.dtype == dtype else cast(x, dtype)


@primitive(ANY, webnn=False, public=False)
def bitcast(input: Operand, data_type: DTypeLike) -> Result:
    """The same bytes as another type. A narrower one adds a last axis, and a wider one takes it."""
    dtype = dtypes.parse(data_type)
    if input.dtype.char in "eO" or dtype.char == "O":  # a kernel never sees float16
        raise DTypeError(f"the bits of {input.dtype} can't be read as {dtype}")
    parts = input.dtype.itemsize // dtype.itemsize
    if not parts:
        shapes.check_equal("the last axis", input.shape[-1:], (dtype.itemsize // input.dtype.itemsize,))
    shape = input.shape if parts == 1 else (*input.shape, parts) if parts else input.shape[:-1]
    return Result(shape, dtype)


@bitcast.kernel
def _bitcast(x: Array, dtype: DType) -> Array:
    cells = np.ascontiguousarray(x[..., None] if dtype.itemsize <= x.itemsize else x).view(dtype)
    return cells if dtype.itemsize < x.itemsize else cells[..., 0]


detach = unary("detach", ANY, np.asarray, "The input, through which no gradient flows.", lambda g, y, x: None)
detach.webnn, detach.is_public = None, False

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
