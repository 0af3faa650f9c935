"""Convolutions of sequences and of images. Sizes are a number, or one for each axis."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from litewebnn.autograd.tensor import Tensor
from litewebnn.errors import ArgumentError, ShapeError
from litewebnn.graph import shapes
from litewebnn.graph.options import Conv2dOptions
from litewebnn.nn.arguments import Sizes, also_named, check_axes, sizes, weight_and_bias
from litewebnn.nn.module import Module

Padding = Sizes | Literal["same", "valid"]


class _Convolution(Module):
    def _settle(
        self,
        channels: tuple[int, int],
        window: Sequence[int],
        strides: Sequence[int],
        padding: Padding,
        dilations: Sequence[int],
        groups: int,
        layout: str = "nchw",
    ) -> None:
        sides = _sides(padding, window, strides, dilations)
        self.options = Conv2dOptions(sides, strides, dilations, groups, layout)
        self.in_channels, self.out_channels = channels
        if self.in_channels % groups or self.out_channels % groups:
            raise ShapeError("{} inputs and {} outputs don't divide into {} groups".format(*channels, groups))


def _sides(
    padding: Padding, window: Sequence[int], strides: Sequence[int], dilations: Sequence[int]
) -> Sequence[int]:
    if not isinstance(padding, str):
        given = sizes("padding", padding, 4 if np.size(padding) == 4 else 2, least=0)
        return [side for side in given for _ in range(4 // len(given))]
    if padding == "valid":
        return 0, 0, 0, 0
    if padding != "same" or max(strides) > 1:
        raise ArgumentError(f"padding must be numbers, 'valid', or with no stride 'same', not {padding!r}")
    return [side for span in map(shapes.extent, window, dilations) for side in ((span - 1) // 2, span // 2)]


class Conv1d(_Convolution):
    """A convolution of [batch, channels, length]."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Padding = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        bias: bool = True,
    ):
        window, strides, dilations = (
            (1, *sizes(name, given, 1))
            for name, given in (("kernel_size", kernel_size), ("stride", stride), ("dilation", dilation))
        )
        padding = padding if isinstance(padding, str) else (0, *sizes("padding", padding, 1, least=0))
        self._settle((in_channels, out_channels), window, strides, padding, dilations, groups)
        shape = out_channels, in_channels // groups, window[1]
        self.weight, self.bias = weight_and_bias(shape, out_channels if bias else None)

    def forward(self, x: Tensor) -> Tensor:
        check_axes(self, x, "batch", self.in_channels, "length")
        return (
            x.unsqueeze(2).conv2d(self.weight.unsqueeze(2), bias=self.bias, **vars(self.options)).squeeze(2)
        )


class Conv2d(_Convolution):
    """A convolution of "nchw" or "nhwc" images. `padding` may also be top, bottom, left and right."""

    @also_named(inputs="in_channels", outputs="out_channels")
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Padding = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        bias: bool = True,
        layout: str = "nchw",
    ):
        window, strides = sizes("kernel_size", kernel_size, 2), sizes("stride", stride, 2)
        dilations = sizes("dilation", dilation, 2)
        self._settle((in_channels, out_channels), window, strides, padding, dilations, groups, layout)
        shape = out_channels, in_channels // groups, *window
        self.weight, self.bias = weight_and_bias(shape, out_channels if bias else None)

    def forward(self, x: Tensor) -> Tensor:
        return x.conv2d(self.weight, bias=self.bias, **vars(self.options))


class ConvTranspose2d(_Convolution):
    """The transpose of `Conv2d`, which enlarges "nchw" or "nhwc" images by its stride."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes = 0,
        output_padding: Sizes = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Sizes = 1,
        *,
        layout: str = "nchw",
    ):
        window, strides = sizes("kernel_size", kernel_size, 2), sizes("stride", stride, 2)
        padding, dilations = sizes("padding", padding, 2, least=0), sizes("dilation", dilation, 2)
        self._settle((in_channels, out_channels), window, strides, padding, dilations, groups, layout)
        self.output_padding = sizes("output_padding", output_padding, 2, least=0)
        shape = in_channels, out_channels // groups, *window
        self.weight, self.bias = weight_and_bias(shape, out_channels if bias else None)

    def forward(self, x: Tensor) -> Tensor:
        options = vars(self.options) | {"filter_layout": "iohw", "output_padding": self.output_padding}
        return x.conv_transpose2d(self.weight, bias=self.bias, **options)
