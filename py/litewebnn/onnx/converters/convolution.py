"""Convolution and its transpose, over one, two or three axes. ONNX's images are nchw."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from litewebnn import limits, ops
from litewebnn.graph import Operand, shapes
from litewebnn.graph.options import integers
from litewebnn.onnx.converters.registry import Call, Ints, Maybe, converts, reshaped
from litewebnn.onnx.converters.sliding import Sliding, options_of, slidings
from litewebnn.ops import pieces
from litewebnn.ops.windows import pad_image

Convolve = Callable[[Operand, Operand, Maybe, Sequence[Sliding]], Operand]
"""A function of an image, a filter, a bias, and how it slides along two axes."""


def _at_any_rank(
    convolve: Convolve, x: Operand, filter: Operand, bias: Maybe, axes: Sequence[Sliding]
) -> Operand:
    """A sequence is an image of one row. In a volume, each slice of the filter goes over a batch of slices."""
    if len(axes) == 2:
        return convolve(x, filter, bias, axes)
    if len(axes) == 1:
        row = reshaped(filter, shapes.replaced(filter.shape, 2, 1, filter.shape[2]))
        y = convolve(pieces.with_axis(x, 2), row, bias, [Sliding(), *axes])
        return ops.reshape(y, shapes.replaced(y.shape, 2))
    (depth, *rest), order = axes, [0, 2, 1, *range(3, x.rank)]
    x = ops.pad(x, *(shapes.replaced((0,) * x.rank, 2, cells) for cells in (depth.before, depth.after)))
    x, reach = ops.transpose(x, permutation=order), (depth.places - 1) * depth.stride + 1

    def share(tap: int, own: Operand) -> Operand:
        slices = ops.cut(x, 1, tap * depth.dilation, reach, depth.stride)
        images = ops.reshape(slices, [x.shape[0] * depth.places, *x.shape[2:]])
        return _at_any_rank(convolve, images, own, None if tap else bias, rest)

    y = reduce(ops.add, (share(*tap) for tap in enumerate(pieces.unstack(filter, 2))))
    return ops.transpose(ops.reshape(y, [x.shape[0], depth.places, *y.shape[1:]]), permutation=order)


@converts("Conv", like=slidings)
def convolve(
    op: Call,
    x: Operand,
    filter: Operand,
    bias: Maybe = None,
    *,
    group: int = 1,
    kernel_shape: Ints = (),
    **sliding: Any,
) -> Operand:
    def on_images(x: Operand, filter: Operand, bias: Maybe, axes: Sequence[Sliding]) -> Operand:
        return ops.conv2d(x, filter, bias=bias, groups=group, **options_of(axes))

    return _at_any_rank(on_images, x, filter, bias, slidings(x.shape[2:], filter.shape[2:], **sliding))


@converts("ConvTranspose", like=slidings)
def convolve_transposed(
    op: Call,
    x: Operand,
    filter: Operand,
    bias: Maybe = None,
    *,
    auto_pad: str = "NOTSET",
    group: int = 1,
    kernel_shape: Ints = (),
    output_padding: Ints = (),
    output_shape: Ints = (),
    **sliding: Any,
) -> Operand:
    """`before` and `after` are cut from all that the filter writes to. Where one is negative, zeros are added."""
    axes, rank = [], x.rank - 2
    extras = integers("output_padding", output_padding or [0] * rank, least=0, count=rank)
    for i, axis in enumerate(slidings(x.shape[2:], filter.shape[2:], **sliding)):
        before, after = axis.before, axis.after
        if output_shape or auto_pad.startswith("SAME"):
            wanted = output_shape[i - rank] if output_shape else axis.size * axis.stride
            total = (axis.size - 1) * axis.stride + axis.extent + extras[i] - wanted
            before = max(0, total // 2 if auto_pad == "SAME_UPPER" else total - total // 2)
            after = total - before
        axes.append(axis._replace(before=before, after=after - extras[i]))

    def on_images(x: Operand, filter: Operand, bias: Maybe, axes: Sequence[Sliding]) -> Operand:
        how, (below, beside) = options_of(axes), (max(0, -axis.after) for axis in axes)
        how["padding"] = [max(0, cells) for cells in how["padding"]]
        if below < axes[0].stride and beside < axes[1].stride:
            return ops.conv_transpose2d(
                x, filter, bias=bias, groups=group, output_padding=(below, beside), **how
            )
        y = pad_image(ops.conv_transpose2d(x, filter, groups=group, **how), "nchw", (0, below, 0, beside))
        return y + ops.along(bias, [1], 4) if bias else y

    for i, axis in enumerate(axes[:-2]):  # along these it is a plain convolution over an input with gaps
        limits.check_shape([axis.size * axis.stride + axis.extent, x.size // axis.size])
        x, filter = ops.gapped(x, 2 + i, axis.stride), ops.reverse(filter, axes=[2 + i])
        before, after = (axis.extent - 1 - cells for cells in (axis.before, axis.after))
        x = pieces.span(x, 2 + i, max(0, -before), x.shape[2 + i] - max(0, -after))
        axes[i] = Sliding(x.shape[2 + i], axis.window, 1, axis.dilation, max(0, before), max(0, after))
    return _at_any_rank(on_images, x, filter, bias, axes)
