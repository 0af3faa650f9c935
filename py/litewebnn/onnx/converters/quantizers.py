"""Conversion between real values and integers."""

import numpy as np

from litewebnn import ops
from litewebnn.errors import UnsupportedError
from litewebnn.graph import DType, Operand, constant, shapes
from litewebnn.io.quantization import Quantization
from litewebnn.onnx import tensors
from litewebnn.onnx.converters.registry import Call, Maybe, converts, reshaped
from litewebnn.ops import pieces


def parameters(
    x: Operand, scale: Operand, zero_point: Maybe, dtype: DType, axis: int = 1, block_size: int = 0
) -> tuple[Operand, Operand]:
    """A scale and a zero point at the rank of `x`, with a value for all, for each channel, or for each block."""
    zero_point = zero_point or pieces.filled(scale.shape, 0, dtype)
    if scale.size == 1:
        return reshaped(scale, [1] * x.rank), reshaped(zero_point, [1] * x.rank)
    axis = shapes.axis_of(axis, x.rank)
    if not block_size:
        shape = shapes.replaced((1,) * x.rank, axis, scale.size)
        return reshaped(scale, shape), reshaped(zero_point, shape)
    if x.shape[axis] % block_size == 0:
        return scale, zero_point
    blocks = np.arange(x.shape[axis]) // block_size
    return scale.gather(blocks, axis=axis), zero_point.gather(blocks, axis=axis)


def dequantized(x: Operand, scale: Operand, zero_point: Maybe, axis: int = 1, block_size: int = 0) -> Operand:
    return ops.dequantize_linear(x, *parameters(x, scale, zero_point, x.dtype, axis, block_size))


def quantized(
    x: Operand, scale: Operand, zero_point: Maybe, dtype: DType, axis: int = 1, block_size: int = 0
) -> Operand:
    scale, zero_point = parameters(x, scale, zero_point, dtype, axis, block_size)
    if scale.size == 1 and scale.is_constant and zero_point.is_constant and x.dtype == np.float32:
        return Quantization(scale.evaluate().item(), zero_point.evaluate().item()).stored(x, zero_point.dtype)
    return ops.quantize_linear(x, scale, zero_point)


@converts("DequantizeLinear", "com.microsoft.DequantizeLinear")
def dequantize(
    op: Call,
    x: Operand,
    scale: Operand,
    zero_point: Maybe = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Operand:
    return dequantized(x, scale, zero_point, axis, block_size)


@converts("QuantizeLinear", "com.microsoft.QuantizeLinear")
def quantize(
    op: Call,
    x: Operand,
    scale: Operand,
    zero_point: Maybe = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
    saturate: int = 1,
) -> Operand:
    if zero_point and (tensor := op.inputs[2]) and tensor.kind and tensor.kind not in tensors.PLAIN:
        raise UnsupportedError(f"only weights may be of type {tensor.kind}")
    dtype = tensors.dtype_of(tensors.kind_of(output_dtype) if output_dtype else "UINT8")
    return quantized(ops.cast_to(x, scale.dtype), scale, zero_point, dtype, axis, block_size)


@converts("DynamicQuantizeLinear")
def quantize_by_range(op: Call, x: Operand) -> list[Operand]:
    low, high = ops.reduce_min(x).clamp(max_value=0), ops.reduce_max(x).clamp(min_value=0)
    scale = ops.where(ops.equal(low, high), x.like(1), (high - low) / 255)
    zero_point = ops.quantize_linear(-low, scale, constant(0, "uint8"))
    return [quantized(x, scale, zero_point, zero_point.dtype), scale, zero_point]
