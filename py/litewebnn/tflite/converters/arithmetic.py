"""Arithmetic, element by element and on matrices."""

from litewebnn import ops
from litewebnn.errors import UnsupportedError
from litewebnn.graph import Operand
from litewebnn.tflite.converters.registry import Call, converts, directly

directly(ADD=ops.add, SUB=ops.sub, MUL=ops.mul, DIV=ops.div)
directly(DEQUANTIZE=lambda x: ops.cast_to(x, "float32"), DENSIFY=ops.identity)


@converts("FULLY_CONNECTED")
def fully_connected(op: Call, x: Operand, weights: Operand, bias: Operand | None = None) -> Operand:
    if op.options.weights_format:
        raise UnsupportedError("shuffled weights are not supported")
    units, depth = weights.shape
    rows = ops.gemm(ops.reshape_to(x, [x.size // depth, depth]), weights, c=bias, b_transpose=True)
    return ops.reshape_to(rows, [*x.shape[:-1], units]) if op.options.keep_num_dims else rows
