"""Pools. Their stride is their window unless it is given. One of sequences pools images that are one row high."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from litewebnn import ops
from litewebnn.autograd.data import FLOAT
from litewebnn.autograd.tensor import Tensor, promoted
from litewebnn.errors import ShapeError
from litewebnn.graph import Dims, Operand, shapes
from litewebnn.graph.options import InputLayout, Pool2dOptions, arrange, choice, permutation
from litewebnn.nn.arguments import Sizes, check_axes, sizes
from litewebnn.nn.module import Module
from litewebnn.ops.windows import pad_image, relayout


class _Pool(Module):
    _axes: ClassVar[int] = 2

    def _pair(self, name: str, given: Sizes, least: int = 1) -> Dims:
        return (least,) * (2 - self._axes) + sizes(name, given, self._axes, least)

    def forward(self, x: Tensor) -> Any:
        (x,) = promoted(x, least=FLOAT)
        if self._axes == 2:
            check_axes(self, x, "batch", "channels", "height", "width")
            return self._pooled(x)
        check_axes(self, x, "batch", "channels", "length")
        return self._pooled(x.unsqueeze(2)).squeeze(2)

    def _pooled(self, images: Tensor) -> Any:
        raise NotImplementedError


class _Sliding(_Pool):
    def __init__(
        self, window: Sizes, stride: Sizes | None, padding: Sizes, dilation: Sizes, ceil: bool, layout: str
    ):
        strides, dilations = (
            self._pair("stride", window if stride is None else stride),
            self._pair("dilation", dilation),
        )
        window, (above, beside) = self._pair("kernel_size", window), self._pair("padding", padding, least=0)
        if above > window[0] // 2 or beside > window[1] // 2:
            raise ShapeError(
                f"a padding of {padding} is more than half the window {list(window[-self._axes :])}"
            )
        self.options = Pool2dOptions(window, (above, above, beside, beside), strides, dilations, layout)
        self.ceil_mode = ceil

    def _geometry(self, images: Tensor) -> dict[str, Any]:
        """Rounding up lets in no window that starts past the image."""
        options = vars(self.options)
        if not self.ceil_mode:
            return options
        spans = map(shapes.extent, options["window_dimensions"], options["dilations"])
        axes = zip(
            arrange(images.shape, options["layout"], "hw"), options["padding"][::2], spans, options["strides"]
        )
        counts = [
            min(-((span - size - 2 * side) // stride), (size + side - 1) // stride) + 1
            for size, side, span, stride in axes
        ]
        return options | {"output_sizes": counts}


class MaxPool2d(_Sliding):
    """The greatest element of each window of "nchw" or "nhwc" images."""

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        *,
        ceil_mode: bool = False,
        layout: str = "nchw",
    ):
        super().__init__(kernel_size, stride, padding, dilation, ceil_mode, layout)

    def _pooled(self, images: Tensor) -> Any:
        return images.max_pool2d(**self._geometry(images))


class MaxPool1d(MaxPool2d):
    """The greatest element of each window of [batch, channels, length]."""

    _axes = 1


class AvgPool2d(_Sliding):
    """The mean of each window of "nchw" or "nhwc" images. Padding counts as zeros, if `count_include_pad`."""

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        *,
        layout: str = "nchw",
    ):
        super().__init__(kernel_size, stride, padding, 1, ceil_mode, layout)
        self.count_include_pad = count_include_pad

    def _pooled(self, images: Tensor) -> Any:
        pool = _average_with_zeros if self.count_include_pad else ops.average_pool2d
        return Tensor.apply(pool, images, **self._geometry(images))


def _average_with_zeros(x: Operand, padding: Dims, layout: str, **geometry: Any) -> Operand:
    return ops.average_pool2d(pad_image(x, layout, padding), layout=layout, **geometry)


class AvgPool1d(AvgPool2d):
    """The mean of each window of [batch, channels, length]."""

    _axes = 1


class _Adaptive(_Pool):
    def __init__(self, output_size: Sizes, *, layout: str = "nchw"):
        self.output_size = self._pair("output_size", output_size)
        self.layout = choice("layout", layout, InputLayout)


class AdaptiveAvgPool2d(_Adaptive):
    """The means of windows that make "nchw" or "nhwc" images of `output_size`."""

    def _pooled(self, images: Tensor) -> Any:
        return Tensor.apply(_adaptive_average, images, self.output_size, self.layout)


class AdaptiveAvgPool1d(AdaptiveAvgPool2d):
    """The means of windows that make [batch, channels, output_size]."""

    _axes = 1


class AdaptiveMaxPool2d(_Adaptive):
    """The greatest elements of windows that make "nchw" or "nhwc" images of `output_size`."""

    def _pooled(self, images: Tensor) -> Any:
        return Tensor.apply(_adaptive_max, images, self.output_size, self.layout)


class AdaptiveMaxPool1d(AdaptiveMaxPool2d):
    """The greatest elements of windows that make [batch, channels, output_size]."""

    _axes = 1


def _windows(size: int, count: int) -> Sequence[range]:
    return [range(i * size // count, -(-(i + 1) * size // count)) for i in range(count)]


def _adaptive_average(x: Operand, counts: Dims, layout: str) -> Operand:
    image = arrange(x.shape, layout, "hw")
    if counts == (1, 1):
        return ops.reduce_mean(x, axes=permutation(layout, "hw"), keep_dimensions=True)
    if not any(size % count for size, count in zip(image, counts)):
        window = [size // count for size, count in zip(image, counts)]
        return ops.average_pool2d(x, window_dimensions=window, strides=window, layout=layout)
    rows, columns = (
        np.array([[(i in window) / len(window) for i in range(size)] for window in _windows(size, count)])
        for size, count in zip(image, counts)
    )
    return relayout(x.like(rows) @ relayout(x, layout, "nchw") @ columns.T, "nchw", layout)


def _adaptive_max(x: Operand, counts: Dims, layout: str) -> Operand:
    """Windows that differ are laid side by side, the shorter ones with their last cell repeated."""
    widths = []
    for axis, count in zip(permutation(layout, "hw"), counts):
        windows = _windows(x.shape[axis], count)
        widths.append(max(map(len, windows)))
        if x.shape[axis] % count:
            x = x.gather([min(w.start + i, w[-1]) for w in windows for i in range(widths[-1])], axis=axis)
    return ops.max_pool2d(x, window_dimensions=widths, strides=widths, layout=layout)
