"""Operators that only the kernels have. A rule makes each of a few of the graph's, and an emitter takes it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from litewebnn.graph import Array, Node, Operand, Operator, TensorType


class Scale(NamedTuple):
    """Bytes stand for (stored - zero) * factor."""

    factor: float
    zero: int


class _Fused(Operator):
    """It takes the types of its results, and then its arguments by name. Its rule has checked them."""

    positional = operands = ()
    elementwise = gives_list = is_public = False
    webnn = None

    def __init__(self, name: str, compute: Callable[..., Array] | None = None):
        self.name, self.compute = name, compute
        self.ends = compute is not None  # else only a run can compute it, even of constants

    def __call__(self, *types: TensorType, **arguments: Any) -> Any:
        given = {name: value for name, value in arguments.items() if value is not None}
        outputs = Node(self, given, types).outputs
        return outputs if len(outputs) > 1 else outputs[0]


integer_product = _Fused("integer_product")
"""A convolution or a dense layer from bytes to bytes. Its `weights` have the output channels first."""
round_items = _Fused("round_items")
"""Each item along the first axis as int8, and then the scale and the zero point of each."""
rounded_product = _Fused("rounded_product")
"""A convolution or a dense layer from rounded items to floats."""
average_bytes = _Fused("average_bytes")
quantize, dequantize = _Fused("quantize"), _Fused("dequantize")
add_bytes, multiply_bytes = _Fused("add_bytes"), _Fused("multiply_bytes")
"""Each of their two `terms` has one of `scales`."""
look_up = _Fused("look_up")
winograd = _Fused("winograd")
"""A 3 by 3 convolution whose filter only a run knows, and has made into Winograd's `points`."""
strided_product = _Fused("strided_product")
"""Matrix products that read their sides where they lie, whatever has transposed or repeated them.

A run may say how many of its `columns` are wanted, or how many of each sum's `terms` aren't 0.
"""
visible = _Fused("visible")
"""How many of a mask's columns there are up to the last that it leaves open in any row. If a row has none, all."""
masked_softmax = _Fused("masked_softmax")
"""The softmax of the first `columns` of each row plus its mask, clamped to `bounds`. It writes only those."""
normalize = _Fused("normalize")
"""Each row over its root mean square, after it has lost its mean if it `is_centred`."""
silu = _Fused("silu")

sums_of_rows = _Fused("row_sums", lambda input: input.sum(-1, np.int32))


def row_sums(whole: Operand) -> Operand:
    """The int32 sums of constant bytes along the last axis, with no wide copy of them."""
    sums: Operand = sums_of_rows(TensorType(whole.shape[:-1], np.dtype(np.int32)), input=whole)
    return sums
