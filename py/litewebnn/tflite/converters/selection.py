"""Operators that search their input. Where the size of the result depends on it, the graph breaks."""

import numpy as np

from litewebnn import ops
from litewebnn.errors import ShapeError
from litewebnn.graph import Array, Operand, TensorType
from litewebnn.tflite.converters import pieces
from litewebnn.tflite.converters.registry import Call, converts


@converts("TOPK_V2", raw=True, webnn=False)
def top_k(op: Call, x: Operand, count: Operand) -> list[Operand]:
    k, size = op.number(count), x.shape[-1]
    if not 0 <= k <= size:
        raise ShapeError(f"k is {k}, but the last axis of {list(x.shape)} has {size}")

    def largest(values: Array) -> tuple[Array, Array]:
        # A stable sort of the reversed row, read backward, puts the first of equal values first.
        places = size - 1 - np.argsort(values[..., ::-1], kind="stable")[..., ::-1][..., :k]
        return np.take_along_axis(values, places, -1), places

    shape = (*x.shape[:-1], k)
    return ops.numpy_function(
        [x], largest, [TensorType(shape, x.dtype), TensorType(shape, op.outputs[1].dtype)]
    )


@converts("WHERE", raw=True, webnn=False)
def where(op: Call, x: Operand) -> Operand:
    count = op.number(ops.reduce_sum(ops.cast(ops.not_equal(x, x.like(0)), "int32")))
    return pieces.on_numpy(np.argwhere, [x], (count, x.rank), "int64")


@converts("UNIQUE", raw=True, webnn=False)
def unique(op: Call, x: Operand) -> list[Operand]:
    def in_order_of_arrival(values: Array) -> tuple[Array, Array]:
        _, firsts, inverse = np.unique(values, return_index=True, return_inverse=True)
        return values[np.sort(firsts)], firsts.argsort().argsort()[inverse]

    count = op.number(pieces.on_numpy(lambda values: np.unique(values).size, [x], (), "int32"))
    types = [TensorType((count,), x.dtype), TensorType(x.shape, op.outputs[1].dtype)]
    return ops.numpy_function([x], in_order_of_arrival, types)
