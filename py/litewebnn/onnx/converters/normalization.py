"""Normalizations, and dropout. `stash_type` asks for float32 inside, which is how all of a graph computes."""

import math

import numpy as np

from litewebnn import limits, ops
from litewebnn.graph import Operand, shapes
from litewebnn.onnx.converters.registry import Call, Ints, Maybe, chosen, converts, refuse
from litewebnn.ops import pieces

_LEAST_EPSILON = 1e-37
"""What stands for an epsilon of 0, which the graph's operators don't take."""


def _mean(x: Operand, axes: Ints) -> Operand:
    return ops.reduce_mean(x, axes=axes, keep_dimensions=True)


def standardized(x: Operand, axes: Ints, epsilon: float, scale: Maybe = None, bias: Maybe = None) -> Operand:
    """`x` with a mean of 0 and a variance of 1 along `axes`, times `scale` and plus `bias`, which broadcast."""
    sizes, epsilon = tuple(x.shape[axis] for axis in axes), max(epsilon, _LEAST_EPSILON)
    if all(each.shape == sizes for each in (scale, bias) if each):
        return ops.layer_normalization(x, scale=scale, bias=bias, axes=axes, epsilon=epsilon)
    y = ops.layer_normalization(x, axes=axes, epsilon=epsilon)
    y = y * scale if scale else y
    return y + bias if bias else y


def root_mean_square_norm(x: Operand, axes: Ints, epsilon: float, scale: Operand) -> Operand:
    return x / ops.sqrt(_mean(x * x, axes) + epsilon) * scale


@converts("LayerNormalization")
def layer_norm(
    op: Call,
    x: Operand,
    scale: Operand,
    bias: Maybe = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> list[Operand]:
    axes = range(shapes.axis_of(axis, x.rank), x.rank)
    y = standardized(x, axes, epsilon, scale, bias)
    if len(op.outputs) == 1:
        return [y]
    centred = x - (mean := _mean(x, axes))
    return [y, mean, ops.reciprocal(ops.sqrt(_mean(centred * centred, axes) + epsilon))]


@converts("RMSNormalization", "SimplifiedLayerNormalization")
def rms_norm(
    op: Call, x: Operand, scale: Operand, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
) -> Operand:
    return root_mean_square_norm(x, range(shapes.axis_of(axis, x.rank), x.rank), epsilon, scale)


@converts("BatchNormalization")
def batch_norm(
    op: Call,
    x: Operand,
    scale: Operand,
    bias: Operand,
    mean: Operand,
    variance: Operand,
    *,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    spatial: int = 1,
    training_mode: int = 0,
) -> list[Operand]:
    refuse(statistics_for_each_pixel=not spatial)
    running = []
    if training_mode:
        own = [ops.reshape(each, [each.size]) for each in ops.batch_statistics(x, 1)[:2]]
        running = [old * momentum + new * (1 - momentum) for old, new in zip((mean, variance), own)]
        mean, variance = own
    how = {"scale": scale, "bias": bias}
    y = ops.batch_normalization(
        x, mean, variance, axis=min(1, x.rank - 1), epsilon=max(epsilon, _LEAST_EPSILON), **how
    )
    return [y, *running]


def _by_group(x: Operand, groups: int, epsilon: float) -> Operand:
    rows = ops.reshape_to(x, [x.shape[0], groups, math.prod(x.shape[1:]) // groups])
    return ops.reshape_to(standardized(rows, [2], epsilon), x.shape)


@converts("InstanceNormalization")
def instance_norm(op: Call, x: Operand, scale: Operand, bias: Operand, *, epsilon: float = 1e-5) -> Operand:
    if x.rank == 4:
        return ops.instance_normalization(x, scale=scale, bias=bias, epsilon=max(epsilon, _LEAST_EPSILON))
    return _by_group(x, x.shape[1], epsilon) * ops.along(scale, [1], x.rank) + ops.along(bias, [1], x.rank)


@converts("GroupNormalization")
def group_norm(
    op: Call,
    x: Operand,
    scale: Operand,
    bias: Operand,
    *,
    num_groups: int,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> Operand:
    """Before opset 21, the scale and the bias have a value for each group."""
    places = np.arange(x.shape[1]) * scale.size // x.shape[1]
    scale, bias = (ops.along(each.gather(places), [1], x.rank) for each in (scale, bias))
    return _by_group(x, num_groups, epsilon) * scale + bias


@converts("MeanVarianceNormalization")
def mean_variance_norm(op: Call, x: Operand, *, axes: Ints = (0, 2, 3), epsilon: float = 1e-9) -> Operand:
    along = op.axes(axes or None, x.rank)
    centred = x - _mean(x, along)
    return centred / (ops.sqrt(_mean(centred * centred, along)) + epsilon)


@converts("LpNormalization")
def unit_norm(op: Call, x: Operand, *, axis: int = -1, p: int = 2) -> Operand:
    norm = chosen("p", p, {1: ops.reduce_l1, 2: ops.reduce_l2})
    length = norm(x, axes=[shapes.axis_of(axis, x.rank)], keep_dimensions=True)
    return x / ops.max(length, x.like(np.finfo(x.dtype).tiny))


@converts("LRN")
def local_response_norm(
    op: Call, x: Operand, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1
) -> Operand:
    limits.check_shape([x.shape[1]] * 2)
    offsets = np.arange(x.shape[1]) - np.arange(x.shape[1])[:, None]
    neighbours = x.like((offsets >= -((size - 1) // 2)) & (offsets <= size // 2)) * (alpha / size)
    squares = ops.reshape_to(
        x * x, [*x.shape[:2], *(x.shape[2:] if x.rank == 4 else (1, math.prod(x.shape[2:])))]
    )
    energy = ops.conv2d(squares, ops.reshape(neighbours, [*neighbours.shape, 1, 1])) + bias
    return x * ops.reshape_to(energy, x.shape) ** -beta


@converts("Dropout")
def dropout(
    op: Call, x: Operand, rate: Maybe = None, is_training: Maybe = None, *, ratio: float = 0.5, seed: int = 0
) -> list[Operand]:
    refuse(training_mode=is_training and op.number(is_training) and (not rate or op.value(rate).any()))
    return [x, pieces.filled(x.shape, 1, "uint8" if op.opset > 9 else x.dtype)]
