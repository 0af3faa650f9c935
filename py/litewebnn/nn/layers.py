"""The basic layers. Weights have PyTorch's names, layouts and initial ranges, drawn from `lw.rng()`."""

from functools import partial
from typing import Any

import numpy as np

from litewebnn import ops
from litewebnn.autograd import composites, tracing
from litewebnn.autograd.randomness import rng
from litewebnn.autograd.tensor import Parameter, Tensor, TokenIds, promoted
from litewebnn.errors import ArgumentError, AutogradError, ShapeError
from litewebnn.graph import Array, Dims, Operand, TensorType
from litewebnn.graph.shape import Shape
from litewebnn.graph.shapes import axis_of
from litewebnn.nn.arguments import also_named, weight_and_bias
from litewebnn.nn.module import Module


def linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Any:
    return Tensor.apply(_affine, *promoted(x, weight, *([] if bias is None else [bias])))


def _affine(x: Operand, weight: Operand, bias: Operand | None = None) -> Operand:
    if x.shape[-1:] != weight.shape[1:]:
        raise ShapeError(
            f"Linear takes {weight.shape[1]} features on the last axis, but the input is {list(x.shape)}"
        )
    rows = composites.reshape(x, (-1, weight.shape[1])) @ ops.transpose(weight)
    return ops.reshape(rows + bias if bias else rows, [*x.shape[:-1], weight.shape[0]])


class Linear(Module):
    """x @ weight.T + bias, on the last axis."""

    @also_named(inputs="in_features", outputs="out_features")
    def __init__(self, in_features: int, out_features: int, bias: bool = True):
        self.in_features, self.out_features = in_features, out_features
        self.weight, self.bias = weight_and_bias([out_features, in_features], out_features if bias else None)

    def forward(self, x: Tensor) -> Any:
        return linear(x, self.weight, self.bias)


class Embedding(Module):
    """A row of numbers for each id, at first normal with the deviation `std`.

    That of `padding_idx` starts as zeros, and gets no gradient.
    """

    @also_named(count="num_embeddings", width="embedding_dim")
    def __init__(
        self, num_embeddings: int, embedding_dim: int, std: float = 1.0, *, padding_idx: int | None = None
    ):
        rows = rng().normal(0, std, Shape([num_embeddings, embedding_dim]))
        if padding_idx is not None:
            if not -num_embeddings <= padding_idx < num_embeddings:
                raise ArgumentError(f"padding_idx {padding_idx} is not one of {num_embeddings} ids")
            padding_idx %= num_embeddings
            rows[padding_idx] = 0
        self.weight, self.padding_idx = Parameter(rows, dtype="float32"), padding_idx

    def forward(self, ids: Any) -> Tensor:
        ids = TokenIds.below(len(self.weight), ids)
        rows: Tensor = Tensor.apply(_rows, self.weight, ids, self.padding_idx)
        return rows


def _rows(table: Operand, ids: Operand, padding: int | None) -> Operand:
    rows = ops.gather(table, ids)
    if padding is None:
        return rows
    return ops.where(ops.reshape(ops.equal(ids, ids.like(padding)), [*ids.shape, 1]), ops.detach(rows), rows)


class Dropout(Module):
    """A layer that zeroes each element with the probability `p` in train mode, and scales the rest by 1 / (1 - p)."""

    def __init__(self, p: float = 0.5, inplace: bool = False):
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
        mask = trace.input(TensorType(x.shape, np.dtype(np.float32)))
        trace.draws[mask] = draw
        return x * Tensor._result(mask)


def _mask(shape: Dims, p: float) -> Array:
    return np.asarray((rng().random(shape, np.float32) >= p) * np.float32(1 / (1 - p)))


class Flatten(Module):
    """Merges the axes from `start_dim` to `end_dim`, by default all but the batch."""

    def __init__(self, start_dim: int = 1, end_dim: int = -1):
        self.start_dim, self.end_dim = start_dim, end_dim

    def forward(self, x: Tensor) -> Tensor:
        start, end = axis_of(self.start_dim, x.ndim), axis_of(self.end_dim, x.ndim)
        if start > end:
            raise ShapeError(f"Flatten can't merge the axes from {start} to {end} of {list(x.shape)}")
        return x.reshape(*x.shape[:start], -1, *x.shape[end + 1 :])


class Identity(Module):
    """Gives its input: a stand-in for a layer that is taken out."""

    def forward(self, x: Any) -> Any:
        return x
