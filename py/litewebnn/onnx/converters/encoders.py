"""The operators that ONNX Runtime's optimizer makes of a transformer's encoder."""

from typing import Any

import numpy as np

from litewebnn import ops
from litewebnn.errors import UnsupportedError
from litewebnn.graph import Operand
from litewebnn.onnx.converters.attention import by_head, joined_heads, scores_of
from litewebnn.onnx.converters.indexing import looked_up
from litewebnn.onnx.converters.linalg import product
from litewebnn.onnx.converters.normalization import root_mean_square_norm, standardized
from litewebnn.onnx.converters.quantized_layers import dynamic_product, real_input
from litewebnn.onnx.converters.quantizers import dequantized
from litewebnn.onnx.converters.registry import Call, Ints, Maybe, converts, padded_to, refuse
from litewebnn.ops import pieces


@converts("com.microsoft.BiasGelu")
def bias_gelu(op: Call, x: Operand, bias: Operand) -> Operand:
    return ops.gelu(x + bias)


@converts("com.microsoft.FastGelu")
def fast_gelu(op: Call, x: Operand, bias: Maybe = None) -> Operand:
    return pieces.approximate_gelu(x + bias if bias else x)


@converts("com.microsoft.QuickGelu")
def quick_gelu(op: Call, x: Operand, *, alpha: float = 1.702) -> Operand:
    return x * ops.sigmoid(x if alpha == 1 else x * alpha)


@converts("com.microsoft.SkipLayerNormalization", "com.microsoft.SkipSimplifiedLayerNormalization")
def skip_norm(
    op: Call, x: Operand, skip: Operand, scale: Operand, *rest: Maybe, epsilon: float = 1e-12
) -> list[Operand]:
    """The second and the third output are statistics for training, which ONNX Runtime leaves unwritten."""
    is_simplified = "Simplified" in op.kind
    shift, bias = padded_to(2, [None, *rest] if is_simplified else rest)
    total, axes = (x + bias if bias else x) + skip, [x.rank - 1]
    y = (
        root_mean_square_norm(total, axes, epsilon, scale)
        if is_simplified
        else standardized(total, axes, epsilon, scale, shift)
    )
    unwritten = pieces.filled([*x.shape[:-1], 1], 0, x.dtype)
    return [y, unwritten, unwritten, total]


@converts("com.microsoft.EmbedLayerNormalization")
def embed(
    op: Call,
    ids: Operand,
    segments: Maybe,
    of_words: Operand,
    of_positions: Operand,
    of_segments: Maybe,
    scale: Operand,
    bias: Operand,
    mask: Maybe = None,
    positions: Maybe = None,
    *,
    epsilon: float = 1e-12,
    mask_index_type: int = 1,
) -> list[Operand]:
    def rows(table: Operand, indices: Operand) -> Operand:
        return looked_up(table, op.checked_indices(indices, table.shape[0]))

    total = rows(of_words, ids) + rows(of_positions, positions or pieces.counting(ids.shape[1], 1, 2))
    total = total + rows(of_segments, segments) if of_segments and segments else total
    lengths = ops.reduce_sum(mask, axes=[1]) if mask else pieces.filled(ids.shape[:1], 0, "int32")
    return [standardized(total, [2], epsilon, scale, bias), lengths, total]


@converts("com.microsoft.QEmbedLayerNormalization")
def embed_quantized(op: Call, *inputs: Any, epsilon: float = 1e-12) -> list[Operand]:
    """Five tables follow the ids and the segments. After the mask come their scales, and then their zero points."""
    (ids, segments), mask = inputs[:2], inputs[7]
    tables = (
        table and dequantized(table, *own) for table, *own in zip(inputs[2:7], inputs[8:13], inputs[13:18])
    )
    words, positions, kinds, scale, bias = tables
    return embed(op, ids, segments, words, positions, kinds, scale, bias, mask, epsilon=epsilon)


def _attended(
    q: Operand,
    k: Operand,
    v: Operand,
    mask: Maybe,
    bias: Maybe,
    *,
    num_heads: int,
    mask_filter_value: float = -10000,
    scale: float = 0,
    unidirectional: int = 0,
    do_rotary: int = 0,
    past_present_share_buffer: int = 0,
    rotary_embedding_dim: int = 0,
) -> Operand:
    """A mask has each sequence's length, or a flag for each key, or one for each query and key."""
    refuse(do_rotary=do_rotary)
    queries, keys, values = (by_head(x, num_heads) for x in (q, k, v))
    scores = scores_of(queries, keys, scale or None)
    rows, columns = (pieces.counting(scores.shape[axis], axis, 4) for axis in (2, 3))
    if mask:
        if mask.rank > 3 or mask.shape[0] not in (1, scores.shape[0]):
            raise UnsupportedError(f"a mask of {list(mask.shape)} is not supported")
        spread = ops.along(ops.cast_to(mask, "int32"), [[0], [0, 3], [0, 2, 3]][mask.rank - 1], 4)
        is_seen = ops.lesser(columns, spread) if mask.rank == 1 else ops.greater(spread, spread.like(0))
        hiding = ops.where(is_seen, scores.like(0), scores.like(mask_filter_value))
        bias = bias + hiding if bias else hiding
    if unidirectional:
        bias = ops.where(
            ops.greater(columns, rows), scores.like(np.finfo(np.float32).min), bias or scores.like(0)
        )
    return joined_heads(ops.softmax(scores + bias if bias else scores, 3) @ values)


@converts("com.microsoft.Attention", like=_attended)
def self_attention(
    op: Call,
    x: Operand,
    weights: Operand,
    bias: Maybe = None,
    mask: Maybe = None,
    past: Maybe = None,
    attention_bias: Maybe = None,
    *,
    qkv_hidden_sizes: Ints = (),
    **how: Any,
) -> Operand:
    refuse(past=past)
    projected = product(x, weights) + bias if bias else product(x, weights)
    q, k, v = ops.split(projected, qkv_hidden_sizes or 3, axis=2)
    return _attended(q, k, v, mask, attention_bias, **how)


@converts("com.microsoft.QAttention", like=_attended)
def quantized_self_attention(
    op: Call,
    x: Operand,
    weights: Operand,
    bias: Operand,
    scale: Operand,
    weight_scale: Operand,
    mask: Maybe = None,
    zero_point: Maybe = None,
    weight_zero_point: Maybe = None,
    past: Maybe = None,
    /,
    **how: Any,
) -> Operand:
    refuse(past=past)
    projected = dynamic_product(
        op, real_input(x, scale, zero_point), weights, weight_scale, weight_zero_point, bias
    )
    q, k, v = ops.split(projected, 3, axis=2)
    return _attended(q, k, v, mask, None, **how)


@converts("com.microsoft.MultiHeadAttention", like=_attended)
def multi_head_attention(
    op: Call,
    q: Operand,
    k: Maybe = None,
    v: Maybe = None,
    bias: Maybe = None,
    mask: Maybe = None,
    attention_bias: Maybe = None,
    *past: Maybe,
    **how: Any,
) -> Operand:
    refuse(past=any(past), packed_inputs=not v)
    assert k and v
    if bias:
        of_q, of_k, of_v = ops.split(bias, [q.shape[2], q.shape[2], bias.size - 2 * q.shape[2]])
        q, k, v = (q + of_q, k + of_k, v + of_v) if k.rank == 3 else (q + of_q, k, v)
    return _attended(q, k, v, mask, attention_bias, **how)
