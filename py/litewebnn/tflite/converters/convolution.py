"""Convolution and pooling. LiteRT's images are nhwc."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from litewebnn import limits, ops
from litewebnn.graph import Array, Dims, Operand, shapes
from litewebnn.graph.options import arrange, integers
from litewebnn.ops.convolution import spread
from litewebnn.ops.pieces import filled
from litewebnn.ops.windows import pad_image
from litewebnn.tflite.converters.activation import clipped
from litewebnn.tflite.converters.linalg import accumulator_bias, integer_weights, is_dynamic
from litewebnn.tflite.converters.registry import Call, converts

Ints = Sequence[int]
_POOLS = {
    "AVERAGE_POOL_2D": ops.average_pool2d,
    "MAX_POOL_2D": ops.max_pool2d,
    "L2_POOL_2D": ops.average_pool2d,
}


def _strides(op: Call, axes: str = "hw") -> Dims:
    return integers("strides", [getattr(op.options, f"stride_{axis}") for axis in axes], least=1)


def _dilations(op: Call, axes: str = "hw") -> Dims:
    return integers(
        "dilations", [getattr(op.options, f"dilation_{axis}_factor", 1) for axis in axes], least=1
    )


def _geometry(op: Call, image: Ints, window: Ints, axes: str = "hw") -> dict[str, Any]:
    """The options by which a window slides over an image."""
    strides, dilations = _strides(op, axes), _dilations(op, axes)
    is_valid = op.enum("Padding", "padding") == "VALID"
    padding = (0, 0) * len(axes) if is_valid else shapes.same_padding(image, window, strides, dilations)
    return {"padding": padding, "strides": strides, "dilations": dilations}


def _too_small(x: Operand, window: Ints, channels: int, geometry: Mapping[str, Dims]) -> Operand | None:
    """The empty result for an image that the window doesn't fit into."""
    padded_image = shapes.padded(x.shape[1:3], geometry["padding"])
    spans = map(shapes.extent, window, geometry["dilations"])
    places = [
        max(0, (size - span) // stride + 1)
        for size, span, stride in zip(padded_image, spans, geometry["strides"])
    ]
    return None if all(places) else filled([x.shape[0], *places, channels], 0, x.dtype)


def _convolve(
    op: Call, x: Operand, filter: Operand, bias: Operand | None, layout: str, groups: int
) -> Operand:
    *window, outputs = arrange(filter.shape, layout, "hwo")
    geometry = _geometry(op, x.shape[1:3], window)
    if nothing := _too_small(x, window, outputs, geometry):
        return nothing
    filter = ops.cast_to(filter, x.dtype)
    return ops.conv2d(
        x, filter, bias=bias, groups=groups, input_layout="nhwc", filter_layout=layout, **geometry
    )


@converts("CONV_2D")
def conv_2d(op: Call, x: Operand, filter: Operand, bias: Operand | None = None) -> Operand:
    groups = max(1, x.shape[3] // filter.shape[3])
    if is_dynamic(op) and (node := integer_weights(op, filter)):
        filter = ops.dynamic_weights(*node.inputs[:2])
    return clipped(op, _convolve(op, x, filter, accumulator_bias(op, bias), "ohwi", groups))


@converts("DEPTHWISE_CONV_2D")
def depthwise_conv_2d(op: Call, x: Operand, filter: Operand, bias: Operand | None = None) -> Operand:
    # The stored depth multiplier can be 0 or stale, so it comes from the shapes.
    return clipped(op, _convolve(op, x, filter, accumulator_bias(op, bias), "ihwo", groups=x.shape[3]))


@converts(*_POOLS)
def pool_2d(op: Call, x: Operand) -> Operand:
    """LiteRT's L2 pool is the root of the mean of squares, where WebNN's is that of their sum."""
    window, is_l2 = (op.options.filter_height, op.options.filter_width), op.kind == "L2_POOL_2D"
    geometry = _geometry(op, x.shape[1:3], window)
    if nothing := _too_small(x, window, x.shape[3], geometry):
        return nothing
    pooled = _POOLS[op.kind](x * x if is_l2 else x, window_dimensions=window, layout="nhwc", **geometry)
    return clipped(op, ops.sqrt(pooled) if is_l2 else pooled)


@converts("TRANSPOSE_CONV")
def transpose_conv(
    op: Call, shape: Operand, filter: Operand, x: Operand, bias: Operand | None = None
) -> Operand:
    sizes = op.ints(shape)[1:3]
    start = _geometry(op, sizes, filter.shape[1:3])["padding"][::2]
    return clipped(op, transposed(x, filter, accumulator_bias(op, bias, x_at=2), start, sizes, _strides(op)))


def transposed(
    x: Operand,
    filter: Operand,
    bias: Operand | None,
    start: Ints,
    sizes: Ints,
    strides: Ints,
    dilations: Ints = (1, 1),
) -> Operand:
    """The part of a transposed convolution that has `sizes` and begins at `start`. Beyond its end it is zero."""
    full = spread(x.shape[1:3], filter.shape[1:3], strides, dilations)
    below, beside = (size - first - wanted for size, first, wanted in zip(full, start, sizes))
    padding = start[0], max(below, 0), start[1], max(beside, 0)
    result = ops.conv_transpose2d(
        x,
        filter,
        padding=padding,
        strides=strides,
        dilations=dilations,
        input_layout="nhwc",
        filter_layout="ohwi",
    )
    result = pad_image(result, "nhwc", (0, max(-below, 0), 0, max(-beside, 0)))
    return result + bias if bias else result


def _slices_as_channels(x: Operand, depths: Array) -> Operand:
    """A volume as a batch of images: for each output depth, the `depths[tap]` that it reads, side by side."""
    batch, depth, *image, channels = x.shape
    with_zeros = ops.pad(x, [0] * 5, [0, 1, 0, 0, 0])
    taps = [with_zeros.gather(np.where((row >= 0) & (row < depth), row, depth), axis=1) for row in depths]
    return ops.reshape(ops.concat(taps, 4), [batch * depths.shape[1], *image, len(taps) * channels])


def _as_volume(images: Operand, batch: int) -> Operand:
    return ops.reshape(images, [batch, images.shape[0] // batch, *images.shape[1:]])


@converts("CONV_3D")
def conv_3d(op: Call, x: Operand, filter: Operand, bias: Operand | None = None) -> Operand:
    taps, height, width, channels, outputs = filter.shape
    (before, after), (stride,), (dilation,) = _geometry(op, x.shape[1:2], [taps], "d").values()
    (count,) = shapes.positions([before + x.shape[1] + after], [taps], [stride], [dilation])
    limits.check_shape([taps, count])
    images = _slices_as_channels(
        x, np.add.outer(np.arange(taps) * dilation, np.arange(count) * stride) - before
    )
    flat = ops.reshape(
        ops.transpose(filter, permutation=[1, 2, 0, 3, 4]), [height, width, taps * channels, outputs]
    )
    return _as_volume(clipped(op, _convolve(op, images, flat, bias, "hwio", groups=1)), x.shape[0])


@converts("CONV_3D_TRANSPOSE")
def conv_3d_transpose(
    op: Call, shape: Operand, filter: Operand, x: Operand, bias: Operand | None = None
) -> Operand:
    taps, height, width, outputs, channels = filter.shape
    depth, *sizes = op.ints(shape)[1:4]
    (stride,), (dilation,) = _strides(op, "d"), _dilations(op, "d")
    before, *start = _geometry(op, [depth, *sizes], filter.shape[:3], "dhw")["padding"][::2]
    limits.check_shape([taps, depth])
    sources, gaps = np.divmod(np.arange(depth) + before - np.arange(taps)[:, None] * dilation, stride)
    images = _slices_as_channels(x, np.where(gaps == 0, sources, -1))
    flat = ops.reshape(
        ops.transpose(filter, permutation=[3, 1, 2, 0, 4]), [outputs, height, width, taps * channels]
    )
    return _as_volume(
        clipped(op, transposed(images, flat, bias, start, sizes, _strides(op), _dilations(op))), x.shape[0]
    )
