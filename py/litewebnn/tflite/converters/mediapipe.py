"""MediaPipe's custom operators. A transform is a 4x4 matrix that takes a crop's x and y to the image's."""

import math
import struct

import numpy as np

from litewebnn import limits, ops
from litewebnn.errors import UnsupportedError
from litewebnn.graph import Dims, Operand, constant, shapes
from litewebnn.graph.options import integers
from litewebnn.ops import pieces
from litewebnn.ops.convolution import spread
from litewebnn.ops.windows import pad_image
from litewebnn.tflite.converters.convolution import transposed
from litewebnn.tflite.converters.registry import Call, converts


@converts("Convolution2DTransposeBias")
def transpose_conv_with_bias(op: Call, x: Operand, filter: Operand, bias: Operand) -> Operand:
    """MediaPipe's transposed convolution. Its options are a C struct, in which a padding of 1 is SAME."""
    padding, stride_w, stride_h = struct.unpack_from("<3i", op.custom_options)
    image, window = x.shape[1:3], filter.shape[1:3]
    strides = integers("strides", (stride_h, stride_w), least=1)
    if padding != 1:
        return transposed(x, filter, bias, (0, 0), spread(image, window, strides), strides)
    sizes = [size * stride for size, stride in zip(image, strides)]
    return transposed(x, filter, bias, shapes.same_padding(sizes, window, strides)[::2], sizes, strides)


def _pooling(op: Call) -> tuple[bool, Dims, Dims]:
    """Whether the padding is SAME, the strides and the window. The options are a C struct here too."""
    padding, stride_w, stride_h, width, height, activation = struct.unpack_from("<6i", op.custom_options)
    if activation:
        raise UnsupportedError("a fused activation is not supported")
    window = integers("the window", (height, width), least=1)
    limits.check("the cells of a window", height * width, limits.PIECES)
    return padding == 1, integers("strides", (stride_h, stride_w), least=1), window


@converts("MaxPoolingWithArgmax2D")
def max_pool_with_places(op: Call, x: Operand) -> list[Operand]:
    """The largest of each window, and its cell's number, row by row. MediaPipe adds 0.1, as the number is a float."""
    is_same, strides, window = _pooling(op)
    if is_same:
        x = pad_image(x, "nhwc", shapes.same_padding(x.shape[1:3], window, strides), -np.inf)
    batch, height, width, channels = x.shape
    counts = shapes.positions((height, width), window, strides, (1, 1))

    def cell(*start: int) -> Operand:
        rows, columns = (range(at, at + n * step, step) for at, n, step in zip(start, counts, strides))
        return pieces.pick(x, [range(batch), rows, columns, range(channels)])

    best = cell(0, 0)
    places = pieces.filled(best.shape, 0.1, x.dtype)
    for column, row in [*np.ndindex(window[::-1])][1:]:  # LiteRT takes the first of equals, column by column
        other = cell(row, column)
        places = ops.where(ops.greater(other, best), x.like(row * window[1] + column + 0.1), places)
        best = ops.max(best, other)
    return [best, places]


@converts("MaxUnpooling2D")
def max_unpool(op: Call, x: Operand, places: Operand) -> Operand:
    """Make a window of each value, which is zero but for the cell that `places` names."""
    _, strides, (rows, columns) = _pooling(op)
    if strides != (rows, columns) or places.type != x.type:
        raise UnsupportedError("it needs windows that just touch, and the places of MaxPoolingWithArgmax2D")
    batch, height, width, channels = x.shape
    x, places = (ops.reshape(y, [batch * height, 1, width, 1, channels]) for y in (x, ops.floor(places)))
    cells = x.like(np.arange(rows * columns).reshape(rows, 1, columns, 1))
    windows = ops.where(ops.equal(places, cells), x, x.like(0))
    return ops.reshape(windows, [batch, height * rows, width * columns, channels])


@converts("Landmarks2TransformMatrix")
def landmarks_to_transform(op: Call, landmarks: Operand) -> Operand:
    """The crop around some landmarks, rotated so that the line between two of them has a given angle."""
    options = op.attributes()
    if "subset_idxs" not in options:
        raise UnsupportedError("only version 2 of this operator is supported")
    points = pieces.span(ops.reshape(landmarks, [landmarks.size // 3, 3]), 1, 0, 2)
    line = points.gather([options["right_rotation_idx"]]) - points.gather([options["left_rotation_idx"]])
    cos, sin = math.cos(options["target_rotation_radians"]), math.sin(options["target_rotation_radians"])
    across = line / ops.reduce_l2(line) @ [[cos, -sin], [sin, cos]]
    axes = ops.concat([across, across @ [[0, 1], [-1, 0]]], 0)  # the crop's x and y in the image, as rows

    rotated = points.gather(options["subset_idxs"]) @ ops.transpose(axes)
    low, high = (end(rotated, axes=[0], keep_dimensions=True) for end in (ops.reduce_min, ops.reduce_max))
    size = (high - low) * [options["scale_x"], options["scale_y"]]
    steps = ops.transpose(axes) * (size / [options["output_width"], options["output_height"]])
    corner = ops.transpose((low + high - size) / 2 @ axes)
    top = ops.concat([steps, pieces.filled([2, 1], 0, "float32"), corner], 1)
    return ops.reshape(ops.concat([top, constant(np.eye(4)[2:], "float32")], 0), [1, 4, 4])


def _transformed(points: Operand, transform: Operand) -> Operand:
    columns = ops.transpose(pieces.span(ops.reshape(transform, [4, 4]), 0, 0, 2))
    return points @ pieces.span(columns, 0, 0, 2) + pieces.span(columns, 0, 3, 4)


@converts("TransformLandmarks")
def transform_landmarks(op: Call, landmarks: Operand, transform: Operand) -> Operand:
    depth = landmarks.shape[2]
    moved = _transformed(pieces.span(landmarks, 2, 0, 2), transform)
    return pieces.join([moved, pieces.span(landmarks, 2, 2, depth)], 2)


@converts("TransformTensorBilinear")
def transform_tensor(op: Call, image: Operand, transform: Operand) -> Operand:
    """Sample a crop of the image at its pixels' centres. What falls outside it is zero."""
    _, height, width, channels = image.shape
    options = op.attributes()
    rows, columns = options["output_height"], options["output_width"]
    limits.check_shape([rows, columns])
    centres = np.indices((rows, columns))[::-1].reshape(2, -1).T + 0.5
    places = _transformed(constant(centres, "float32"), transform) - 0.5
    last = places.like([width - 1, height - 1])
    inside = ops.min(ops.max(places, places.like(0)), last)

    corners = np.array([[0, 0], [1, 0], [0, 1], [1, 1]])[:, None]
    below = ops.floor(inside)
    cells = ops.cast(ops.reduce_sum(ops.min(below + corners, last) * [1, width], axes=[2]), "int32")
    shares = (1 - abs(corners - (inside - below))) * ops.cast(ops.equal(inside, places), "float32")
    samples = ops.gather(ops.reshape(image, [height * width, channels]), cells)
    mixed = ops.reduce_sum(samples * ops.reduce_product(shares, axes=[2], keep_dimensions=True), axes=[0])
    return ops.reshape(mixed, [1, rows, columns, channels])
