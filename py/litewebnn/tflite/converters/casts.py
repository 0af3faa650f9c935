"""Changes of data type and of quantization."""

import numpy as np

from litewebnn import ops
from litewebnn.errors import UnsupportedError
from litewebnn.graph import Operand, constant
from litewebnn.passes.tidy import LARGEST_FOLDED
from litewebnn.tflite.converters.registry import Call, converts
from litewebnn.tflite.storage import storage_type

# The importer dequantizes inputs and quantizes outputs, and the reader has made sparse weights dense.
converts("DENSIFY", raw=True)(lambda op, x: x)


@converts("DEQUANTIZE")
def dequantize(op: Call, x: Operand) -> Operand:
    """A small float16 constant is widened at once. If a pass folded it, every node after it would be made again."""
    if x.data is not None and x.size <= LARGEST_FOLDED:
        return constant(x.data, "float32")
    return ops.cast_to(x, "float32")


def _check_width(op: Call) -> None:
    if (kind := op.outputs[0].kind) in ("INT4", "UINT4", "INT2", "BFLOAT16"):
        raise UnsupportedError(f"only constants may be of type {kind}")


@converts("QUANTIZE")
def quantize(op: Call, x: Operand) -> Operand:
    _check_width(op)
    return x


@converts("CAST", raw=True)
def cast(op: Call, x: Operand) -> Operand:
    _check_width(op)
    (output,) = op.outputs
    if output.kind == "BOOL":
        return ops.not_equal(x, x.like(0))
    return ops.cast_to(ops.cast_to(x, output.dtype), storage_type(output))


@converts("BITCAST", raw=True, webnn=False)
def bitcast(op: Call, x: Operand) -> Operand:
    return ops.bitcast(x, op.outputs[0].dtype)


@converts("FAKE_QUANT")
def fake_quant(op: Call, x: Operand) -> Operand:
    """Round to a grid from min to max, which is first nudged so that zero is on it."""
    steps = np.float32(2.0**op.options.num_bits - 1)
    scale = (np.float32(op.options.max) - np.float32(op.options.min)) / steps
    zero = np.floor(np.clip(-op.options.min / scale, 0, steps) + 0.5)
    low, high = float(-zero * scale), float((steps - zero) * scale)
    return ops.floor((ops.clamp(x, min_value=low, max_value=high) - low) * (1 / scale) + 0.5) * scale + low
