"""Operators that combine the elements along axes."""

from litewebnn import ops
from litewebnn.graph import Operand
from litewebnn.tflite.converters.registry import Call, axis_of, converts


@converts("MEAN")
def mean(op: Call, x: Operand, axes: Operand) -> Operand:
    unique = sorted({axis_of(axis, x.rank) for axis in op.ints(axes)})
    return ops.reduce_mean(x, axes=unique, keep_dimensions=bool(op.options.keep_dims))
