"""Normalizations: (x - mean) / sqrt(variance + epsilon) * scale + bias."""

from collections.abc import Sequence

from litewebnn.graph import Dims, Operand, Result, primitive, shapes
from litewebnn.graph.dtypes import FLOATS
from litewebnn.graph.options import InputLayout, choice, permutation
from litewebnn.graph.primitive import common_dtype
from litewebnn.ops.elementwise import sqrt
from litewebnn.ops.movement import along
from litewebnn.ops.reduction import reduce_mean


def _rule(input: Operand, axes: Sequence[int], epsilon: float, **parameters: Operand | None) -> Result:
    given = {name: operand.shape for name, operand in parameters.items() if operand}
    return Result(
        shapes.normalization(input.shape, axes, epsilon, **given), common_dtype(input=input, **parameters)
    )


def _standardize(x: Operand, axes: Dims, epsilon: float) -> Operand:
    centred = x - reduce_mean(x, axes=axes, keep_dimensions=True)
    return centred / sqrt(reduce_mean(centred * centred, axes=axes, keep_dimensions=True) + epsilon)


def _affine(x: Operand, axes: Dims, scale: Operand | None = None, bias: Operand | None = None) -> Operand:
    x = x * along(scale, axes, x.rank) if scale else x
    return x + along(bias, axes, x.rank) if bias else x


@primitive(FLOATS)
def layer_normalization(
    input: Operand,
    *,
    scale: Operand | None = None,
    bias: Operand | None = None,
    axes: Sequence[int] | None = None,
    epsilon: float = 1e-5,
) -> Result:
    """Normalize by the mean and variance along `axes`, by default all but the first.

    `scale` and `bias` have the sizes of those axes, in their order.
    """
    axes = tuple(range(1, input.rank)) if axes is None else axes
    result = _rule(input, axes, epsilon, scale=scale, bias=bias)
    result.settled["axes"] = axes
    return result


@layer_normalization.definition
def _layer_normalization(input: Operand, axes: Dims, epsilon: float, **affine: Operand) -> Operand:
    return _affine(_standardize(input, axes, epsilon), axes, **affine)


@primitive(FLOATS)
def instance_normalization(
    input: Operand,
    *,
    scale: Operand | None = None,
    bias: Operand | None = None,
    epsilon: float = 1e-5,
    layout: str = "nchw",
) -> Result:
    """Normalize each channel of each image by its own mean and variance. `scale` and `bias` are per channel."""
    shapes.check_rank("input", input.shape, 4)
    return _rule(
        input, permutation(choice("layout", layout, InputLayout), "c"), epsilon, scale=scale, bias=bias
    )


@instance_normalization.definition
def _instance_normalization(input: Operand, epsilon: float, layout: str, **affine: Operand) -> Operand:
    return _affine(
        _standardize(input, permutation(layout, "hw"), epsilon), permutation(layout, "c"), **affine
    )


@primitive(FLOATS)
def batch_normalization(
    input: Operand,
    mean: Operand,
    variance: Operand,
    *,
    scale: Operand | None = None,
    bias: Operand | None = None,
    axis: int = 1,
    epsilon: float = 1e-5,
) -> Result:
    """(x - mean) / sqrt(variance + epsilon) * scale + bias, each of them a vector along `axis`."""
    return _rule(input, [axis], epsilon, mean=mean, variance=variance, scale=scale, bias=bias)


@batch_normalization.definition
def _batch_normalization(
    input: Operand, mean: Operand, variance: Operand, axis: int, epsilon: float, **affine: Operand
) -> Operand:
    factor = affine.get("scale", 1) / sqrt(variance + epsilon)
    return _affine(input - along(mean, [axis], input.rank), (axis,), factor, affine.get("bias"))
