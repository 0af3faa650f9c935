"""Conversion between real values and the integers that stand for them."""

import numpy as np

from litewebnn.errors import DTypeError, ShapeError
from litewebnn.graph import Array, Dims, Operand, Result, constant, primitive, shapes
from litewebnn.graph.dtypes import FLOATS, INTEGERS
from litewebnn.graph.primitive import common_dtype
from litewebnn.ops.activation import clamp
from litewebnn.ops.elementwise import cast, floor, round_even
from litewebnn.ops.linalg import gemm
from litewebnn.ops.movement import expand, reshape


def _check_blocks(input: Operand, scale: Operand, zero_point: Operand) -> None:
    shapes.check_equal("zero_point", zero_point.shape, scale.shape)
    if scale.rank != input.rank or any(size % count for size, count in zip(input.shape, scale.shape)):
        raise ShapeError(
            f"the scale {list(scale.shape)} must have the rank of the input {list(input.shape)}, "
            "and dimensions that divide it into blocks"
        )


def _per_element(parameter: Operand, shape: Dims) -> Operand:
    """A value per block, repeated along each axis where it wouldn't broadcast to `shape`."""
    for axis, size in enumerate(shape):
        count = parameter.shape[axis]
        if count not in (1, size):
            blocks = reshape(parameter, shapes.replaced(parameter.shape, axis, count, 1))
            repeated = expand(blocks, shapes.replaced(parameter.shape, axis, count, size // count))
            parameter = reshape(repeated, shapes.replaced(parameter.shape, axis, size))
    return parameter


@primitive(FLOATS)
def quantize_linear(input: Operand, scale: Operand, zero_point: Operand) -> Result:
    """round_even(x / scale) + zero_point, clamped to the integer type of `zero_point`.

    `scale` and `zero_point` have the input's rank, and one value for each block of it.
    """
    _check_blocks(input, scale, zero_point)
    common_dtype(input=input, scale=scale)
    if zero_point.dtype not in INTEGERS:
        raise DTypeError(f"zero_point must hold integers, not {zero_point.dtype}")
    return Result(input.shape, zero_point.dtype)


@quantize_linear.definition
def _quantize(input: Operand, scale: Operand, zero_point: Operand) -> Operand:
    offset = cast(_per_element(zero_point, input.shape), input.dtype)
    steps = round_even(input / _per_element(scale, input.shape)) + offset
    limits = np.iinfo(zero_point.dtype)
    top: Array = np.array(limits.max, input.dtype)
    if int(top) > limits.max:  # a 32-bit maximum rounds up to a float that doesn't fit
        top = np.nextafter(top, input.dtype.type(0))
    return cast(clamp(steps, min_value=limits.min, max_value=float(top)), zero_point.dtype)


@primitive(INTEGERS)
def dequantize_linear(input: Operand, scale: Operand, zero_point: Operand) -> Result:
    """(x - zero_point) * scale, in the float type of `scale`.

    `scale` and `zero_point` have the input's rank, and one value for each block of it.
    """
    _check_blocks(input, scale, zero_point)
    common_dtype(input=input, zero_point=zero_point)
    if scale.dtype not in FLOATS:
        raise DTypeError(f"scale must hold floats, not {scale.dtype}")
    return Result(input.shape, scale.dtype)


@dequantize_linear.definition
def _dequantize(input: Operand, scale: Operand, zero_point: Operand) -> Operand:
    offset = _per_element(zero_point, input.shape)
    if input.dtype.itemsize < 4:
        steps = cast(input, scale.dtype) - cast(offset, scale.dtype)
    else:  # a float can't hold every such integer, so the difference comes first
        steps = cast(cast(input, "int64") - cast(offset, "int64"), scale.dtype)
    return steps * _per_element(scale, input.shape)


@primitive(INTEGERS, webnn=False, public=False)
def unpack(input: Operand, bits: int) -> Result:
    """The integers of 2 or 4 `bits` that share each byte, lowest first, along the last axis. They keep its type."""
    if input.dtype.itemsize != 1 or bits not in (2, 4) or not input.rank:
        raise DTypeError(f"{input.type} can't hold integers of {bits} bits")
    return Result((*input.shape[:-1], input.shape[-1] * 8 // bits), input.dtype)


@unpack.kernel
def _unpack(x: Array, bits: int) -> Array:
    count = 8 // bits
    values = np.empty((*x.shape[:-1], x.shape[-1] * count), x.dtype)
    for i in range(count):
        values[..., i::count] = x << 8 - bits * (i + 1) >> 8 - bits
    return values


@unpack.definition
def _digits(input: Operand, bits: int) -> Operand:
    """In floats, which every backend has. A signed digit is the remainder that lies nearest to zero."""
    base, whole = 2**bits, cast(reshape(input, [input.size, 1]), "float32")
    shifted = floor(whole * (1 / base) ** np.arange(8 // bits))
    carries = floor(shifted / base + (0.5 if input.dtype.kind == "i" else 0))
    return reshape(
        cast(shifted - carries * base, input.dtype), [*input.shape[:-1], input.shape[-1] * 8 // bits]
    )


@primitive(INTEGERS, webnn=False, public=False)
def dynamic_weights(input: Operand, scale: Operand) -> Result:
    """input * scale, as the filter of a convolution that may round each image to 8 bits, as LiteRT does."""
    _check_blocks(input, scale, scale)
    return Result(input.shape, scale.dtype)


@dynamic_weights.definition
def _scaled(input: Operand, scale: Operand) -> Operand:
    return dequantize_linear(input, scale, constant(np.broadcast_to(input.dtype.type(0), scale.shape)))


@primitive(FLOATS, webnn=False, public=False)
def quantized_product(
    input: Operand,
    weights: Operand,
    scale: Operand,
    *,
    bias: Operand | None = None,
    bits: int = 8,
    rounds_input: bool = False,
) -> Result:
    """input @ (weights * scale).T + bias, for an input [rows, depth] and int8 weights [outputs, depth].

    The weights fit in `bits`, and `scale` has a value for each block of them. With `rounds_input`, a backend may
    round each row of the input to 8 bits, as LiteRT does in a dynamic-range model.
    """
    shapes.check_rank("input", input.shape, 2)
    shapes.check_rank("weights", weights.shape, 2)
    _check_blocks(weights, scale, scale)
    shapes.check_equal("bias", bias.shape if bias else None, weights.shape[:1])
    if weights.dtype != np.int8:
        raise DTypeError(f"weights must be int8, not {weights.dtype}")
    return Result(
        shapes.matmul(input.shape, weights.shape[::-1]), common_dtype(input=input, scale=scale, bias=bias)
    )


@quantized_product.definition
def _in_floats(
    input: Operand,
    weights: Operand,
    scale: Operand,
    bits: int,
    rounds_input: bool,
    bias: Operand | None = None,
) -> Operand:
    return gemm(input, _scaled(weights, scale), c=bias, b_transpose=True)
