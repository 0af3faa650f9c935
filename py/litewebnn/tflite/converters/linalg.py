"""Matrix products."""

import math

import numpy as np

from litewebnn import ops
from litewebnn.errors import UnsupportedError
from litewebnn.graph import Node, Operand
from litewebnn.io.quantization import Quantization
from litewebnn.tflite.converters.activation import clipped
from litewebnn.tflite.converters.registry import Call, converts
from litewebnn.tflite.file import TfliteTensor


def _stored(real: Operand) -> Operand:
    return node.input if (node := real.made_by(ops.dequantize_linear)) else real


def bias_quantization(x: TfliteTensor | None, weights: TfliteTensor | None) -> Quantization | None:
    """LiteRT adds an integer bias to the integer products, so that is its scale, whatever the file says."""
    if not (x and x.quantization and weights and weights.quantization):
        return None
    return Quantization(
        np.float32(x.quantization.scale) * np.ravel(np.float32(weights.quantization.scale)), 0
    )


def accumulator_bias(op: Call, bias: Operand | None, x_at: int = 0) -> Operand | None:
    quantization = bias_quantization(op.inputs[x_at], op.inputs[1])
    if not bias or not bias.size:
        return None
    stored = ops.reshape_to(_stored(bias), [bias.size])
    if not (quantization and stored.dtype.kind == "i"):
        return ops.reshape_to(bias, [bias.size])
    return quantization.dequantize(stored)


def integer_weights(op: Call, weights: Operand) -> Node | None:
    """The node that dequantizes `weights`, if they are constant int8 with no zero point, and meet floats."""
    node, source = weights.made_by(ops.dequantize_linear), op.inputs[0]
    if not (node and source and source.kind == "FLOAT32" and weights.is_constant):
        return None
    return node if node.input.dtype == np.int8 and not node["zero_point"].evaluate().any() else None


def is_dynamic(op: Call) -> bool:
    """Whether LiteRT would round the input. Weights that a DEQUANTIZE hands over make a float operator."""
    return bool(op.inputs[1] and op.inputs[1].kind != "FLOAT32")


def _narrow_product(
    op: Call, rows: Operand, weights: Operand, bias: Operand | None = None, is_transposed: bool = False
) -> Operand | None:
    """The product of floats with integer weights [outputs, depth], or with transposed ones."""
    node = integer_weights(op, weights)
    if not node or weights.rank != 2 or (bias and bias.shape != weights.shape[is_transposed:][:1]):
        return None
    whole, scale = (ops.transpose(x) if is_transposed else x for x in node.inputs[:2])
    return ops.quantized_product(
        rows, whole, scale, bias=bias, bits=_bits(node.input), rounds_input=is_dynamic(op)
    )


def _bits(whole: Operand) -> int:
    """The bits that the weights need, 4 or 8. For most, the first row is enough to tell."""
    if whole.made_by(ops.unpack):
        return 4
    values = whole.evaluate()
    return (
        4
        if all(part.min(initial=0) >= -8 and part.max(initial=0) < 8 for part in (values[:1], values))
        else 8
    )


@converts("FULLY_CONNECTED")
def fully_connected(op: Call, x: Operand, weights: Operand, bias: Operand | None = None) -> Operand:
    if op.options.weights_format:
        raise UnsupportedError("shuffled weights are not supported")
    units, depth = weights.shape
    rows = ops.reshape_to(x, [x.size // depth, depth])
    bias = accumulator_bias(op, bias)
    product = _narrow_product(op, rows, weights, bias) or ops.gemm(
        rows, ops.cast_to(weights, x.dtype), c=bias, b_transpose=True
    )
    return clipped(
        op, ops.reshape_to(product, [*x.shape[:-1], units]) if op.options.keep_num_dims else product
    )


@converts("BATCH_MATMUL")
def batch_matmul(op: Call, a: Operand, b: Operand) -> Operand:
    def adjoint(x: Operand) -> Operand:
        return ops.transpose(x, permutation=[*range(x.rank - 2), x.rank - 1, x.rank - 2])

    is_raw = op.outputs[0].kind == "INT32"
    if is_raw:  # the stored integers' own sum, which only float64 always holds
        a, b = (ops.cast(_stored(x), "float64") for x in (a, b))
    a = adjoint(a) if op.options.adj_x else a
    rows = ops.reshape_to(a, [math.prod(a.shape[:-1]), a.shape[-1]])
    if narrow := _narrow_product(op, rows, b, is_transposed=not op.options.adj_y):
        return ops.reshape_to(narrow, [*a.shape[:-1], narrow.shape[1]])
    product = a @ (adjoint(b) if op.options.adj_y else b)
    return ops.cast(product, "int32") if is_raw else product
