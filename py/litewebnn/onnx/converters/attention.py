"""Attention, and rotary positions."""

import math
from functools import reduce

import numpy as np

from litewebnn import ops
from litewebnn.graph import Operand
from litewebnn.onnx.converters.indexing import looked_up
from litewebnn.onnx.converters.linalg import flipped
from litewebnn.onnx.converters.registry import Call, Maybe, chosen, converts
from litewebnn.ops import pieces


def by_head(x: Operand, heads: int) -> Operand:
    """[batch, length, heads * size] as [batch, heads, length, size]. A tensor of rank 4 has that form already."""
    if x.rank == 4:
        return x
    return ops.transpose(ops.reshape(x, [*x.shape[:2], heads, x.shape[2] // heads]), permutation=[0, 2, 1, 3])


def joined_heads(x: Operand) -> Operand:
    batch, heads, length, size = x.shape
    return ops.reshape(ops.transpose(x, permutation=[0, 2, 1, 3]), [batch, length, heads * size])


def _for_each_query(x: Operand, heads: int) -> Operand:
    """Keys or values, with each head repeated for the heads of queries that share it."""
    batch, own, *rest = x.shape
    if own == heads:
        return x
    return ops.reshape(
        ops.expand(pieces.with_axis(x, 2), [batch, own, heads // own, *rest]), [batch, heads, *rest]
    )


def scores_of(queries: Operand, keys: Operand, scale: float | None) -> Operand:
    scale = queries.shape[3] ** -0.5 if scale is None else scale
    return (queries * scale) @ flipped(_for_each_query(keys, queries.shape[1]))


@converts("Attention")
def attention(
    op: Call,
    q: Operand,
    k: Operand,
    v: Operand,
    mask: Maybe = None,
    past_keys: Maybe = None,
    past_values: Maybe = None,
    lengths: Maybe = None,
    *,
    is_causal: int = 0,
    kv_num_heads: int = 0,
    left_window_size: int = -1,
    q_num_heads: int = 0,
    qk_matmul_output_mode: int = 0,
    right_window_size: int = -1,
    scale: float | None = None,
    softcap: float = 0,
    softmax_precision: int = 0,
) -> list[Operand]:
    """A query that may see no key at all gives zeros."""
    queries, keys, values = by_head(q, q_num_heads), by_head(k, kv_num_heads), by_head(v, kv_num_heads)
    if past_keys and past_values:
        keys, values = pieces.join([past_keys, keys], 2), pieces.join([past_values, values], 2)
    raw = scores_of(queries, keys, scale)
    capped = ops.tanh(raw / softcap) * softcap if softcap > 0 else raw

    rows, columns = (pieces.counting(raw.shape[axis], axis, 4) for axis in (2, 3))
    ends = lengths and ops.along(ops.cast(lengths, "int32"), [0], 4)
    ahead = columns - (rows + (past_keys.shape[2] if past_keys else ends - rows.size if ends else 0))
    reach = 0 if is_causal else right_window_size
    seen = [ops.lesser(columns, ends)] if ends else []
    seen += [ops.lesser_or_equal(ahead, ahead.like(reach))] if reach >= 0 else []
    seen += [ops.lesser_or_equal(-ahead, ahead.like(left_window_size))] if left_window_size >= 0 else []
    bias = _bias(mask, seen, raw)

    biased, shares, sees_any = capped, ops.softmax(capped, 3), None
    if bias:
        sees_any = ops.greater(ops.reduce_max(bias, axes=[3], keep_dimensions=True), bias.like(-math.inf))
        biased, shares = capped + bias, ops.softmax(capped + ops.only(sees_any, bias), 3)
    y = shares @ _for_each_query(values, queries.shape[1])
    if sees_any and not (sees_any.is_constant and sees_any.evaluate().all()):
        y, shares = ops.only(sees_any, y), ops.only(sees_any, shares)
    stage = chosen("the output mode", qk_matmul_output_mode, dict(enumerate([raw, capped, biased, shares])))
    return [y if q.rank == 4 else joined_heads(y), keys, values, stage]


def _bias(mask: Maybe, seen: list[Operand], scores: Operand) -> Maybe:
    """What is added to the scores: the mask, and -inf for each key that it or any of `seen` hides."""
    bias, hidden = scores.like(np.zeros((1, 1, 1, 1))), scores.like(-math.inf)
    if mask:
        bias = (
            mask if mask.dtype.kind == "f" else ops.where(ops.cast_to(mask, "uint8"), scores.like(0), hidden)
        )
        bias = ops.reshape_to(bias, (1,) * (4 - bias.rank) + bias.shape)
        bias = ops.pad(bias, [0] * 4, [0, 0, 0, scores.shape[3] - bias.shape[3]], value=-math.inf)
    return ops.where(reduce(ops.logical_and, seen), bias, hidden) if seen else bias if mask else None


@converts("RotaryEmbedding")
def rotary_embedding(
    op: Call,
    x: Operand,
    cosines: Operand,
    sines: Operand,
    positions: Maybe = None,
    *,
    interleaved: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
) -> Operand:
    heads = by_head(x, num_heads)
    size = rotary_embedding_dim or heads.shape[3]
    if positions:
        positions = op.checked_indices(positions, cosines.shape[0])
        cosines, sines = looked_up(cosines, positions), looked_up(sines, positions)
    cosines, sines = pieces.with_axis(cosines, 1), pieces.with_axis(sines, 1)
    if interleaved:
        real, imaginary = (ops.cut(heads, 3, first, size - 1, 2) for first in (0, 1))
    else:
        real, imaginary = (ops.cut(heads, 3, first, size // 2) for first in (0, size // 2))
    parts = [real * cosines - imaginary * sines, real * sines + imaginary * cosines]
    turned = (
        ops.reshape(ops.stack(parts, 4), [*heads.shape[:3], size]) if interleaved else ops.concat(parts, 3)
    )
    y = pieces.join([turned, pieces.span(heads, 3, size, heads.shape[3])], 3)
    return y if x.rank == 4 else joined_heads(y)
