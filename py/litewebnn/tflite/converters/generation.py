"""Operators that make tensors from shapes and a few numbers."""

import math

import numpy as np

from litewebnn import limits, ops
from litewebnn.errors import ShapeError
from litewebnn.graph import Operand, constant, shapes
from litewebnn.graph.shapes import axis_of
from litewebnn.ops import pieces
from litewebnn.tflite.converters.registry import Call, converts


@converts("SHAPE", raw=True)
def shape(op: Call, x: Operand) -> Operand:
    return constant(x.shape, "int64" if op.outputs[0].kind == "INT64" else "int32")


@converts("RANK", raw=True)
def rank(op: Call, x: Operand) -> Operand:
    return constant(x.rank, "int32")


@converts("BROADCAST_ARGS", raw=True)
def broadcast_args(op: Call, a: Operand, b: Operand) -> Operand:
    return constant(shapes.broadcast(tuple(op.ints(a)), tuple(op.ints(b))), a.dtype)


@converts("ZEROS_LIKE", raw=True)
def zeros_like(op: Call, x: Operand) -> Operand:
    return pieces.filled(x.shape, 0, x.dtype)


@converts("FILL", raw=True)
def fill(op: Call, dims: Operand, value: Operand) -> Operand:
    return pieces.broadcast(pieces.scalar(value), op.ints(dims))


@converts("RANGE", raw=True)
def sequence(op: Call, *bounds: Operand) -> Operand:
    start, limit, delta = (op.value(x).flat[0] for x in bounds)
    distance = limit - start if bounds[0].dtype.kind == "f" else int(limit) - int(start)
    if not delta or distance / delta.item() < 0:
        raise ShapeError(f"steps of {delta} don't lead from {start} to {limit}")
    count = math.ceil(distance / delta.item())
    limits.check_shape([count])
    steps = np.full(count, delta)
    steps[:1] = start
    return constant(steps.cumsum(dtype=steps.dtype))  # LiteRT adds the step again and again, and rounds so


@converts("ONE_HOT", raw=True)
def one_hot(op: Call, indices: Operand, depth: Operand, on: Operand, off: Operand) -> Operand:
    axis = axis_of(op.options.axis, indices.rank + 1)
    classes = pieces.counting(op.number(depth), axis, indices.rank + 1, indices.dtype)
    return ops.where(
        ops.equal(pieces.with_axis(indices, axis), classes), pieces.scalar(on), pieces.scalar(off)
    )


@converts("MATRIX_DIAG", raw=True)
def matrix_diag(op: Call, diagonal: Operand) -> Operand:
    return matrix_set_diag(op, pieces.filled([diagonal.shape[-1]] * 2, 0, diagonal.dtype), diagonal)


@converts("MATRIX_SET_DIAG", raw=True)
def matrix_set_diag(op: Call, x: Operand, diagonal: Operand) -> Operand:
    rows, columns = x.shape[-2:]
    by_row = ops.pad(diagonal, [0] * diagonal.rank, [0] * (diagonal.rank - 1) + [rows - diagonal.shape[-1]])
    return ops.where(
        ops.equal(pieces.counting(rows, 0, 2), pieces.counting(columns, 1, 2)),
        pieces.with_axis(by_row, diagonal.rank),
        x,
    )
