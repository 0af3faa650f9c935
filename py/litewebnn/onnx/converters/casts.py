"""Changes of data type. A graph holds bools as uint8, and float16 as float32."""

import numpy as np

from litewebnn import ops
from litewebnn.errors import UnsupportedError
from litewebnn.graph import Operand
from litewebnn.onnx import tensors
from litewebnn.onnx.converters.registry import Call, converts


def as_type(x: Operand, number: int) -> Operand:
    """`x` as the element type of this number."""
    dtype = tensors.dtype_of(tensors.kind_of(number))
    if dtype == np.bool_:
        return ops.not_equal(x, x.like(0))
    return ops.cast(ops.cast(x, dtype), "float32") if dtype == np.float16 else ops.cast_to(x, dtype)


def _is_bool(op: Call, place: int, x: Operand) -> bool:
    return x.dtype == np.uint8 and bool((tensor := op.inputs[place]) and tensor.kind == "BOOL")


@converts("Cast")
def cast(op: Call, x: Operand, *, to: int, saturate: int = 1, round_mode: str = "up") -> Operand:
    """The last two attributes bear only on 8-bit floats."""
    return x if tensors.kind_of(to) == "BOOL" and _is_bool(op, 0, x) else as_type(x, to)


@converts("CastLike")
def cast_like(op: Call, x: Operand, model: Operand, *, saturate: int = 1, round_mode: str = "up") -> Operand:
    if (tensor := op.inputs[1]) and tensor.kind:
        tensors.dtype_of(tensor.kind)
    return ops.not_equal(x, x.like(0)) if _is_bool(op, 1, model) else ops.cast_to(x, model.dtype)


@converts("BitCast")
def bitcast(op: Call, x: Operand, *, to: int) -> Operand:
    dtype = tensors.dtype_of(tensors.kind_of(to))
    if dtype.itemsize != x.dtype.itemsize or dtype.char in "e?":
        raise UnsupportedError("the bits of float16 or of bools are not supported")
    return ops.bitcast(x, dtype)


converts("Float16 output")(lambda op, x: ops.cast_to(x, "float16"))
