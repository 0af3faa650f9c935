"""The custom operators that LiteRT's quantization tools put into a model."""

import numpy as np

from litewebnn import limits, ops
from litewebnn.errors import LiteRtError
from litewebnn.graph import Array, Operand, constant
from litewebnn.ops.pieces import on_numpy
from litewebnn.tflite.converters.registry import Call, converts


@converts("aeq.hadamard_rotation")
def hadamard_rotation(op: Call, x: Operand) -> Operand:
    """Rotate each stretch of the last axis. Like LiteRT, this ignores the option `random_binary_vector`."""
    size = int(op.attributes()["hadamard_size"])
    if size < 1 or size.bit_count() != 1 or x.shape[-1] % size:
        raise LiteRtError(f"its size must be a power of 2 that divides {x.shape[-1]}, not {size}")
    limits.check_shape([size])
    # The matrix is the Kronecker product of two far smaller ones.
    doublings = size.bit_length() - 1
    left, right = _hadamard(doublings // 2), _hadamard(doublings - doublings // 2)
    blocks = ops.reshape(x, [x.size // size, left.shape[0], right.shape[0]])
    return ops.reshape(left @ (blocks @ right), x.shape)


def _hadamard(doublings: int) -> Operand:
    matrix: Array = np.ones((1, 1))
    for _ in range(doublings):
        matrix = np.block([[matrix, matrix], [matrix, -matrix]]) / np.sqrt(2)
    return constant(matrix, "float32")


@converts("NumericVerify")
def numeric_verify(op: Call, x: Operand, reference: Operand) -> Operand:
    """The error of a quantized tensor, for the quantization debugger. It may have to be within some steps."""
    options, errors = op.attributes(), ops.cast_to(x, "float32") - ops.reshape_to(reference, x.shape)
    steps, quantization = float(options.get("tolerance", 0)), op.inputs[0] and op.inputs[0].quantization
    if not options.get("log_if_failed") or steps < 0.1:
        return errors
    allowed = steps * float(quantization.scale) if quantization else 0

    def checked(errors: Array) -> Array:
        if (worst := np.abs(errors).max()) > allowed:
            raise LiteRtError(f"a value is off by {worst:g}, where the model allows {allowed:g}")
        return errors

    return on_numpy(checked, [errors], *errors.type)
