"""Operators that only the kernels have. A rule makes each of a few of the graph's, and an emitter takes it."""

from typing import NamedTuple

import numpy as np

from litewebnn.graph import Array, Operand, TensorType
from litewebnn.passes.fused import Fused


class Scale(NamedTuple):
    """Bytes stand for (stored - zero) * factor."""

    factor: float
    zero: int


integer_product = Fused("integer_product")
"""A convolution or a dense layer from bytes to bytes. Its `weights` have the output channels first."""
round_items = Fused("round_items")
"""Each item along the first axis as int8, and then the scale and the zero point of each."""
rounded_product = Fused("rounded_product")
"""A convolution or a dense layer from rounded items to floats."""
average_bytes = Fused("average_bytes")
quantize, dequantize = Fused("quantize"), Fused("dequantize")
add_bytes, multiply_bytes = Fused("add_bytes"), Fused("multiply_bytes")
"""Each of their two `terms` has one of `scales`."""
look_up = Fused("look_up")
winograd = Fused("winograd")
"""A 3 by 3 convolution whose filter only a run knows, and has made into Winograd's `points`."""
strided_product = Fused("strided_product")
"""Matrix products that read their sides where they lie, whatever has transposed or repeated them.

A run may say how many of its `columns` are wanted, or how many of each sum's `terms` aren't 0.
"""
visible = Fused("visible")
"""The number of a mask's columns up to the last that it leaves open in any row. If a row has none, all."""
masked_softmax = Fused("masked_softmax")
"""The softmax of the first `columns` of each row plus its mask, clamped to `bounds`. It writes only those."""
silu = Fused("silu")


def _row_sums(input: Array, are_nibbles: bool) -> Array:
    parts = (input & -16, input << 4) if are_nibbles else (input,)
    return np.asarray(sum(part.sum(-1, np.int32) for part in parts))


sums_of_rows = Fused("row_sums", _row_sums)


def row_sums(whole: Operand, are_nibbles: bool = False) -> Operand:
    """The int32 sums of int8 along the last axis. If a byte holds two nibbles, each counts 16 times its value."""
    result = TensorType(whole.shape[:-1], np.dtype(np.int32))
    sums: Operand = sums_of_rows(result, input=whole, are_nibbles=are_nibbles)
    return sums
