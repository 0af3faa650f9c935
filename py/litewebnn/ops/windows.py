"""What convolution and pooling share: layouts, and windows that slide over an image."""

from collections.abc import Iterator, Sequence
from itertools import product

from numpy.lib.stride_tricks import as_strided

from litewebnn.graph import Array, Operand, shapes
from litewebnn.graph.options import arrange, permutation
from litewebnn.ops.movement import pad, padded, transpose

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


def cells(window: Ints) -> Iterator[tuple[int, int]]:
    """The row and column of each cell of a window."""
    return product(range(window[0]), range(window[1]))
