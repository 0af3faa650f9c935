"""Operators that search their input. Where the size of the result depends on it, the graph breaks."""

import numpy as np

from litewebnn import ops
from litewebnn.graph import Array, Operand, TensorType
from litewebnn.ops import pieces
from litewebnn.tflite.converters.registry import Call, converts


@converts("TOPK_V2", raw=True, webnn=False)
def top_k(op: Call, x: Operand, count: Operand) -> list[Operand]:
    values, places = ops.top_k(x, op.number(count))
    return [values, ops.cast_to(places, op.outputs[1].dtype)]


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
