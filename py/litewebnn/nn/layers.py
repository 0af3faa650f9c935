"""The basic layers. Their weights have PyTorch's names, layouts and initial ranges, drawn from `lw.rng()`."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from litewebnn import ops
from litewebnn.autograd import composites, tracing
from litewebnn.autograd.randomness import rng
from litewebnn.autograd.tensor import Parameter, Tensor, TokenIds, promoted
from litewebnn.errors import ArgumentError, AutogradError, ShapeError
from litewebnn.graph import Array, Dims, Operand
from litewebnn.graph.options import Conv2dOptions
from litewebnn.graph.shape import Shape
from litewebnn.nn.module import Module


def _initial(shape: Sequence[int], has_bias: bool) -> tuple[Parameter, Parameter | None]:
    """Weights whose first axis is the outputs, and their bias."""
    bound = 1 / math.sqrt(Shape(shape).numel // shape[0])

    def uniform(*shape: int) -> Parameter:
        return Parameter(rng().uniform(-bound, bound, shape), dtype="float32")

    return uniform(*shape), uniform(shape[0]) if has_bias else None


def _affine(x: Operand, weight: Operand, bias: Operand | None = None) -> Operand:
    if x.shape[-1:] != weight.shape[1:]:
        raise ShapeError(
            f"Linear takes {weight.shape[1]} features on the last axis, but the input is {list(x.shape)}"
        )
    rows = composites.reshape(x, (-1, weight.shape[1])) @ ops.transpose(weight)
    return ops.reshape(rows + bias if bias else rows, [*x.shape[:-1], weight.shape[0]])


class Linear(Module):
    """x @ weight.T + bias, on the last axis."""

    def __init__(self, inputs: int, outputs: int, bias: bool = True):
        self.weight, self.bias = _initial([outputs, inputs], bias)

    def forward(self, x: Tensor) -> Any:
        return Tensor.apply(_affine, *promoted(x, self.weight, *[self.bias] * (self.bias is not None)))


class Conv2d(Module):
    """A convolution of "nchw" or "nhwc" images. Sizes are a number or a pair; `padding` may also be all four."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel_size: int | Sequence[int],
        stride: int | Sequence[int] = 1,
        padding: int | Sequence[int] = 0,
        dilation: int | Sequence[int] = 1,
        groups: int = 1,
        bias: bool = True,
        layout: str = "nchw",
    ):
        window, strides, sides, dilations = (
            (x, x) if np.ndim(x) == 0 else x for x in (kernel_size, stride, padding, dilation)
        )
        sides = np.repeat(sides, 2).tolist() if np.size(sides) == 2 else sides
        self.options = Conv2dOptions(sides, strides, dilations, groups, layout)  # type: ignore[arg-type]
        if inputs % groups or outputs % groups:
            raise ShapeError(f"{inputs} inputs and {outputs} outputs don't divide into {groups} groups")
        self.weight, self.bias = _initial([outputs, inputs // groups, *window], bias)  # type: ignore[misc]

    def forward(self, x: Tensor) -> Tensor:
        return x.conv2d(self.weight, bias=self.bias, **vars(self.options))


class Embedding(Module):
    """A row of `width` numbers for each of `count` ids, at first normal with the deviation `std`."""

    def __init__(self, count: int, width: int, std: float = 1.0):
        self.weight = Parameter(rng().normal(0, std, Shape([count, width])), dtype="float32")

    def forward(self, ids: Any) -> Tensor:
        return self.weight.gather(TokenIds.below(len(self.weight), ids))


class LayerNorm(Module):
    """Normalizes the last axis, and then scales and shifts it."""

    def __init__(self, width: int, eps: float = 1e-5):
        self.weight, self.bias = Parameter(Tensor.ones([width])), Parameter(Tensor.zeros([width]))
        self.eps = eps

    def forward(self, x: Tensor) -> Tensor:
        return x.layer_normalization(scale=self.weight, bias=self.bias, axes=[x.ndim - 1], epsilon=self.eps)


class Dropout(Module):
    """In train mode, zeroes each element with the probability `p`, and scales the rest to keep the mean."""

    def __init__(self, p: float = 0.5):
        if not 0 <= p < 1:
            raise ArgumentError(f"a dropout probability must be from 0 to below 1, not {p!r}")
        self.p = p

    def forward(self, x: Tensor) -> Tensor:
        if not self.p or not self.training:
            return x
        draw, trace = partial(_mask, x.shape, self.p), tracing.current()
        if not trace:
            return x * draw()
        if not trace.trains:
            raise AutogradError("a model can't have dropout: call eval() on the module first")
        mask = Operand(x.shape, np.dtype(np.float32))
        trace.draws[mask] = draw
        return x * Tensor._result(mask)


def _mask(shape: Dims, p: float) -> Array:
    return np.asarray((rng().random(shape, np.float32) >= p) * np.float32(1 / (1 - p)))


class Sequential(Module):
    """Modules and plain functions of a tensor, one after another."""

    def __init__(self, *layers: Callable[[Any], Any]):
        self.layers = list(layers)

    def forward(self, x: Any) -> Any:
        for layer in self.layers:
            x = layer(x)
        return x

    def __getitem__(self, index: int | slice) -> Any:
        return Sequential(*self.layers[index]) if isinstance(index, slice) else self.layers[index]

    def _children(self) -> Mapping[str, Any]:
        return {str(i): layer for i, layer in enumerate(self.layers)} | vars(self)
