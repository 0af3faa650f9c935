"""Matrix products."""

import numpy as np

from litewebnn import ops
from litewebnn.errors import UnsupportedError
from litewebnn.graph import Operand
from litewebnn.io.quantization import Quantization
from litewebnn.tflite.converters.activation import clipped
from litewebnn.tflite.converters.registry import Call, converts


def _stored(real: Operand) -> Operand:
    return node.input if (node := real.made_by(ops.dequantize_linear)) else real


def accumulator_bias(op: Call, bias: Operand | None, x_at: int = 0) -> Operand | None:
    """LiteRT adds an integer bias to the integer products, so that is its scale, whatever the file says."""
    x, weights = (tensor and tensor.quantization for tensor in (op.inputs[x_at], op.inputs[1]))
    if not bias or not bias.size:
        return None
    stored = ops.reshape_to(_stored(bias), [bias.size])
    if not (x and weights and stored.dtype.kind == "i"):
        return ops.reshape_to(bias, [bias.size])
    return Quantization(np.float32(x.scale) * np.ravel(np.float32(weights.scale)), 0).dequantize(stored)


@converts("FULLY_CONNECTED")
def fully_connected(op: Call, x: Operand, weights: Operand, bias: Operand | None = None) -> Operand:
    if op.options.weights_format:
        raise UnsupportedError("shuffled weights are not supported")
    units, depth = weights.shape
    rows = ops.reshape_to(x, [x.size // depth, depth])
    product = ops.gemm(rows, ops.cast_to(weights, x.dtype), c=accumulator_bias(op, bias), b_transpose=True)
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
    product = (adjoint(a) if op.options.adj_x else a) @ (adjoint(b) if op.options.adj_y else b)
    return ops.cast(product, "int32") if is_raw else product
