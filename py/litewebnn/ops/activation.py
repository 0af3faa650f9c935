"""Activation functions."""

import math

import numpy as np

from litewebnn.errors import ArgumentError
from litewebnn.graph import Array, Node, Operand, Result, composite, dtypes, primitive, shapes
from litewebnn.graph.dtypes import FLOATS, NUMBERS, SIGNED
from litewebnn.graph.primitive import common_dtype
from litewebnn.ops import elementwise as each
from litewebnn.ops import special
from litewebnn.ops.rows import unary


def _sloped(g: Operand, x: Operand, slope: Operand | float) -> Operand:
    """`g` where x is above 0, and `g * slope` elsewhere."""
    return each.where(each.greater(x, x.like(0)), g, g * slope)


def _hard_swish_derivative(g: Operand, y: Operand, x: Operand) -> Operand:
    curved = each.where(each.lesser(x, x.like(3)), g * (x / 3 + 0.5), g)
    return each.only(each.greater(x, x.like(-3)), curved)


@primitive(FLOATS, webnn=False, public=False)
def gelu_slope(input: Operand, result: Operand) -> Result:
    """The derivative of `gelu`, which gave `result` for `input`."""
    return Result(input.shape, input.dtype)


@gelu_slope.definition
def _gelu_slope(input: Operand, result: Operand) -> Operand:
    # The normal distribution function is y / x, and a half at 0. A browser's erf takes ten times as long.
    square = input * input
    at_zero = relu(1 - each.ceil(square))
    below = (result + at_zero * 0.5) / (input + at_zero)
    return below + input * each.exp(square * -0.5) * math.sqrt(0.5 / math.pi)


relu = unary(
    "relu",
    SIGNED,
    lambda x: np.maximum(x, 0),
    "max(0, x).",
    lambda g, y, x: each.where(each.greater(y, y.like(0)), g, y),  # browsers are slow to choose a lone 0
    "select(x, 0, x < 0)",
)
tanh = unary(
    "tanh",
    FLOATS,
    np.tanh,
    "The hyperbolic tangent.",
    lambda g, y, x: g * (1 - y * y),
    "hyperbolic_tangent(x)",
)
sigmoid = unary(
    "sigmoid",
    FLOATS,
    lambda x: 1 / (1 + np.exp(-x)),
    "1 / (1 + exp(-x)).",
    lambda g, y, x: g * y * (1 - y),
    "sigmoid(x)",
)
softplus = unary(
    "softplus", FLOATS, lambda x: np.logaddexp(x, 0), "log(1 + exp(x)).", lambda g, y, x: g * sigmoid(x)
)
softsign = unary(
    "softsign",
    FLOATS,
    lambda x: x / (1 + np.abs(x)),
    "x / (1 + |x|).",
    lambda g, y, x: g / (1 + abs(x)) ** 2,
    "x / (1 + abs(x))",
)
hard_swish = unary(
    "hard_swish",
    FLOATS,
    lambda x: x * (np.clip(x + 3, 0, 6) / 6),
    "x * clamp(x + 3, 0, 6) / 6.",
    _hard_swish_derivative,
    "x * (clamp(x + 3, 0, 6) / 6)",
)
gelu = unary(
    "gelu",
    FLOATS,
    lambda x: x / 2 * special.erfc(x * -math.sqrt(0.5)),
    "x * (1 + erf(x / sqrt(2))) / 2.",
    lambda g, y, x: g * gelu_slope(x, y),
    "x / 2 * erfc(x * -sqrt(0.5))",
)


relu.definition(lambda input: each.max(input, input.like(0)))


@softplus.definition
def _softplus(input: Operand) -> Operand:
    small = each.exp(-abs(input))
    rounded = small + 1
    return relu(input) + each.log(rounded) - (rounded - 1 - small) / rounded  # log1p, which WebNN lacks


@primitive(
    NUMBERS, elementwise=True, wgsl="select(select(x, min_value, x < min_value), max_value, x > max_value)"
)
def clamp(input: Operand, *, min_value: float | None = None, max_value: float | None = None) -> Result:
    """Limit each element to the range from `min_value` to `max_value`. An absent or NaN bound is open."""
    low = -math.inf if min_value is None or min_value != min_value else min_value
    high = math.inf if max_value is None or max_value != max_value else max_value
    if low > high:
        raise ArgumentError(f"the minimum {low} is above the maximum {high}")
    low, high = dtypes.saturate(low, input.dtype), dtypes.saturate(high, input.dtype)
    return Result(input.shape, input.dtype, min_value=low, max_value=high)


def bounds_of(node: Node) -> tuple[float, float]:
    """The minimum and the maximum of a `relu` or a `clamp`."""
    return (0, math.inf) if node.op is relu else (node["min_value"], node["max_value"])


@clamp.kernel
def _clamp(x: Array, min_value: float, max_value: float) -> Array:
    return x.clip(x.dtype.type(min_value), x.dtype.type(max_value))


clamp.derivative(lambda g, y, x, **bounds: each.where(each.equal(x, y), g, y * 0))
clamp.definition(
    lambda input, min_value, max_value: each.min(
        each.max(input, input.like(min_value)), input.like(max_value)
    )
)


@primitive(SIGNED, elementwise=True, wgsl="select(x, x * slope, x < 0)")
def prelu(input: Operand, slope: Operand) -> Result:
    """x where x >= 0, else slope * x. The operands broadcast."""
    return Result(shapes.broadcast(input.shape, slope.shape), common_dtype(input=input, slope=slope))


@primitive(FLOATS, elementwise=True, wgsl="select(x, x * alpha, x < 0)")
def leaky_relu(input: Operand, *, alpha: float = 0.01) -> Result:
    """x where x >= 0, else alpha * x."""
    return Result(input.shape, input.dtype)


@prelu.kernel
@leaky_relu.kernel
def _leak(x: Array, alpha: Array | float) -> Array:
    result: Array = np.minimum(x, 0) * alpha + np.maximum(x, 0)  # np.where mispredicts on such data
    return result


prelu.derivative(lambda g, y, x, slope: (_sloped(g, x, slope), g * each.min(x, x.like(0))))
leaky_relu.derivative(lambda g, y, x, alpha: _sloped(g, x, alpha))
prelu.definition(lambda input, slope: each.min(input, input.like(0)) * slope + relu(input))


@primitive(FLOATS, elementwise=True, wgsl="select(x, alpha * expm1(x), x < 0)")
def elu(input: Operand, *, alpha: float = 1.0) -> Result:
    """x where x >= 0, else alpha * (exp(x) - 1)."""
    return Result(input.shape, input.dtype)


elu.kernel(lambda x, alpha: np.maximum(x, 0) + alpha * np.expm1(np.minimum(x, 0)))
elu.derivative(lambda g, y, x, alpha: _sloped(g, x, y + alpha))


@primitive(FLOATS, elementwise=True, wgsl="alpha * x + beta")
def linear(input: Operand, *, alpha: float = 1.0, beta: float = 0.0) -> Result:
    """alpha * x + beta."""
    return Result(input.shape, input.dtype)


linear.kernel(lambda x, alpha, beta: alpha * x + beta)
linear.derivative(lambda g, y, x, alpha, beta: g * alpha)


@primitive(FLOATS, elementwise=True, wgsl="saturate(alpha * x + beta)")
def hard_sigmoid(input: Operand, *, alpha: float = 0.2, beta: float = 0.5) -> Result:
    """clamp(alpha * x + beta, 0, 1)."""
    return Result(input.shape, input.dtype)


hard_sigmoid.kernel(lambda x, alpha, beta: np.clip(alpha * x + beta, 0, 1))
hard_sigmoid.derivative(
    lambda g, y, x, alpha, beta: each.only(each.greater(y * (1 - y), y.like(0)), g * alpha)
)


@primitive(FLOATS)
def softmax(input: Operand, axis: int) -> Result:
    """exp(x) / sum(exp(x)) along `axis`."""
    shapes.check_axes(input.shape, axis)
    return Result(input.shape, input.dtype)


@softmax.kernel
def _softmax(x: Array, axis: int) -> Array:
    weights: Array = np.exp(x - np.maximum.reduce(x, axis, keepdims=True))
    weights /= np.add.reduce(weights, axis, keepdims=True)
    return weights


softmax.derivative(lambda g, y, x, axis: y * (g - (g * y).reduce_sum(axes=[axis], keep_dimensions=True)))


@composite(FLOATS, elementwise=True)
def mish(input: Operand) -> Operand:
    """x * tanh(softplus(x))."""
    return input * tanh(softplus(input))
