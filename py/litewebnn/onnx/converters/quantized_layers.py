"""Operators on quantized tensors. Each is written as the form in which the passes find its integer kernel."""

from typing import Any

import numpy as np

from litewebnn import ops
from litewebnn.graph import Operand, constant, shapes
from litewebnn.onnx.converters import activation, linalg, pooling, recurrent
from litewebnn.onnx.converters.convolution import convolve
from litewebnn.onnx.converters.quantizers import dequantized, parameters, quantized
from litewebnn.onnx.converters.registry import (
    CONVERTERS,
    Call,
    Ints,
    Maybe,
    chosen,
    converts,
    padded_to,
    refuse,
    reshaped,
)
from litewebnn.onnx.converters.sliding import slidings
from litewebnn.ops import pieces

Scaled = tuple[Operand, Operand, Maybe]
"""Integers, their scale and their zero point."""


def _scaled(inputs: tuple[Any, ...], start: int = 0) -> Scaled:
    x, scale, zero_point = padded_to(3, inputs[start:])
    return x, scale, zero_point


def _bias(whole: Maybe, x: Scaled, weights: Scaled) -> Maybe:
    """An integer bias is in the steps of the products."""
    return whole and dequantized(
        whole, ops.reshape(x[1] * weights[1], [weights[1].size]), None, whole.rank - 1
    )


def _result(y: Operand, inputs: tuple[Any, ...], start: int) -> Operand:
    scale, zero_point = padded_to(2, inputs[start:])
    return quantized(y, scale, zero_point, next(x.dtype for x in inputs if x and x.dtype.kind != "f"))


@converts("QLinearConv", like=slidings)
def quantized_convolution(
    op: Call, *inputs: Any, group: int = 1, kernel_shape: Ints = (), **sliding: Any
) -> Operand:
    x, filter, bias = _scaled(inputs), _scaled(inputs, 3), (*inputs, None)[8]
    y = convolve(
        op, dequantized(*x), dequantized(*filter, axis=0), _bias(bias, x, filter), group=group, **sliding
    )
    return _result(y, inputs, 6)


@converts("QLinearMatMul")
def quantized_matmul(op: Call, *inputs: Any) -> Operand:
    a, b = dequantized(*_scaled(inputs), axis=-2), dequantized(*_scaled(inputs, 3), axis=-1)
    return _result(linalg.product(a, b), inputs, 6)


@converts("com.microsoft.QGemm")
def quantized_gemm(op: Call, *inputs: Any, alpha: float = 1, transA: int = 0, transB: int = 0) -> Operand:
    a, b, c = _scaled(inputs), _scaled(inputs, 3), (*inputs, None)[6]
    real = dequantized(*a), dequantized(*b, axis=0 if transB else 1), _bias(c, a, b)
    y = linalg.gemm(op, *real, alpha=alpha, beta=alpha, transA=transA, transB=transB)
    return _result(y, inputs, 7) if len(inputs) > 7 else y


@converts("com.microsoft.QLinearAdd", "com.microsoft.QLinearMul")
def quantized_arithmetic(op: Call, *inputs: Any) -> Operand:
    combine = ops.add if op.kind.endswith("Add") else ops.mul
    return _result(combine(dequantized(*_scaled(inputs)), dequantized(*_scaled(inputs, 3))), inputs, 6)


@converts("com.microsoft.QLinearSigmoid", "com.microsoft.QLinearLeakyRelu", like=activation.leaky_relu)
def quantized_activation(op: Call, *inputs: Any, **attributes: Any) -> Operand:
    convert = CONVERTERS[op.kind.removeprefix("com.microsoft.QLinear")].convert
    return _result(convert(op, dequantized(*_scaled(inputs)), **attributes), inputs, 3)


@converts("com.microsoft.QLinearSoftmax")
def quantized_softmax(op: Call, *inputs: Any, opset: int, axis: int = -1) -> Operand:
    op.opset = opset
    return _result(activation.softmax(op, dequantized(*_scaled(inputs)), axis=axis), inputs, 3)


@converts("com.microsoft.QLinearGlobalAveragePool")
def quantized_global_pool(op: Call, *inputs: Any, channels_last: int = 0) -> Operand:
    refuse(channels_last=channels_last)
    return _result(pooling.global_pool(op, dequantized(*_scaled(inputs))), inputs, 3)


@converts("com.microsoft.QLinearAveragePool", like=slidings)
def quantized_pool(
    op: Call,
    *inputs: Any,
    kernel_shape: Ints,
    ceil_mode: int = 0,
    channels_last: int = 0,
    count_include_pad: int = 0,
    **sliding: Any,
) -> Operand:
    refuse(channels_last=channels_last)
    x = dequantized(*_scaled(inputs))
    y = pooling.average_pool(
        op, x, kernel_shape=kernel_shape, ceil_mode=ceil_mode, count_include_pad=count_include_pad, **sliding
    )
    return _result(y, inputs, 3)


@converts("com.microsoft.QLinearConcat")
def quantized_concat(op: Call, *inputs: Any, axis: int) -> Operand:
    parts = [dequantized(*_scaled(inputs, start)) for start in range(2, len(inputs), 3)]
    return _result(pieces.join(parts, shapes.axis_of(axis, parts[0].rank)), inputs, 0)


@converts("com.microsoft.QLinearWhere")
def quantized_where(op: Call, condition: Operand, *inputs: Any) -> Operand:
    return _result(
        ops.where(condition, dequantized(*_scaled(inputs)), dequantized(*_scaled(inputs, 3))), inputs, 6
    )


def _steps(x: Operand, zero_point: Maybe, axis: int, terms: int) -> Operand:
    """Integers less their zero point, in floats that hold a sum of so many of their products exactly."""
    dtype = "float32" if terms * 255**2 < 2**24 else "float64"
    if zero_point and zero_point.rank == 1 and zero_point.size > 1:
        zero_point = ops.along(zero_point, [shapes.axis_of(axis, x.rank)], x.rank)
    return ops.cast(x, dtype) - ops.cast(zero_point, dtype) if zero_point else ops.cast(x, dtype)


@converts("MatMulInteger")
def integer_matmul(op: Call, a: Operand, b: Operand, a_zero: Maybe = None, b_zero: Maybe = None) -> Operand:
    terms = a.shape[-1]
    return ops.cast(linalg.product(_steps(a, a_zero, -2, terms), _steps(b, b_zero, -1, terms)), "int32")


@converts("ConvInteger", like=slidings)
def integer_convolution(
    op: Call,
    x: Operand,
    filter: Operand,
    x_zero: Maybe = None,
    filter_zero: Maybe = None,
    *,
    group: int = 1,
    kernel_shape: Ints = (),
    **sliding: Any,
) -> Operand:
    terms = filter.size // filter.shape[0]
    y = convolve(
        op, _steps(x, x_zero, 1, terms), _steps(filter, filter_zero, 0, terms), group=group, **sliding
    )
    return ops.cast(ops.round_even(y), "int32")  # Winograd's method isn't exact


def real_input(x: Operand, scale: Operand, zero_point: Maybe) -> Operand:
    """The floats that a product's input stands for. If a run has just rounded them, they are the ones before that."""
    rounding = x.made_by(ops.quantize_linear)
    return rounding.input if rounding and not scale.is_constant else dequantized(x, scale, zero_point)


@converts("com.microsoft.DynamicQuantizeMatMul")
def dynamic_product(
    op: Call, x: Operand, weights: Operand, scale: Operand, zero_point: Maybe = None, bias: Maybe = None
) -> Operand:
    """ONNX Runtime rounds all of the input with one scale. Our kernels give each row its own, which is closer."""
    if (
        weights.is_constant
        and weights.rank == 2
        and scale.is_constant
        and (not zero_point or zero_point.is_constant)
    ):
        own = parameters(whole := ops.transpose(weights), scale, zero_point, weights.dtype, axis=0)
        y = linalg.narrow_product(x, whole, *own, rounds_input=True)
    else:
        y = linalg.product(x, dequantized(weights, scale, zero_point, axis=-1))
    return y + bias if bias else y


@converts("com.microsoft.MatMulIntegerToFloat")
def scaled_product(
    op: Call,
    a: Operand,
    b: Operand,
    a_scale: Operand,
    b_scale: Operand,
    a_zero: Maybe = None,
    b_zero: Maybe = None,
    bias: Maybe = None,
) -> Operand:
    return dynamic_product(op, real_input(a, a_scale, a_zero), b, b_scale, b_zero, bias)


@converts("DynamicQuantizeConv", like=slidings)
def dynamic_convolution(
    op: Call,
    x: Operand,
    filter: Operand,
    scale: Operand,
    zero_point: Maybe = None,
    bias: Maybe = None,
    *,
    group: int = 1,
    kernel_shape: Ints = (),
    **sliding: Any,
) -> Operand:
    def product(signed: Operand, scale: Operand) -> Operand:
        return convolve(op, x, ops.dynamic_weights(signed, scale), **sliding)

    scale, zero_point = parameters(filter, scale, zero_point, filter.dtype, axis=0)
    if group > 1 or x.rank > 4:
        return convolve(op, x, ops.dequantize_linear(filter, scale, zero_point), bias, group=group, **sliding)
    y = linalg.with_zero_points(product, filter, scale, zero_point)
    return y + ops.along(bias, [1], x.rank) if bias else y


@converts("com.microsoft.DynamicQuantizeLSTM", like=recurrent.network)
def dynamic_lstm(
    op: Call, x: Operand, w: Operand, r: Operand, *rest: Any, input_forget: int = 0, **how: Any
) -> list[Operand]:
    """Its weights are [directions, depth, gates * size], with a scale for each direction or for each column."""

    def real(whole: Operand, *parameters: Operand) -> Operand:
        own = (reshaped(each, [whole.shape[0], 1, each.size // whole.shape[0]]) for each in parameters)
        return linalg.flipped(ops.dequantize_linear(whole, *own))

    return recurrent.lstm(
        op, x, real(w, *rest[5:7]), real(r, *rest[7:9]), *rest[:5], input_forget=input_forget, **how
    )


def _unpacked(packed: Operand, rows: int, count: int, bits: int) -> Operand:
    """The first `count` integers of each of so many rows of bytes."""
    packed = reshaped(packed, [rows, packed.size // rows])
    values = packed if bits == 8 else ops.unpack(packed, bits)
    return values if values.shape[1] == count else ops.cut(values, 1, 0, count)


@converts("com.microsoft.MatMulNBits")
def blockwise_product(
    op: Call,
    x: Operand,
    packed: Operand,
    scales: Operand,
    zero_points: Maybe = None,
    groups: Maybe = None,
    bias: Maybe = None,
    *,
    K: int,
    N: int,
    block_size: int,
    bits: int = 4,
    accuracy_level: int = 0,
    weight_prepacked: int = 0,
) -> Operand:
    """At the accuracy level 4, the input may be rounded to 8 bits."""
    is_stored = all(each.is_constant for each in (packed, scales, zero_points) if each)
    refuse(g_idx=groups, weight_prepacked=weight_prepacked, computed_weights=not is_stored)
    middle, blocks = chosen("a width of", bits, {2: 2, 4: 8, 8: 128}), -(-K // block_size)
    if zero_points and zero_points.dtype == np.uint8:
        zero_points = _unpacked(zero_points, N, blocks, bits)
    zero_points = reshaped(zero_points, [N, blocks]) if zero_points else constant([[middle]])
    x = ops.pad(x, [0] * x.rank, [0] * (x.rank - 1) + [-K % block_size]) if K % block_size else x
    whole = _unpacked(packed, N, blocks * block_size, bits)
    y = linalg.narrow_product(x, whole, reshaped(scales, [N, blocks]), zero_points, bits, accuracy_level == 4)
    return y + bias if bias else y


@converts("com.microsoft.GatherBlockQuantized")
def blockwise_gather(
    op: Call,
    table: Operand,
    indices: Operand,
    scales: Operand,
    zero_points: Maybe = None,
    *,
    bits: int = 4,
    block_size: int = 128,
    gather_axis: int = 0,
    quantize_axis: int = 1,
) -> Operand:
    """Rows of a table in blocks. If it is plain bytes, they hold several values each, whose zero is in the middle."""
    refuse(other_axes=(table.rank, gather_axis % 2, quantize_axis % 2) != (2, 0, 1))
    (rows, blocks), indices = scales.shape, op.checked_indices(indices, table.shape[0])
    if (tensor := op.inputs[0]) and tensor.kind == "UINT8":
        table = _unpacked(table, rows, table.shape[1] * 8 // bits, bits)
        middle = pieces.filled(scales.shape, 1 << bits - 1, "uint8")
        zero_points = _unpacked(zero_points, rows, blocks, bits) if zero_points else middle
    whole, scale, zero_point = (each and ops.gather(each, indices) for each in (table, scales, zero_points))
    assert whole and scale
    return dequantized(whole, scale, zero_point, axis=-1, block_size=block_size)
