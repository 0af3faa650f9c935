"""Operators that combine the elements along axes."""

import math
from collections.abc import Callable

import numpy as np

from litewebnn import ops
from litewebnn.graph import Array, Operand, shapes
from litewebnn.graph.dtypes import saturate
from litewebnn.onnx.converters.registry import Call, Ints, Maybe, converts
from litewebnn.ops import pieces

_REDUCERS: dict[str, tuple[Callable[..., Operand], float]] = {
    "ReduceSum": (ops.reduce_sum, 0),
    "ReduceMean": (ops.reduce_mean, math.nan),
    "ReduceProd": (ops.reduce_product, 1),
    "ReduceMax": (ops.reduce_max, -math.inf),
    "ReduceMin": (ops.reduce_min, math.inf),
    "ReduceL1": (ops.reduce_l1, 0),
    "ReduceL2": (ops.reduce_l2, 0),
    "ReduceSumSquare": (ops.reduce_sum_square, 0),
    "ReduceLogSum": (ops.reduce_log_sum, -math.inf),
    "ReduceLogSumExp": (ops.reduce_log_sum_exp, -math.inf),
}
"""Each with its result for no elements at all."""
_OF_FLOATS = {"ReduceMean", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp"}


@converts(*_REDUCERS)
def reduce(
    op: Call,
    x: Operand,
    listed: Maybe = None,
    *,
    axes: Ints = (),
    keepdims: int = 1,
    noop_with_empty_axes: int = 0,
) -> Operand:
    reducer, neutral = _REDUCERS[op.kind]
    along = sorted({*op.axes(listed or axes, x.rank)}) or ([] if noop_with_empty_axes else [*range(x.rank)])
    if not x.size:
        cell = saturate(neutral, x.dtype)
        cell = min(cell, 1) if op.outputs[0].kind == "BOOL" and x.dtype == np.uint8 else cell
        return pieces.filled(shapes.reduce(x.shape, along, bool(keepdims)), cell, x.dtype)
    wide = ops.cast(x, "float64") if op.kind in _OF_FLOATS and x.dtype.kind != "f" else x
    return ops.cast_to(reducer(wide, axes=along, keep_dimensions=bool(keepdims)), x.dtype)


@converts("ArgMax", "ArgMin")
def arg(op: Call, x: Operand, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Operand:
    find, axis = ops.arg_max if op.kind == "ArgMax" else ops.arg_min, shapes.axis_of(axis, x.rank)
    searched = ops.reverse(x, axes=[axis]) if select_last_index else x
    places = find(searched, axis, keep_dimensions=bool(keepdims))
    return ops.cast(x.shape[axis] - 1 - places if select_last_index else places, "int64")


@converts("CumSum")
def cumulative_sum(op: Call, x: Operand, axis: Operand, *, exclusive: int = 0, reverse: int = 0) -> Operand:
    along = shapes.axis_of(op.number(axis), x.rank)
    return ops.cumulative_sum(x, along, exclusive=bool(exclusive), reversed=bool(reverse))


@converts("CumProd")
def cumulative_product(
    op: Call, x: Operand, axis: Operand, *, exclusive: int = 0, reverse: int = 0
) -> Operand:
    along, step = shapes.axis_of(op.number(axis), x.rank), -1 if reverse else 1

    def products(x: Array) -> Array:
        rows = np.moveaxis(x, along, 0)[::step]
        rows = np.concatenate([np.ones_like(rows[:1]), rows[:-1]]) if exclusive else rows
        return np.moveaxis(rows.cumprod(0, x.dtype)[::step], 0, along)

    return pieces.on_numpy(products, [x], x.shape, x.dtype)
