"""Convolution and pooling. LiteRT's images are nhwc."""

import struct
from collections.abc import Sequence

from litewebnn import ops
from litewebnn.graph import Dims, Operand, shapes
from litewebnn.ops.convolution import spread
from litewebnn.ops.windows import pad_image
from litewebnn.tflite.converters.registry import Call, converts
from litewebnn.tflite.flatbuffer import enum_name

Ints = Sequence[int]


def _is_same(op: Call) -> bool:
    return enum_name("Padding", op.options.padding) == "SAME"


def _strides(op: Call) -> Dims:
    return op.options.stride_h, op.options.stride_w


def _padding(op: Call, x: Operand, window: Ints, dilations: Ints = (1, 1)) -> Dims:
    return (
        shapes.same_padding(x.shape[1:3], window, _strides(op), dilations) if _is_same(op) else (0, 0, 0, 0)
    )


@converts("CONV_2D", "DEPTHWISE_CONV_2D")
def conv_2d(op: Call, x: Operand, filter: Operand, bias: Operand | None = None) -> Operand:
    # The stored depth multiplier can be 0 or stale, so groups come from the shapes.
    depthwise = op.kind == "DEPTHWISE_CONV_2D"
    dilations = op.options.dilation_h_factor, op.options.dilation_w_factor
    return ops.conv2d(
        x,
        filter,
        bias=bias,
        padding=_padding(op, x, filter.shape[1:3], dilations),
        strides=_strides(op),
        dilations=dilations,
        groups=x.shape[3] if depthwise else max(1, x.shape[3] // filter.shape[3]),
        input_layout="nhwc",
        filter_layout="ihwo" if depthwise else "ohwi",
    )


@converts("AVERAGE_POOL_2D", "MAX_POOL_2D")
def pool_2d(op: Call, x: Operand) -> Operand:
    pool = {"AVERAGE_POOL_2D": ops.average_pool2d, "MAX_POOL_2D": ops.max_pool2d}[op.kind]
    window = op.options.filter_height, op.options.filter_width
    return pool(
        x, window_dimensions=window, padding=_padding(op, x, window), strides=_strides(op), layout="nhwc"
    )


@converts("TRANSPOSE_CONV")
def transpose_conv(
    op: Call, shape: Operand, filter: Operand, x: Operand, bias: Operand | None = None
) -> Operand:
    sizes = op.ints(shape)[1:3]
    top, _, left, _ = (
        shapes.same_padding(sizes, filter.shape[1:3], _strides(op)) if _is_same(op) else (0,) * 4
    )
    return _transposed(x, filter, bias, _strides(op), (top, left), sizes)


@converts("Convolution2DTransposeBias")
def transpose_conv_with_bias(op: Call, x: Operand, filter: Operand, bias: Operand) -> Operand:
    """MediaPipe's. Its options are a C struct, in which a padding of 1 is SAME."""
    padding, stride_w, stride_h = struct.unpack_from("<3i", op.custom_options)
    image, window, strides = x.shape[1:3], filter.shape[1:3], (stride_h, stride_w)
    cuts = [max(0, k - (n - 1) % s - 1) if padding == 1 else 0 for n, k, s in zip(image, window, strides)]
    sizes = [size - cut for size, cut in zip(spread(image, window, strides), cuts)]
    return _transposed(x, filter, bias, strides, [cut // 2 for cut in cuts], sizes)


def _transposed(
    x: Operand, filter: Operand, bias: Operand | None, strides: Ints, start: Ints, sizes: Ints
) -> Operand:
    """The part of a transposed convolution that has `sizes` and begins at `start`. It is zero beyond its end."""
    full = spread(x.shape[1:3], filter.shape[1:3], strides)
    below, beside = (size - first - wanted for size, first, wanted in zip(full, start, sizes))
    padding = start[0], max(below, 0), start[1], max(beside, 0)
    result = ops.conv_transpose2d(
        x, filter, padding=padding, strides=strides, input_layout="nhwc", filter_layout="ohwi"
    )
    result = pad_image(result, "nhwc", (0, max(-below, 0), 0, max(-beside, 0)))
    return result + bias if bias else result
