"""Convolution and its transpose."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from litewebnn import limits
from litewebnn.errors import ShapeError
from litewebnn.graph import Array, Dims, Operand, Result, primitive, shapes
from litewebnn.graph.dtypes import FLOATS
from litewebnn.graph.options import Conv2dOptions, arrange, integers, permutation
from litewebnn.graph.primitive import common_dtype
from litewebnn.ops.linalg import matrix_product
from litewebnn.ops.movement import along, cut, gapped, padded, reshape, reverse, transpose
from litewebnn.ops.reduction import reduce_sum
from litewebnn.ops.windows import cells, pad_image, relayout, unfolded, windows

_PATCHES_AT_ONCE = 1 << 20
"""How many elements of a convolution's patches are unfolded at a time, which bounds its memory."""
_LARGE_BATCH = 8


@primitive(FLOATS)
def conv2d(
    input: Operand,
    filter: Operand,
    *,
    padding: Sequence[int] = (0, 0, 0, 0),
    strides: Sequence[int] = (1, 1),
    dilations: Sequence[int] = (1, 1),
    groups: int = 1,
    input_layout: str = "nchw",
    filter_layout: str = "oihw",
    bias: Operand | None = None,
) -> Result:
    """Slide filters over images, and add a `bias` per output channel.

    `padding` is top, bottom, left, right. `input_layout` is "nchw" or "nhwc", and `filter_layout` is
    "oihw", "hwio", "ohwi" or "ihwo". With as many `groups` as input channels, it is depthwise.
    """
    options = Conv2dOptions(padding, strides, dilations, groups, input_layout, filter_layout)
    shape = shapes.conv2d(input.shape, filter.shape, options)
    shapes.check_equal("bias", bias.shape if bias else None, arrange(shape, input_layout, "c"))
    return Result(shape, common_dtype(input=input, filter=filter, bias=bias))


@conv2d.kernel
def _conv2d(
    x: Array,
    filter: Array,
    padding: Dims,
    strides: Dims,
    dilations: Dims,
    groups: int,
    input_layout: str,
    filter_layout: str,
    bias: Array | None = None,
) -> Array:
    filter = filter.transpose(permutation(filter_layout, "hwio"))
    patches = windows(
        x.transpose(permutation(input_layout, "nhwc")), filter.shape[:2], padding, strides, dilations
    )
    result = _depthwise(patches, filter) if filter.shape[2] == 1 < groups else _dense(patches, filter, groups)
    if bias is not None:
        result += bias
    return result.transpose(permutation("nhwc", input_layout))


def _depthwise(patches: Array, filter: Array) -> Array:
    weights = filter.reshape(*patches.shape[3:], -1)
    result: Array = np.einsum("nhwijc,ijcm->nhwcm", patches, weights, order="C")
    return result.reshape(*patches.shape[:3], -1)


def _dense(patches: Array, filter: Array, groups: int) -> Array:
    batch, height, width = patches.shape[:3]
    depth, outputs = filter.shape[2:]
    weights = filter.reshape(-1, groups, outputs // groups).swapaxes(0, 1)
    grouped = np.moveaxis(patches.reshape(*patches.shape[:5], groups, depth), 5, 0)
    result = np.empty((batch, height, width, outputs), patches.dtype)
    band = max(1, _PATCHES_AT_ONCE // patches[:, 0].size)
    for top in range(0, height, band):
        rows = grouped[:, :, top : top + band].reshape(groups, -1, weights.shape[1])
        result[:, top : top + band] = (
            matrix_product(rows, weights).swapaxes(0, 1).reshape(batch, -1, width, outputs)
        )
    return result


@conv2d.derivative
def _conv2d_derivative(
    g: Operand,
    y: Operand,
    x: Operand,
    filter: Operand,
    filter_layout: str,
    bias: Operand | None = None,
    **how: Any,
) -> tuple[Operand, ...]:
    layout, window = how["input_layout"], arrange(filter.shape, filter_layout, "hw")
    sizes, mirrored = arrange(x.shape, layout, "hw"), relayout(filter, filter_layout, "ihwo")
    return (
        conv_transpose2d(g, mirrored, filter_layout="ohwi", output_sizes=sizes, **how),
        relayout(_filter_gradient(g, x, window, **how), "hwio", filter_layout),
        reduce_sum(g, axes=permutation(layout, "nhw")),
    )


def _filter_gradient(
    g: Operand, x: Operand, window: Dims, groups: int, input_layout: str, strides: Dims, **geometry: Any
) -> Operand:
    """The gradient of the hwio filter of a convolution of `x` whose result has the gradient `g`."""
    g, x = relayout(g, input_layout, "nhwc"), relayout(x, input_layout, "nhwc")
    if (groups, *strides) == (1, 1, 1) and window != (1, 1) and x.shape[0] >= _LARGE_BATCH:
        return _over_the_batch(g, x, **geometry)
    patches = unfolded(x, window, strides=strides, **geometry)
    (places, size, channels), outputs = patches.shape, g.shape[3]
    depth = channels // groups
    if groups == channels == outputs:
        total = reduce_sum(patches * reshape(g, [places, 1, outputs]), axes=[0])
    else:
        rows = transpose(reshape(g, [places, groups, outputs // groups]), permutation=[1, 2, 0])
        columns = transpose(reshape(patches, [places, size, groups, depth]), permutation=[2, 0, 1, 3])
        total = transpose(
            reshape(rows @ reshape(columns, [groups, places, size * depth]), [outputs, size * depth])
        )
    return reshape(total, [*window, depth, outputs])


def _over_the_batch(g: Operand, x: Operand, padding: Dims, dilations: Dims) -> Operand:
    """The filter's gradient with nothing unfolded: `g` slides over each channel of `x`, with examples as channels."""
    images = relayout(x, "nhwc", "chwn")
    sums = conv2d(images, g, padding=padding, strides=dilations, input_layout="nhwc", filter_layout="ihwo")
    return relayout(sums, "ihwo", "hwio")


@primitive(FLOATS)
def conv_transpose2d(
    input: Operand,
    filter: Operand,
    *,
    padding: Sequence[int] = (0, 0, 0, 0),
    strides: Sequence[int] = (1, 1),
    dilations: Sequence[int] = (1, 1),
    output_padding: Sequence[int] = (0, 0),
    output_sizes: Sequence[int] | None = None,
    groups: int = 1,
    input_layout: str = "nchw",
    filter_layout: Literal["iohw", "hwoi", "ohwi"] = "iohw",
    bias: Operand | None = None,
) -> Result:
    """The transpose of `conv2d`: each input cell adds a scaled copy of the filter to the output.

    `padding` (top, bottom, left, right) is cut from the result, and `output_padding` is added at its
    bottom and right. `output_sizes`, a height and a width, stands in for `output_padding`.
    """
    Conv2dOptions(padding, strides, dilations, groups, input_layout)
    shapes.check_rank("input", input.shape, 4)
    shapes.check_rank("filter", filter.shape, 4)
    batch, *image, channels = arrange(input.shape, input_layout, "nhwc")
    depth, *window, outputs = arrange(filter.shape, filter_layout, "ihwo")
    if depth != channels or channels % groups:
        raise ShapeError(
            f"the filter {list(filter.shape)} ({filter_layout}) takes {depth} channels in {groups} groups, "
            f"but the input {list(input.shape)} ({input_layout}) has {channels}"
        )
    limits.check_shape([batch, *spread(image, window, strides, dilations), outputs * groups])
    least = shapes.padded(spread(image, window, strides, dilations), [-cells for cells in padding])
    extra = integers("output_padding", output_padding, least=0, count=2)
    if output_sizes is not None:
        extra = tuple(
            size - base for size, base in zip(integers("output_sizes", output_sizes, least=1, count=2), least)
        )
    sizes = [base + more for base, more in zip(least, extra)]
    if min(sizes) < 1 or not all(0 <= more < stride for more, stride in zip(extra, strides)):
        raise ShapeError(
            f"the output's size {sizes} must be positive, and within the strides {list(strides)} above {list(least)}"
        )
    shapes.check_equal("bias", bias.shape if bias else None, (outputs * groups,))
    shape = arrange((batch, *sizes, outputs * groups), "nhwc", input_layout)
    return Result(
        shape, common_dtype(input=input, filter=filter, bias=bias), output_padding=extra, output_sizes=None
    )


def spread(
    image: Sequence[int], window: Sequence[int], strides: Sequence[int], dilations: Sequence[int] = (1, 1)
) -> Dims:
    """The height and width that a transposed convolution writes to, before any padding is cut."""
    spans = map(shapes.extent, window, dilations)
    return tuple((size - 1) * stride + span for size, stride, span in zip(image, strides, spans))


@conv_transpose2d.kernel
def _conv_transpose2d(
    x: Array,
    filter: Array,
    padding: Dims,
    strides: Dims,
    dilations: Dims,
    output_padding: Dims,
    groups: int,
    input_layout: str,
    filter_layout: str,
    bias: Array | None = None,
) -> Array:
    x = x.transpose(permutation(input_layout, "nhwc"))
    filter = filter.transpose(permutation(filter_layout, "hwio"))
    batch, height, width, channels = x.shape
    rows = x.reshape(-1, groups, channels // groups).swapaxes(0, 1)
    sizes = spread((height, width), filter.shape[:2], strides, dilations)
    result = np.zeros((batch, *sizes, filter.shape[3] * groups), x.dtype)
    for i, j in cells(filter.shape):
        share = matrix_product(rows, filter[i, j].reshape(groups, channels // groups, -1)).swapaxes(0, 1)
        target = result[:, i * dilations[0] :: strides[0], j * dilations[1] :: strides[1]]
        target[:, :height, :width] += share.reshape(batch, height, width, -1)
    result = padded(result, (0, 0, 0, 0), (0, *output_padding, 0))
    top, bottom, left, right = padding
    result = result[:, top : result.shape[1] - bottom, left : result.shape[2] - right]
    return (result if bias is None else result + bias).transpose(permutation("nhwc", input_layout))


@conv_transpose2d.definition
def _convolve_spread_input(
    input: Operand,
    filter: Operand,
    strides: Dims,
    dilations: Dims,
    groups: int,
    input_layout: str,
    filter_layout: str,
    **rest: Any,
) -> Operand:
    """A plain convolution, with the filter reversed, over an input with gaps."""
    x = gapped(gapped(relayout(input, input_layout, "nhwc"), 1, strides[0]), 2, strides[1])
    filter = reverse(relayout(filter, filter_layout, "ihwo"), axes=[1, 2])
    depth, height, width, outputs = filter.shape
    by_group = transpose(
        reshape(filter, [groups, depth // groups, height * width, outputs]), permutation=[0, 3, 2, 1]
    )
    rows, columns = (span - 1 for span in map(shapes.extent, (height, width), dilations))
    full = conv2d(
        x,
        reshape(by_group, [groups * outputs, height, width, depth // groups]),
        padding=(rows, rows, columns, columns),
        dilations=dilations,
        groups=groups,
        input_layout="nhwc",
        filter_layout="ohwi",
    )
    return cut_and_biased(relayout(full, "nhwc", input_layout), input_layout, **rest)


def cut_and_biased(
    full: Operand, layout: str, padding: Dims, output_padding: Dims, bias: Operand | None = None
) -> Operand:
    """The result of a transposed convolution, from all that it writes to."""
    (top, _, left, _), (below, beside) = padding, output_padding
    x = pad_image(full, layout, (0, below, 0, beside))
    sizes = shapes.padded(arrange(x.shape, layout, "hw"), [-cells for cells in padding])
    for axis, start, size in zip(permutation(layout, "hw"), (top, left), sizes):
        x = cut(x, axis, start, size)
    return x + along(bias, [layout.index("c")], 4) if bias else x


@conv_transpose2d.derivative
def _conv_transpose2d_derivative(
    g: Operand,
    y: Operand,
    x: Operand,
    filter: Operand,
    filter_layout: str,
    output_padding: Dims,
    bias: Operand | None = None,
    **how: Any,
) -> tuple[Operand, ...]:
    return (
        conv2d(g, relayout(filter, filter_layout, "ihwo"), filter_layout="ohwi", **how),
        relayout(
            _filter_gradient(x, g, arrange(filter.shape, filter_layout, "hw"), **how), "hwoi", filter_layout
        ),
        reduce_sum(g, axes=permutation(how["input_layout"], "nhw")),
    )
