"""Losses."""

from typing import Any, Literal

import numpy as np

from litewebnn import ops
from litewebnn.autograd import composites
from litewebnn.autograd.tensor import Tensor, TokenIds, as_tensor, promoted
from litewebnn.errors import ArgumentError, ShapeError
from litewebnn.graph import Operand


def cross_entropy(logits: Tensor, targets: Any, reduction: Literal["mean", "sum", "none"] = "mean") -> Tensor:
    """-log(softmax(logits)) at the targets, for logits of any size. The classes are the last axis.

    `targets` are ids, in the shape of the other axes, or else probabilities in the shape of the logits.
    """
    if reduction not in ("mean", "sum", "none"):
        raise ArgumentError(f"reduction must be 'mean', 'sum' or 'none', not {reduction!r}")
    logits, targets = *promoted(as_tensor(logits), least=np.dtype(np.float32)), as_tensor(targets)
    are_ids = isinstance(targets, TokenIds)
    if not logits.ndim or targets.shape != logits.shape[: -1 if are_ids else None]:
        raise ShapeError(
            f"logits {list(logits.shape)} need integer targets {list(logits.shape[:-1])}, or probabilities of their "
            f"own shape, not {targets.dtype}{list(targets.shape)}"
        )
    if are_ids:
        losses: Tensor = Tensor.apply(_at_ids, logits, TokenIds.below(logits.shape[-1], targets))
    else:
        losses = -(targets.astype(logits.dtype) * (targets != 0).where(logits.log_softmax(), 0)).sum(-1)
    return losses if reduction == "none" else losses.mean() if reduction == "mean" else losses.sum()


def _at_ids(logits: Operand, ids: Operand) -> Operand:
    rows = composites.log_softmax(ops.reshape(logits, [ids.size, logits.shape[-1]]), 1)
    return ops.reshape(-ops.gather_elements(rows, ops.reshape(ids, [ids.size, 1]), axis=1), ids.shape)
