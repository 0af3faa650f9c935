"""Attention of several heads, from queries to any keys and values."""

import math
from typing import Any

import numpy as np

from litewebnn.autograd.tensor import Parameter, Tensor, as_tensor
from litewebnn.errors import DTypeError, ShapeError
from litewebnn.nn.arguments import check_axes, uniform
from litewebnn.nn.layers import Dropout, Linear, linear
from litewebnn.nn.module import Module


def check_heads(width: int, heads: int) -> None:
    if heads < 1 or width % heads:
        raise ShapeError(f"a width of {width} doesn't divide into {heads} heads")


def future(queries: int, keys: int) -> Any:
    """What to add to the scores, so that a place sees only itself and those before it."""
    return np.triu(np.full((queries, keys), -np.inf, np.float32), 1)


def attend(
    q: Tensor, k: Tensor, v: Tensor, heads: int, masks: list[Any], dropout: Dropout
) -> tuple[Tensor, Tensor]:
    """The attention's result and its weights [batch, heads, queries, keys].

    The inputs are [batch, time, width], and masks add to the scores.
    """
    shape = q.shape
    q, k, v = (x.reshape(*x.shape[:2], heads, -1).swapaxes(1, 2) for x in (q, k, v))
    weights = dropout(sum(masks, (q * q.shape[3] ** -0.5) @ k.swapaxes(2, 3)).softmax())
    return (weights @ v).swapaxes(1, 2).reshape(shape), weights


class MultiheadAttention(Module):
    """Attention over [time, batch, embed_dim], or with `batch_first` the other way round.

    Keys and values may have the widths `kdim` and `vdim`.
    """

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        *,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
    ):
        def glorot(rows: int, columns: int) -> Parameter:
            return uniform([rows, columns], math.sqrt(6 / max(1, rows + columns)))

        check_heads(embed_dim, num_heads)
        self.num_heads, self.batch_first, self.dropout = num_heads, batch_first, Dropout(dropout)
        self._widths = embed_dim, kdim or embed_dim, vdim or embed_dim
        self.in_proj_weight = glorot(3 * embed_dim, embed_dim) if len({*self._widths}) == 1 else None
        if self.in_proj_weight is None:
            self.q_proj_weight, self.k_proj_weight, self.v_proj_weight = (
                glorot(embed_dim, width) for width in self._widths
            )
        self.in_proj_bias = Parameter(Tensor.zeros([3 * embed_dim])) if bias else None
        self.out_proj = Linear(embed_dim, embed_dim, bias)
        if self.out_proj.bias is not None:
            self.out_proj.bias.assign(np.zeros(embed_dim))

    def forward(
        self,
        query: Any,
        key: Any,
        value: Any,
        key_padding_mask: Any = None,
        need_weights: bool = True,
        attn_mask: Any = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Tensor, Tensor | None]:
        """The output, and the weights [batch, queries, keys] or those of each head.

        `key_padding_mask` is [batch, keys], and `attn_mask` is [queries, keys] or that for each of batch * heads.
        A mask is True where a key is hidden, or floats to add to the scores. `is_causal` alone hides later keys.
        """
        q, k, v = self._projected(*map(as_tensor, (query, key, value)))
        (batch, queries, _), keys, heads = q.shape, k.shape[1], self.num_heads
        masks = [future(queries, keys)] if is_causal and attn_mask is None else []
        if attn_mask is not None:
            mask = _additive("attn_mask", attn_mask, (queries, keys), (batch * heads, queries, keys))
            masks.append(mask if mask.ndim == 2 else mask.reshape(batch, heads, queries, keys))
        if key_padding_mask is not None:
            masks.append(
                _additive("key_padding_mask", key_padding_mask, (batch, keys)).reshape(batch, 1, 1, keys)
            )
        y, weights = attend(q, k, v, heads, [as_tensor(mask).astype(q.dtype) for mask in masks], self.dropout)
        y = self.out_proj(y if self.batch_first else y.swapaxes(0, 1))
        return y, (weights.mean(1) if average_attn_weights else weights) if need_weights else None

    def _projected(self, *inputs: Tensor) -> list[Tensor]:
        """The queries, keys and values, with the batch first."""
        for x, width in zip(inputs, self._widths):
            check_axes(self, x, *(("batch", "time") if self.batch_first else ("time", "batch")), width)
        q, k, v = (x if self.batch_first else x.swapaxes(0, 1) for x in inputs)
        if len(q) != len(k) or k.shape[:2] != v.shape[:2]:
            shapes = ", ".join(str(list(x.shape)) for x in inputs)
            raise ShapeError(
                f"queries, keys and values need one batch, and a value for each key, not {shapes}"
            )
        weights: Any = (
            (self.q_proj_weight, self.k_proj_weight, self.v_proj_weight)
            if self.in_proj_weight is None
            else self.in_proj_weight.split(3)
        )
        biases: Any = [None] * 3 if self.in_proj_bias is None else self.in_proj_bias.split(3)
        return [*map(linear, (q, k, v), weights, biases)]


def _additive(name: str, mask: Any, *shapes: tuple[int, ...]) -> Tensor:
    given = as_tensor(mask)
    if given.shape not in shapes:
        wanted = " or ".join(str(list(shape)) for shape in shapes)
        raise ShapeError(f"{name} must be {wanted}, not {list(given.shape)}")
    if given.dtype.kind == "i":
        raise DTypeError(f"{name} must hold booleans or floats, not {given.dtype}")
    return given.where(-np.inf, 0.0) if given.dtype.kind == "b" else given
