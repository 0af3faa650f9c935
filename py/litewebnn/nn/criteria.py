"""The losses as modules, under PyTorch's names. Each keeps its options, and calls a function of `losses`."""

from typing import Any

from litewebnn.autograd.tensor import Tensor, as_tensor
from litewebnn.nn import losses
from litewebnn.nn.losses import Reduction
from litewebnn.nn.module import Module


class _Loss(Module):
    def __init__(self, *, reduction: Reduction = "mean"):
        self.reduction = reduction


class _Weighted(Module):
    weight: Tensor | None

    def __init__(self, weight: Any = None, *, reduction: Reduction = "mean"):
        self.register_buffer("weight", weight)
        self.reduction = reduction


class MSELoss(_Loss):
    """`mse_loss` as a module."""

    def forward(self, input: Tensor, target: Any) -> Tensor:
        return losses.mse_loss(input, target, reduction=self.reduction)


class L1Loss(_Loss):
    """`l1_loss` as a module."""

    def forward(self, input: Tensor, target: Any) -> Tensor:
        return losses.l1_loss(input, target, reduction=self.reduction)


class HuberLoss(_Loss):
    """`huber_loss` as a module."""

    def __init__(self, reduction: Reduction = "mean", delta: float = 1.0):
        super().__init__(reduction=reduction)
        self.delta = delta

    def forward(self, input: Tensor, target: Any) -> Tensor:
        return losses.huber_loss(input, target, reduction=self.reduction, delta=self.delta)


class SmoothL1Loss(_Loss):
    """`smooth_l1_loss` as a module."""

    def __init__(self, *, reduction: Reduction = "mean", beta: float = 1.0):
        super().__init__(reduction=reduction)
        self.beta = beta

    def forward(self, input: Tensor, target: Any) -> Tensor:
        return losses.smooth_l1_loss(input, target, reduction=self.reduction, beta=self.beta)


class BCELoss(_Weighted):
    """`binary_cross_entropy` as a module."""

    def forward(self, input: Tensor, target: Any) -> Tensor:
        return losses.binary_cross_entropy(input, target, self.weight, reduction=self.reduction)


class BCEWithLogitsLoss(_Weighted):
    """`binary_cross_entropy_with_logits` as a module."""

    pos_weight: Tensor | None

    def __init__(self, weight: Any = None, *, reduction: Reduction = "mean", pos_weight: Any = None):
        super().__init__(weight, reduction=reduction)
        self.register_buffer("pos_weight", pos_weight)

    def forward(self, input: Tensor, target: Any) -> Tensor:
        return losses.binary_cross_entropy_with_logits(
            input, target, self.weight, reduction=self.reduction, pos_weight=self.pos_weight
        )


class NLLLoss(_Weighted):
    """`nll_loss` as a module. As in PyTorch, the classes are axis 1."""

    def __init__(self, weight: Any = None, *, ignore_index: int = -100, reduction: Reduction = "mean"):
        super().__init__(weight, reduction=reduction)
        self.ignore_index = ignore_index

    def forward(self, input: Tensor, target: Any) -> Tensor:
        return losses.nll_loss(
            _classes_last(input), target, self.reduction, weight=self.weight, ignore_index=self.ignore_index
        )


class CrossEntropyLoss(_Weighted):
    """`cross_entropy` as a module. As in PyTorch, the classes are axis 1."""

    def __init__(
        self,
        weight: Any = None,
        *,
        ignore_index: int = -100,
        reduction: Reduction = "mean",
        label_smoothing: float = 0.0,
    ):
        super().__init__(weight, reduction=reduction)
        self.ignore_index, self.label_smoothing = ignore_index, label_smoothing

    def forward(self, input: Tensor, target: Any) -> Tensor:
        input, target = as_tensor(input), as_tensor(target)
        return losses.cross_entropy(
            _classes_last(input),
            _classes_last(target) if target.shape == input.shape else target,
            self.reduction,
            weight=self.weight,
            ignore_index=self.ignore_index,
            label_smoothing=self.label_smoothing,
        )


def _classes_last(given: Any) -> Tensor:
    x = as_tensor(given)
    return x.permute(0, *range(2, x.ndim), 1) if x.ndim > 2 else x
