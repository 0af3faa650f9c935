"""What convolution and pooling share: layouts, and windows that slide over an image."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
from numpy.lib.stride_tricks import as_strided

from litewebnn.graph import Array, Operand, shapes
from litewebnn.graph.options import arrange, permutation
from litewebnn.ops.movement import pad, padded, reshape, transpose

Ints = Sequence[int]


def relayout(x: Operand, source: str, target: str) -> Operand:
    return x if source == target else transpose(x, permutation=permutation(source, target))


def pad_image(x: Operand, layout: str, padding: Ints, value: float = 0) -> Operand:
    top, bottom, left, right = padding
    before, after = arrange((0, top, left, 0), "nhwc", layout), arrange((0, bottom, right, 0), "nhwc", layout)
    return pad(x, before, after, value=value) if any(padding) else x


def windows(x: Array, window: Ints, padding: Ints, strides: Ints, dilations: Ints, fill: float = 0) -> Array:
    """Every window of an nhwc image, as a view [batch, row, column, window row, window column, channel]."""
    top, bottom, left, right = padding
    x = padded(x, (0, top, left, 0), (0, bottom, right, 0), value=fill)
    places = shapes.positions(x.shape[1:3], window, strides, dilations)
    batch, row, column, channel = x.strides
    steps = row * strides[0], column * strides[1], row * dilations[0], column * dilations[1]
    return as_strided(
        x, (x.shape[0], *places, *window, x.shape[3]), (batch, *steps, channel), writeable=False
    )


def side_by_side(x: Operand, layout: str, window: Ints, strides: Ints, dilations: Ints) -> Operand:
    """An image in which the windows of `x` lie next to each other, with no overlap and no gap."""
    places = shapes.positions(arrange(x.shape, layout, "hw"), window, strides, dilations)
    for axis, count, size, stride, dilation in zip(
        permutation(layout, "hw"), places, window, strides, dilations
    ):
        picked = np.add.outer(np.arange(count) * stride, np.arange(size) * dilation).ravel()
        x = x if np.array_equal(picked, range(x.shape[axis])) else x.gather(picked, axis=axis)
    return x


def unfolded(x: Operand, window: Ints, padding: Ints, strides: Ints, dilations: Ints) -> Operand:
    """`windows` of an operand, as [place, cell of the window, channel]."""
    x = pad_image(x, "nhwc", padding)
    batch, height, width, channels = x.shape
    pixels = np.arange(height * width, dtype=np.int32).reshape(1, height, width, 1)
    picked = windows(pixels, window, (0, 0, 0, 0), strides, dilations).ravel()
    if not np.array_equal(picked, pixels.ravel()):
        x = reshape(x, [batch, height * width, channels]).gather(picked, axis=1)
    size = window[0] * window[1]
    return reshape(x, [x.size // size // channels, size, channels])


def cells(window: Ints) -> Iterator[tuple[int, int]]:
    """The row and column of each cell of a window."""
    return product(range(window[0]), range(window[1]))
