"""Operators that combine the elements along axes."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from litewebnn.errors import DTypeError
from litewebnn.graph import Array, Dims, Operand, Primitive, Result, dtypes, primitive, shapes
from litewebnn.graph.dtypes import FLOATS, NUMBERS, DTypeSet
from litewebnn.ops import elementwise as each
from litewebnn.ops.activation import clamp
from litewebnn.ops.movement import expand, reshape_to
from litewebnn.ops.rows import row

_HALF_HOLDS = 1 << 14


def _reduction(
    name: str,
    takes: DTypeSet,
    doc: str,
    kernel: Callable[..., Any] | None = None,
    derive: Callable[..., Operand] | None = None,
) -> Primitive[..., Operand]:
    """A reducing operator. `derive` gets the gradient and the result at full rank, the input and the axes."""

    def rule(input: Operand, *, axes: Sequence[int] | None = None, keep_dimensions: bool = False) -> Result:
        axes = tuple(range(input.rank)) if axes is None else axes
        return Result(shapes.reduce(input.shape, axes, keep_dimensions), input.dtype, axes=axes)

    def derivative(g: Operand, y: Operand, x: Operand, axes: Dims, keep_dimensions: bool) -> Operand:
        assert derive
        kept = shapes.reduce(x.shape, axes, True)
        return derive(reshape_to(g, kept), reshape_to(y, kept), x, axes)

    doc = f"{doc} along `axes`, by default all. `keep_dimensions` keeps them with size 1."
    return row(name, doc, rule, kernel, primitive(takes), derive and derivative)


def _by(ufunc: Any) -> Callable[..., Any]:
    return lambda x, axes, keep_dimensions: ufunc.reduce(x, axes, keepdims=keep_dimensions)


def _sum(x: Array, axes: Dims, keep_dimensions: Any) -> Any:
    # Off the last axis NumPy adds one element at a time, and float32 drifts over a long one.
    return np.add.reduce(x, axes, np.float64 if x.dtype.kind == "f" else x.dtype, keepdims=keep_dimensions)


def _mean(x: Array, axes: Dims, keep_dimensions: bool) -> Any:
    total = _sum(x, axes, keep_dimensions)
    return total / (x.size / (total.size or 1))


def divided(x: Operand, count: float) -> Operand:
    """x / count, by numbers that float16 holds: an NPU may compute in that."""
    return x / count if count <= _HALF_HOLDS else divided(x / _HALF_HOLDS, count / _HALF_HOLDS)


def _count(mask: Operand, like: Operand, axes: Dims) -> Operand:
    return reduce_sum(each.cast(mask, like.dtype), axes=axes, keep_dimensions=True)


def _product_derivative(g: Operand, y: Operand, x: Operand, axes: Dims) -> Operand:
    """The product of the others, which y / x isn't where there is a zero."""
    is_zero = each.equal(x, x.like(0))
    factors = each.where(is_zero, x.like(1), x)
    no_other_zero = each.equal(_count(is_zero, x, axes), each.cast(is_zero, x.dtype))
    return each.only(no_other_zero, g * reduce_product(factors, axes=axes, keep_dimensions=True) / factors)


def _extreme_derivative(g: Operand, y: Operand, x: Operand, axes: Dims) -> Operand:
    """The gradient of a maximum or a minimum. Elements that tie share it equally."""
    is_extreme = each.equal(x, y)
    return each.only(is_extreme, g / _count(is_extreme, x, axes))


reduce_sum = _reduction("reduce_sum", NUMBERS, "The sum", _sum, lambda g, y, x, axes: expand(g, x.shape))
reduce_mean = _reduction(
    "reduce_mean",
    FLOATS,
    "The mean",
    _mean,
    lambda g, y, x, axes: expand(divided(g, x.size // y.size), x.shape),
)
reduce_product = _reduction("reduce_product", NUMBERS, "The product", _by(np.multiply), _product_derivative)
reduce_max = _reduction("reduce_max", NUMBERS, "The greatest element", _by(np.maximum), _extreme_derivative)
reduce_min = _reduction("reduce_min", NUMBERS, "The least element", _by(np.minimum), _extreme_derivative)
reduce_l1 = _reduction("reduce_l1", NUMBERS, "The sum of absolute values")
reduce_l2 = _reduction(
    "reduce_l2",
    FLOATS,
    "The square root of the sum of squares",
    derive=lambda g, y, x, axes: x * each.only(each.not_equal(y, y.like(0)), g / y),
)
reduce_sum_square = _reduction(
    "reduce_sum_square", NUMBERS, "The sum of squares", derive=lambda g, y, x, axes: x * (2 * g)
)
reduce_log_sum = _reduction("reduce_log_sum", FLOATS, "The logarithm of the sum")
reduce_log_sum_exp = _reduction(
    "reduce_log_sum_exp",
    FLOATS,
    "The logarithm of the sum of exponentials",
    derive=lambda g, y, x, axes: g * each.exp(x - y),
)

reduce_l1.definition(lambda input, **how: reduce_sum(input if input.dtype.kind == "u" else abs(input), **how))
reduce_l2.definition(lambda input, **how: each.sqrt(reduce_sum_square(input, **how)))
reduce_sum_square.definition(lambda input, **how: reduce_sum(input * input, **how))
reduce_log_sum.definition(lambda input, **how: each.log(reduce_sum(input, **how)))


@reduce_log_sum_exp.definition
def _log_sum_exp(input: Operand, axes: Dims, keep_dimensions: bool) -> Operand:
    largest = float(np.finfo(np.float32).max)  # an infinite peak would make NaN of an infinite answer
    peak = clamp(reduce_max(input, axes=axes, keep_dimensions=True), min_value=-largest, max_value=largest)
    rest = reduce_log_sum(each.exp(input - peak), axes=axes, keep_dimensions=keep_dimensions)
    return rest + reshape_to(peak, rest.shape)


def _arg(name: str, which: str, kernel: Callable[..., Any]) -> Primitive[..., Operand]:
    def rule(
        input: Operand, axis: int, *, keep_dimensions: bool = False, output_data_type: DTypeLike = "int32"
    ) -> Result:
        if output_data_type not in ("int32", "int64"):
            raise DTypeError(f"output_data_type must be int32 or int64, not {output_data_type}")
        return Result(shapes.reduce(input.shape, [axis], keep_dimensions), dtypes.parse(output_data_type))

    def compute(x: Array, axis: int, keep_dimensions: bool, output_data_type: DTypeLike) -> Any:
        return kernel(x, axis, keepdims=keep_dimensions)

    return row(
        name, f"The index of the first {which} element along `axis`.", rule, compute, primitive(NUMBERS)
    )


arg_max = _arg("arg_max", "greatest", np.argmax)
arg_min = _arg("arg_min", "least", np.argmin)


@primitive(NUMBERS)
def cumulative_sum(input: Operand, axis: int, *, exclusive: bool = False, reversed: bool = False) -> Result:
    """Running totals along `axis`: without the element itself if `exclusive`, from the end if `reversed`."""
    shapes.check_axes(input.shape, axis)
    return Result(input.shape, input.dtype)


@cumulative_sum.kernel
def _cumulative_sum(x: Array, axis: int, exclusive: bool, reversed: bool) -> Array:
    step = -1 if reversed else 1
    totals = np.moveaxis(x, axis, 0)[::step].cumsum(0, x.dtype)
    if exclusive:
        totals = np.concatenate([np.zeros_like(totals[:1]), totals[:-1]])
    return np.moveaxis(totals[::step], 0, axis)


cumulative_sum.derivative(
    lambda g, y, x, axis, exclusive, reversed: cumulative_sum(
        g, axis, exclusive=exclusive, reversed=not reversed
    )
)
