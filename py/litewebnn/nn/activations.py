"""Activations as modules. They take PyTorch's `inplace`, which makes no difference, as tensors never change."""

import math
from typing import Any, Literal

import numpy as np

from litewebnn.autograd.tensor import Parameter, Tensor
from litewebnn.errors import ArgumentError
from litewebnn.graph.shape import Shape
from litewebnn.nn.arguments import check_axes
from litewebnn.nn.module import Module


class _Plain(Module):
    def __init__(self, inplace: bool = False):
        self.inplace = inplace


class ReLU(_Plain):
    """max(0, x)."""

    def forward(self, x: Tensor) -> Tensor:
        return x.relu()


class ReLU6(_Plain):
    """min(max(0, x), 6)."""

    def forward(self, x: Tensor) -> Tensor:
        return x.relu().clamp(None, 6)


class Sigmoid(Module):
    """1 / (1 + exp(-x))."""

    def forward(self, x: Tensor) -> Tensor:
        return x.sigmoid()


class Tanh(Module):
    """The hyperbolic tangent."""

    def forward(self, x: Tensor) -> Tensor:
        return x.tanh()


class SiLU(_Plain):
    """x * sigmoid(x)."""

    def forward(self, x: Tensor) -> Tensor:
        return x * x.sigmoid()


class Mish(_Plain):
    """x * tanh(softplus(x))."""

    def forward(self, x: Tensor) -> Tensor:
        return x.mish()


class Hardswish(_Plain):
    """x * clamp(x + 3, 0, 6) / 6."""

    def forward(self, x: Tensor) -> Tensor:
        return x.hard_swish()


class Hardsigmoid(_Plain):
    """clamp(x + 3, 0, 6) / 6."""

    def forward(self, x: Tensor) -> Tensor:
        return x.hard_sigmoid(alpha=1 / 6)


class Softplus(Module):
    """log(1 + exp(beta * x)) / beta."""

    def __init__(self, beta: float = 1.0):
        self.beta = beta

    def forward(self, x: Tensor) -> Tensor:
        return x.softplus() if self.beta == 1 else (x * self.beta).softplus() / self.beta


class LeakyReLU(Module):
    """x where x >= 0, else negative_slope * x."""

    def __init__(self, negative_slope: float = 0.01, inplace: bool = False):
        self.negative_slope = negative_slope

    def forward(self, x: Tensor) -> Tensor:
        return x.leaky_relu(alpha=self.negative_slope)


class PReLU(Module):
    """`LeakyReLU` with a slope that trains: one in all, or one for each channel of [batch, channels, …]."""

    def __init__(self, num_parameters: int = 1, init: float = 0.25):
        self.weight = Parameter(np.full(Shape([num_parameters]), init, np.float32))

    def forward(self, x: Tensor) -> Tensor:
        if len(self.weight) == 1:
            return x.prelu(self.weight.reshape(()))
        check_axes(self, x, "batch", len(self.weight), *["size"] * (x.ndim - 2))
        return x.prelu(self.weight.reshape(-1, *[1] * (x.ndim - 2)))


class ELU(Module):
    """x where x >= 0, else alpha * (exp(x) - 1)."""

    def __init__(self, alpha: float = 1.0, inplace: bool = False):
        self.alpha = alpha

    def forward(self, x: Tensor) -> Tensor:
        return x.elu(alpha=self.alpha)


class GELU(Module):
    """x * (1 + erf(x / sqrt(2))) / 2, or GPT-2's form of it in tanh."""

    def __init__(self, approximate: Literal["none", "tanh"] = "none"):
        if approximate not in ("none", "tanh"):
            raise ArgumentError(f"approximate must be 'none' or 'tanh', not {approximate!r}")
        self.approximate = approximate

    def forward(self, x: Tensor) -> Any:
        if self.approximate == "none":
            return x.gelu()
        return x * ((x * x * 0.044715 + 1) * x * math.sqrt(8 / math.pi)).sigmoid()


class Softmax(Module):
    """exp(x) / sum(exp(x)) along the axis `dim`."""

    def __init__(self, dim: int):
        self.dim = dim

    def forward(self, x: Tensor) -> Any:
        return x.softmax(self.dim)


class LogSoftmax(Softmax):
    """The logarithm of `Softmax`, for inputs of any size."""

    def forward(self, x: Tensor) -> Any:
        return x.log_softmax(self.dim)
