"""Normalizations. Each may then scale by a `weight`, which starts as ones, and shift by a `bias`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from litewebnn import ops
from litewebnn.autograd.buffer import Buffer
from litewebnn.autograd.data import FLOAT
from litewebnn.autograd.tensor import Parameter, Tensor, promoted
from litewebnn.errors import ArgumentError, ShapeError
from litewebnn.graph import Dims, Operand
from litewebnn.graph.options import InputLayout, choice
from litewebnn.nn.arguments import Sizes, also_named, check_axes, sizes
from litewebnn.nn.module import Module


class _Norm(Module):
    def __init__(self, shape: Dims, has_weight: bool, has_bias: bool):
        self.weight = Parameter(Tensor.ones(shape)) if has_weight else None
        self.bias = Parameter(Tensor.zeros(shape)) if has_weight and has_bias else None

    def _with_weights(self, *tensors: Tensor) -> list[Tensor]:
        return promoted(*tensors, *(p for p in (self.weight, self.bias) if p is not None), least=FLOAT)


def _affine(
    x: Operand, axes: Sequence[int], scale: Operand | None = None, bias: Operand | None = None
) -> Operand:
    x = x * ops.along(scale, axes, x.rank) if scale else x
    return x + ops.along(bias, axes, x.rank) if bias else x


def _last_axes(layer: Module, x: Tensor, shape: Dims) -> Dims:
    if x.shape[-len(shape) :] != shape:
        raise ShapeError(
            f"{type(layer).__name__} takes last axes of {list(shape)}, but the input is {list(x.shape)}"
        )
    return tuple(range(x.ndim - len(shape), x.ndim))


class LayerNorm(_Norm):
    """Normalizes the last axes, which have the sizes `normalized_shape`."""

    @also_named(width="normalized_shape")
    def __init__(
        self, normalized_shape: Sizes, eps: float = 1e-5, elementwise_affine: bool = True, bias: bool = True
    ):
        self.normalized_shape = sizes("normalized_shape", normalized_shape, np.size(normalized_shape))
        self.eps = eps
        super().__init__(self.normalized_shape, elementwise_affine, bias)

    def forward(self, x: Tensor) -> Tensor:
        axes = _last_axes(self, x, self.normalized_shape)
        return x.layer_normalization(scale=self.weight, bias=self.bias, axes=axes, epsilon=self.eps)


class RMSNorm(_Norm):
    """x / sqrt(mean(x²) + eps) over the last axes. By default `eps` is the precision of the data type."""

    def __init__(self, normalized_shape: Sizes, eps: float | None = None, elementwise_affine: bool = True):
        self.normalized_shape = sizes("normalized_shape", normalized_shape, np.size(normalized_shape))
        self.eps = eps
        super().__init__(self.normalized_shape, elementwise_affine, has_bias=False)

    def forward(self, x: Tensor) -> Any:
        return Tensor.apply(
            _by_rms, _last_axes(self, x, self.normalized_shape), self.eps, *self._with_weights(x)
        )


def _by_rms(axes: Dims, eps: float | None, x: Operand, scale: Operand | None = None) -> Operand:
    square = ops.reduce_mean(x * x, axes=axes, keep_dimensions=True)
    return _affine(x / ops.sqrt(square + (np.finfo(x.dtype).eps if eps is None else eps)), axes, scale)


class GroupNorm(_Norm):
    """Normalizes each group of channels of each example of [batch, channels, …]."""

    def __init__(self, num_groups: int, num_channels: int, eps: float = 1e-5, affine: bool = True):
        if num_groups < 1 or num_channels % num_groups:
            raise ShapeError(f"{num_channels} channels don't divide into {num_groups} groups")
        self.num_groups, self.num_channels, self.eps = num_groups, num_channels, eps
        super().__init__((num_channels,), affine, has_bias=True)

    def forward(self, x: Tensor) -> Any:
        check_axes(self, x, "batch", self.num_channels, *["size"] * (x.ndim - 2))
        return Tensor.apply(_by_groups, self.num_groups, self.eps, *self._with_weights(x))


def _by_groups(groups: int, eps: float, x: Operand, *affine: Operand) -> Operand:
    count = x.shape[0] * groups
    rows = ops.layer_normalization(ops.reshape(x, [count, x.size // count]), epsilon=eps)
    return _affine(ops.reshape(rows, x.shape), [1], *affine)


class _BatchNorm(_Norm):
    _axis = 1

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
    ):
        if momentum is not None and not 0 <= momentum <= 1:
            raise ArgumentError(f"momentum must be from 0 to 1, or None, not {momentum!r}")
        self.num_features, self.eps, self.momentum = num_features, eps, momentum
        self.track_running_stats = track_running_stats
        super().__init__((num_features,), affine, has_bias=True)
        if track_running_stats:
            self.running_mean = Buffer(Tensor.zeros([num_features]))
            self.running_var = Buffer(Tensor.ones([num_features]))
            self.num_batches_tracked = Buffer(0)

    def _normalized(self, x: Tensor) -> Any:
        if self.track_running_stats and not self.training:
            how = {"scale": self.weight, "bias": self.bias, "axis": self._axis, "epsilon": self.eps}
            return x.batch_normalization(self.running_mean, self.running_var, **how)
        count = x.numel // self.num_features
        if count == 1:
            raise ShapeError(
                f"a batch of {list(x.shape)} has no variance: take more examples, or call eval()"
            )
        y, mean, variance = Tensor.apply(_by_batch, self._axis, self.eps, *self._with_weights(x))
        if self.track_running_stats:
            self.num_batches_tracked.add_(1)
            share = 1 / self.num_batches_tracked if self.momentum is None else self.momentum
            for running, now in (
                (self.running_mean, mean),
                (self.running_var, variance * (count / (count - 1))),
            ):
                running.add_((now.detach() - running) * share)
        return y


def _by_batch(axis: int, eps: float, x: Operand, *affine: Operand) -> list[Operand]:
    """The result, and the mean and variance of each channel."""
    shape, (mean, variance, _) = [x.shape[axis]], ops.batch_statistics(x, axis)
    scale, bias = affine or (x.like(np.ones(shape)), x.like(np.zeros(shape)))
    return [
        ops.normalize_batch(x, scale, bias, axis, eps),
        ops.reshape(mean, shape),
        ops.reshape(variance, shape),
    ]


class BatchNorm1d(_BatchNorm):
    """Normalizes each feature of [batch, features] or [batch, features, length], as `BatchNorm2d` does."""

    def forward(self, x: Tensor) -> Any:
        rest = ["length"] if x.ndim > 2 else []
        check_axes(self, x, "batch", self.num_features, *rest)
        return self._normalized(x)


class BatchNorm2d(_BatchNorm):
    """Normalizes each channel of "nchw" or "nhwc" images, by the batch's statistics or in eval mode by running ones.

    Each batch moves those by the share `momentum`. With None, all batches count alike.
    """

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        *,
        layout: str = "nchw",
    ):
        super().__init__(num_features, eps, momentum, affine, track_running_stats)
        self._axis = choice("layout", layout, InputLayout).index("c")

    def forward(self, x: Tensor) -> Any:
        axes: list[str | int] = ["batch", "height", "width"]
        axes.insert(self._axis, self.num_features)
        check_axes(self, x, *axes)
        return self._normalized(x)
