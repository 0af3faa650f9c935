"""Matrix products."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from litewebnn import ops
from litewebnn.graph import Operand, constant
from litewebnn.onnx.converters.registry import Call, Maybe, converts, directly, refuse
from litewebnn.ops import pieces


def flipped(x: Operand) -> Operand:
    return ops.transpose(x, permutation=[*range(x.rank - 2), x.rank - 1, x.rank - 2])


def with_zero_points(
    product: Callable[[Operand, Operand], Operand],
    whole: Operand,
    scale: Operand,
    zero_point: Operand,
    bits: int = 8,
) -> Operand:
    """A `product` of int8 weights and their scale, which the kernels take, for weights with any zero points.

    The weights are [outputs, depth, ...], with parameters for each block of the depth. The result has its outputs along
    axis 1. A zero point's share is the sum of each block of the input, which further outputs of the same product give.
    A sum made apart wouldn't see the input as a backend rounds it, and the zero point would magnify the difference.
    """
    middle = 1 << bits - 1 if whole.dtype == np.uint8 else 0
    signed = ops.cast(whole + (256 - middle), "int8") if middle else whole  # both sums wrap around
    offsets = zero_point.evaluate().astype(np.float32) - middle
    if not offsets.any():
        return product(signed, scale)
    outputs, blocks = whole.shape[0], scale.shape[1]
    ones = np.eye(blocks, dtype=np.int8).repeat(math.prod(whole.shape[1:]) // blocks, axis=1)
    weights = ops.concat([signed, constant(ones.reshape(blocks, *whole.shape[1:]))], 0)
    unscaled = pieces.filled((blocks, *scale.shape[1:]), 1, scale.dtype)
    both = product(weights, ops.concat([ops.expand(scale, (outputs, *scale.shape[1:])), unscaled], 0))
    y, sums = ops.cut(both, 1, 0, outputs), ops.cut(both, 1, outputs, blocks)
    shares = ops.reshape(scale * constant(offsets), [scale.shape[0], blocks])
    if blocks > 1:
        return y - sums @ ops.transpose(shares)
    return y - sums * ops.along(ops.reshape(shares, [shares.size]), [1], y.rank)


def narrow_product(
    x: Operand, whole: Operand, scale: Operand, zero_point: Operand, bits: int = 8, rounds_input: bool = False
) -> Operand:
    """x @ ((whole - zero_point) * scale).T, for weights [outputs, depth] with parameters for each block of them."""
    rows = ops.reshape_to(x, [math.prod(x.shape[:-1]), x.shape[-1]])
    product = partial(ops.quantized_product, rows, bits=max(bits, 4), rounds_input=rounds_input)
    y = with_zero_points(product, whole, scale, zero_point, bits)
    return ops.reshape_to(y, [*x.shape[:-1], whole.shape[0]])


def _by_stored_weights(x: Operand, weights: Operand, is_transposed: bool = False) -> Operand | None:
    """The product of floats and a matrix of quantized weights, which then stay narrow."""
    node = weights.made_by(ops.dequantize_linear) if weights.is_constant and weights.rank == 2 else None
    if not node or node.input.dtype.itemsize > 1 or x.made_by(ops.dequantize_linear) or x.dtype != np.float32:
        return None
    whole, scale, zero_point = (part if is_transposed else ops.transpose(part) for part in node.inputs)
    if scale.shape[0] not in (1, whole.shape[0]):
        return None
    packed = node.input.made_by(ops.unpack)
    return narrow_product(x, whole, scale, zero_point, packed["bits"] if packed else 8)


def product(a: Operand, b: Operand) -> Operand:
    """NumPy's `matmul`, which also takes vectors and integers."""
    if b.rank == 1:
        y = product(a, pieces.with_axis(b, 1))
        return ops.reshape(y, y.shape[:-1])
    if a.rank == 1:
        y = product(pieces.with_axis(a, 0), b)
        return ops.reshape(y, (*y.shape[:-2], y.shape[-1]))
    if a.dtype.kind != "f":
        return ops.cast(ops.cast(a, "float64") @ ops.cast(b, "float64"), a.dtype)
    return _by_stored_weights(a, b) or a @ b


directly(MatMul=product)


@converts("Gemm")
def gemm(
    op: Call,
    a: Operand,
    b: Operand,
    c: Maybe = None,
    *,
    alpha: float = 1,
    beta: float = 1,
    transA: int = 0,
    transB: int = 0,
) -> Operand:
    c = c if beta else None
    refuse(integers=a.dtype.kind != "f")
    if a.rank != 2:  # since opset 29, the other axes are a batch
        y = product(flipped(a) if transA else a, flipped(b) if transB else b) * alpha
        return y + c * beta if c else y
    if (alpha, transA) == (1, 0) and (narrow := _by_stored_weights(a, b, bool(transB))):
        return narrow + (c if beta == 1 else c * beta) if c else narrow
    return ops.gemm(a, b, c=c, alpha=alpha, beta=beta, a_transpose=bool(transA), b_transpose=bool(transB))


@converts("com.microsoft.FusedMatMul")
def fused_matmul(
    op: Call,
    a: Operand,
    b: Operand,
    *,
    alpha: float = 1,
    transA: int = 0,
    transB: int = 0,
    transBatchA: int = 0,
    transBatchB: int = 0,
) -> Operand:
    refuse(transBatchA=transBatchA, transBatchB=transBatchB)
    y = product(*(flipped(x) if flips and x.rank > 1 else x for x, flips in ((a, transA), (b, transB))))
    return y if alpha == 1 else y * alpha
