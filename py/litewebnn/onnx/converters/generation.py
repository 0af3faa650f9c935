"""Operators that make tensors from shapes and a few numbers."""

import math

import numpy as np

from litewebnn import limits, ops
from litewebnn.errors import ShapeError
from litewebnn.graph import Operand, constant, shapes
from litewebnn.onnx.converters.casts import as_type
from litewebnn.onnx.converters.registry import Call, converts
from litewebnn.onnx.file import OnnxTensor
from litewebnn.ops import pieces


@converts("Shape")
def shape(op: Call, x: Operand, *, start: int = 0, end: int | None = None) -> Operand:
    return constant(x.shape[start:end], "int64")


@converts("Size")
def size(op: Call, x: Operand) -> Operand:
    return constant(x.size, "int64")


@converts("ConstantOfShape")
def fill(op: Call, dims: Operand, *, value: OnnxTensor | None = None) -> Operand:
    cell = value.value if value and value.value else constant(0, "float32")
    return pieces.filled(op.ints(dims), cell.evaluate().item(), cell.dtype)


@converts("Range")
def sequence(op: Call, *bounds: Operand, stash_type: int = 1) -> Operand:
    start, limit, delta = (op.value(x).item() for x in bounds)
    if not delta:
        raise ShapeError("its step is 0")
    limits.check_shape([count := max(0, math.ceil((limit - start) / delta))])
    return constant(start + np.arange(count, dtype=np.int64) * delta, bounds[0].dtype)


@converts("EyeLike")
def eye_like(op: Call, x: Operand, *, dtype: int = 0, k: int = 0) -> Operand:
    rows, columns = x.shape
    eye = constant(np.eye(rows, columns, k), x.dtype)
    return as_type(eye, dtype) if dtype else eye


@converts("OneHot")
def one_hot(op: Call, indices: Operand, depth: Operand, values: Operand, *, axis: int = -1) -> Operand:
    axis, count = shapes.axis_of(axis, indices.rank + 1), op.number(depth)
    wanted = pieces.with_axis(ops.cast_to(indices, "int64"), axis)
    classes = pieces.counting(count, axis, wanted.rank, "int64")
    is_hot = ops.logical_or(ops.equal(wanted, classes), ops.equal(wanted, classes - count))
    off, on = pieces.unstack(values, 0)
    return ops.where(is_hot, on, off)


@converts("Trilu")
def triangle(op: Call, x: Operand, k: Operand | None = None, *, upper: int = 1) -> Operand:
    if not x.size:
        return x
    if not k or k.is_constant:
        most = max(x.shape)
        return ops.triangular(x, upper=bool(upper), diagonal=min(max(op.number(k), -most), most) if k else 0)
    diagonals = pieces.counting(x.shape[-1], 1, 2, k.dtype) - pieces.counting(x.shape[-2], 0, 2, k.dtype)
    return ops.only((ops.greater_or_equal if upper else ops.lesser_or_equal)(diagonals, pieces.scalar(k)), x)
