"""Losses. A `reduction` is "mean", "sum", or "none" for the loss of each example."""

from typing import Any, Literal

from litewebnn import ops
from litewebnn.autograd import composites
from litewebnn.autograd.data import FLOAT, INT
from litewebnn.autograd.tensor import Tensor, TokenIds, as_tensor, promoted
from litewebnn.errors import ArgumentError, ShapeError
from litewebnn.graph import Operand

Reduction = Literal["mean", "sum", "none"]


def _reduced(losses: Tensor, reduction: Reduction) -> Tensor:
    if reduction not in ("mean", "sum", "none"):
        raise ArgumentError(f"reduction must be 'mean', 'sum' or 'none', not {reduction!r}")
    return losses if reduction == "none" else losses.mean() if reduction == "mean" else losses.sum()


def _paired(input: Any, target: Any) -> tuple[Tensor, Tensor]:
    """Shapes that merely broadcast are refused, as [n, 1] against [n] would compare every pair."""
    (x,), y = promoted(as_tensor(input), least=FLOAT), as_tensor(target)
    if x.shape != y.shape:
        raise ShapeError(f"the input is {list(x.shape)}, but the target is {list(y.shape)}: reshape one")
    return x, y.astype(x.dtype)


def mse_loss(input: Tensor, target: Any, *, reduction: Reduction = "mean") -> Tensor:
    """(input - target)², for two of one shape."""
    error = Tensor.__sub__(*_paired(input, target))
    return _reduced(error * error, reduction)


def l1_loss(input: Tensor, target: Any, *, reduction: Reduction = "mean") -> Tensor:
    """|input - target|, for two of one shape."""
    return _reduced(abs(Tensor.__sub__(*_paired(input, target))), reduction)


def huber_loss(input: Tensor, target: Any, *, reduction: Reduction = "mean", delta: float = 1.0) -> Tensor:
    """e² / 2 where e = |input - target| is below `delta`, and delta * (e - delta / 2) elsewhere."""
    if not delta > 0:
        raise ArgumentError(f"delta must be above 0, not {delta!r}")
    error = l1_loss(input, target, reduction="none")
    return _reduced((error < delta).where(error * error / 2, delta * (error - delta / 2)), reduction)


def smooth_l1_loss(input: Tensor, target: Any, *, reduction: Reduction = "mean", beta: float = 1.0) -> Tensor:
    """`huber_loss` with a delta of `beta`, divided by `beta`. For a `beta` of 0 it is `l1_loss`."""
    if not beta >= 0:
        raise ArgumentError(f"beta must be 0 or more, not {beta!r}")
    if beta == 0:
        return l1_loss(input, target, reduction=reduction)
    return huber_loss(input, target, reduction=reduction, delta=beta) / beta


def binary_cross_entropy(
    input: Tensor, target: Any, weight: Any = None, *, reduction: Reduction = "mean"
) -> Tensor:
    """-(target * log(input) + (1 - target) * log(1 - input)), times `weight`. As in PyTorch, log(0) is -100.

    An input outside 0 to 1 gives NaN.
    """

    def log(p: Tensor) -> Tensor:
        result: Tensor = (p == 0).where(-100, (p == 0).where(1, p).log())
        return result

    x, y = _paired(input, target)
    losses = -(y * log(x) + (1 - y) * log(1 - x))
    return _reduced(losses if weight is None else losses * weight, reduction)


def binary_cross_entropy_with_logits(
    input: Tensor, target: Any, weight: Any = None, *, reduction: Reduction = "mean", pos_weight: Any = None
) -> Tensor:
    """The cross-entropy of sigmoid(input) and targets from 0 to 1 of its shape, for logits of any size.

    `weight` scales each loss, and `pos_weight` the part of it for a target of 1. Both broadcast.
    """
    x, y = _paired(input, target)
    surprise = (-x).softplus()
    losses = (1 - y) * x + (surprise if pos_weight is None else surprise * (1 - y + y * pos_weight))
    return _reduced(losses if weight is None else losses * weight, reduction)


def cross_entropy(
    logits: Tensor,
    targets: Any,
    reduction: Reduction = "mean",
    *,
    weight: Any = None,
    ignore_index: int = -100,
    label_smoothing: float = 0.0,
) -> Tensor:
    """-log(softmax(logits)) at the targets, for logits of any size. The classes are the last axis.

    `targets` are ids, in the shape of the other axes, or else probabilities in the shape of the logits. An id of
    `ignore_index` counts for nothing, not in the mean either. `weight` has one for each class. `label_smoothing`
    is the share of each target that is spread over all classes.
    """
    if not 0 <= label_smoothing <= 1:
        raise ArgumentError(f"label_smoothing must be from 0 to 1, not {label_smoothing!r}")
    return _of_classes(logits, targets, reduction, weight, ignore_index, label_smoothing, normalizes=True)


def nll_loss(
    input: Tensor,
    targets: Any,
    reduction: Reduction = "mean",
    *,
    weight: Any = None,
    ignore_index: int = -100,
) -> Tensor:
    """`cross_entropy` for an input that is log-probabilities already, such as `log_softmax` gives."""
    return _of_classes(input, targets, reduction, weight, ignore_index, 0.0, normalizes=False)


def _of_classes(
    logits: Tensor,
    targets: Any,
    reduction: Reduction,
    weight: Any,
    ignore_index: int,
    label_smoothing: float,
    normalizes: bool,
) -> Tensor:
    logits, targets = *promoted(as_tensor(logits), least=FLOAT), as_tensor(targets)
    are_ids = targets.dtype == INT
    if not logits.ndim or targets.shape != logits.shape[: -1 if are_ids else None]:
        raise ShapeError(
            f"logits {list(logits.shape)} need integer targets {list(logits.shape[:-1])}, or probabilities of their "
            f"own shape, not {targets.dtype}{list(targets.shape)}"
        )
    classes = logits.shape[-1]
    if weight is not None and (weight := as_tensor(weight).astype(logits.dtype)).shape != (classes,):
        raise ShapeError(f"weight needs one for each of {classes} classes, not {list(weight.shape)}")
    if not are_ids:
        shares = targets.astype(logits.dtype) * (1 - label_smoothing) + label_smoothing / classes
        shares = shares if weight is None else shares * weight
        logs = logits.log_softmax() if normalizes else logits
        return _reduced(-(shares * (shares != 0).where(logs, 0)).sum(-1), reduction)
    counted = targets != ignore_index
    ids = TokenIds.below(classes, counted.where(targets, 0))
    losses, counts = Tensor.apply(_at_ids, logits, ids, counted, weight, label_smoothing, normalizes)
    return losses.mean() / counts.mean() if reduction == "mean" else _reduced(losses, reduction)


def _at_ids(
    logits: Operand,
    ids: Operand,
    counted: Operand,
    weight: Operand | None,
    smoothing: float,
    normalizes: bool,
) -> list[Operand]:
    """Each example's loss, and how much it counts in a mean."""
    rows = ops.reshape(logits, [ids.size, logits.shape[-1]])
    rows = composites.log_softmax(rows, 1) if normalizes else rows
    losses = ops.reshape(-ops.gather_elements(rows, ops.reshape(ids, [ids.size, 1]), axis=1), ids.shape)
    counts = ops.cast(counted, logits.dtype)
    if weight:
        own = ops.gather(weight, ids)
        rows, losses, counts = rows * weight, losses * own, counts * own
    if smoothing:
        losses = (
            losses * (1 - smoothing) - ops.reshape(ops.reduce_mean(rows, axes=[1]), ids.shape) * smoothing
        )
    return [ops.only(counted, losses), counts]
