"""Normalizations: (x - mean) / sqrt(variance + epsilon) * scale + bias."""

from collections.abc import Sequence

from litewebnn.graph import Dims, Operand, Result, primitive, shapes
from litewebnn.graph.dtypes import FLOATS
from litewebnn.graph.options import InputLayout, choice, permutation
from litewebnn.graph.primitive import common_dtype
from litewebnn.ops.elementwise import sqrt
from litewebnn.ops.movement import along
from litewebnn.ops.reduction import divided, reduce_mean


def _rule(input: Operand, axes: Sequence[int], epsilon: float, **parameters: Operand | None) -> Result:
    given = {name: operand.shape for name, operand in parameters.items() if operand}
    return Result(
        shapes.normalization(input.shape, axes, epsilon, **given), common_dtype(input=input, **parameters)
    )


def _mean(x: Operand, axes: Dims) -> Operand:
    return reduce_mean(x, axes=axes, keep_dimensions=True)


def _standardize(x: Operand, axes: Dims, epsilon: float) -> tuple[Operand, Operand]:
    """`x` with a mean of 0 and a variance of 1, and the deviation that it was divided by."""
    centred = x - _mean(x, axes)
    deviation = sqrt(_mean(centred * centred, axes) + epsilon)
    return centred / deviation, deviation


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
    return _affine(_standardize(input, axes, epsilon)[0], axes, **affine)


@layer_normalization.derivative
def _layer_normalization_derivative(
    g: Operand, y: Operand, x: Operand, axes: Dims, epsilon: float, **affine: Operand
) -> list[Operand]:
    def over_the_rest(terms: Operand) -> Operand:
        total = terms.reduce_sum(axes=[axis for axis in range(x.rank) if axis not in axes])
        return total.transpose(permutation=[sorted(axes).index(axis) for axis in axes])

    standard, deviation = _standardize(x, axes, epsilon)
    scaled = _affine(g, axes, affine.get("scale"))
    of_input = (scaled - _mean(scaled, axes) - standard * _mean(scaled * standard, axes)) / deviation
    return [of_input, *(over_the_rest(g * standard if name == "scale" else g) for name in affine)]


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
        _standardize(input, permutation(layout, "hw"), epsilon)[0], permutation(layout, "c"), **affine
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


@primitive(FLOATS, webnn=False, public=False)
def normalize_batch(input: Operand, scale: Operand, bias: Operand, axis: int, epsilon: float) -> Result:
    """`batch_normalization` by the input's own `batch_statistics`."""
    return _rule(input, [axis], epsilon, scale=scale, bias=bias)


def batch_statistics(x: Operand, axis: int) -> tuple[Operand, Operand, Operand]:
    """The mean and the variance of each place along `axis`, with their dimensions kept, and `x` less that mean."""
    others = tuple(i for i in range(x.rank) if i != axis)
    centred = x - (mean := _mean(x, others))
    return mean, _mean(centred * centred, others), centred


@normalize_batch.definition
def _normalize_batch(input: Operand, scale: Operand, bias: Operand, axis: int, epsilon: float) -> Operand:
    _, variance, centred = batch_statistics(input, axis)
    return _affine(
        centred * (along(scale, [axis], input.rank) / sqrt(variance + epsilon)), (axis,), bias=bias
    )


@normalize_batch.derivative
def _normalize_batch_derivative(
    g: Operand, y: Operand, x: Operand, scale: Operand, bias: Operand, axis: int, epsilon: float
) -> list[Operand]:
    """The gradients of a batch's normalization, in as few passes over the large tensors as possible."""
    (_, variance, centred), others = batch_statistics(x, axis), [i for i in range(x.rank) if i != axis]
    deviation, count = sqrt(variance + epsilon), x.size // scale.size
    of_bias, moment = (terms.reduce_sum(axes=others, keep_dimensions=True) for terms in (g, g * centred))
    of_scale = moment / deviation
    explained = centred * divided(of_scale / deviation, count) + divided(of_bias, count)
    of_input = (g - explained) * (along(scale, [axis], x.rank) / deviation)
    return [of_input, of_scale.reshape(scale.shape), of_bias.reshape(bias.shape)]
