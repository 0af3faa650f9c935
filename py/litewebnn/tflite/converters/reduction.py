"""Operators that combine elements: along axes, in windows, and by segment."""

import math
from collections.abc import Sequence

import numpy as np

from litewebnn import limits, ops
from litewebnn.graph import Array, DType, Operand, shapes
from litewebnn.graph.options import integers
from litewebnn.graph.shapes import axis_of
from litewebnn.ops import pieces
from litewebnn.tflite.converters.registry import Call, converts

_REDUCERS = {
    "SUM": ops.reduce_sum,
    "PROD": ops.reduce_product,
    "MAX": ops.reduce_max,
    "MIN": ops.reduce_min,
    "ANY": ops.reduce_max,
    "ALL": ops.reduce_min,
    "MEAN": ops.reduce_mean,
}
UFUNCS: dict[str, np.ufunc] = {"SUM": np.add, "PROD": np.multiply, "MAX": np.maximum, "MIN": np.minimum}


def _neutral(kind: str, dtype: DType) -> float:
    """What LiteRT gives for no elements at all."""
    limits = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
    neutral: float = {
        "PROD": 1,
        "ALL": 1,
        "MAX": limits.min,
        "MIN": limits.max,
        "MEAN": math.nan if dtype.kind == "f" else 0,
    }.get(kind, 0)
    return neutral


@converts("SUM", "MEAN", "REDUCE_PROD", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_ANY", "REDUCE_ALL")
def reduce(op: Call, x: Operand, listed: Operand) -> Operand:
    kind, keep = op.kind.removeprefix("REDUCE_"), bool(op.options.keep_dims)
    axes = sorted({axis_of(axis, x.rank) for axis in op.ints(listed)}) if x.rank else []
    if not x.size:
        return pieces.filled(shapes.reduce(x.shape, axes, keep), _neutral(kind, x.dtype), x.dtype)
    if kind == "MEAN" and x.dtype.kind != "f":
        total = ops.reduce_sum(ops.cast_to(x, "int64"), axes=axes, keep_dimensions=keep)
        return ops.cast_to(total / math.prod(x.shape[axis] for axis in axes), x.dtype)
    return _REDUCERS[kind](x, axes=axes, keep_dimensions=keep)


@converts("ARG_MAX", "ARG_MIN", raw=True)
def arg(op: Call, x: Operand, axis: Operand) -> Operand:
    find = ops.arg_max if op.kind == "ARG_MAX" else ops.arg_min
    return find(
        x, axis_of(op.number(axis), x.rank), output_data_type=op.enum("TensorType", "output_type").lower()
    )


@converts("CUMSUM")
def cumsum(op: Call, x: Operand, axis: Operand) -> Operand:
    along = axis_of(op.number(axis), x.rank)
    return ops.cumulative_sum(
        x, along, exclusive=bool(op.options.exclusive), reversed=bool(op.options.reverse)
    )


@converts("REDUCE_WINDOW")
def reduce_window(op: Call, x: Operand, initial: Operand, *geometry: Operand) -> Operand:
    name = op.enum("ReduceWindowFunction", "reduce_function")
    return windowed({"ADD": "SUM", "MUL": "PROD"}.get(name, name[:3]), x, initial, *map(op.ints, geometry))


def windowed(kind: str, x: Operand, initial: Operand, *geometry: Sequence[int]) -> Operand:
    reducer = _REDUCERS[kind]
    lists = [integers("a window, its strides and its dilations", part, least=1) for part in geometry]
    for axis, (cells, stride, dilation) in enumerate(zip(*lists, strict=True)):
        limits.check_shape([x.shape[axis] + shapes.extent(cells, dilation)])
        starts = np.arange(0, x.shape[axis] - shapes.extent(cells, dilation) + 1, stride)
        limits.check_shape([len(starts), cells])
        x = reducer(x.gather(np.add.outer(starts, np.arange(cells) * dilation), axis=axis), axes=[axis + 1])
    return reducer(pieces.stack([x, pieces.broadcast(pieces.scalar(initial), x.shape)], 0), axes=[0])


def _by_segment(kind: str, data: Operand, ids: Operand, count: int) -> Operand:
    shape = (count, *data.shape[ids.rank :])
    if kind == "SUM" and data.dtype == np.float32 and data.size:
        shapes.check_equal("ids", ids.shape, data.shape[: ids.rank])
        return pieces.summed_at(ids, data, shape, count)

    def by_segment(values: Array, segments: Array) -> Array:
        result, valid = (
            np.full(shape, _neutral(kind, data.dtype), values.dtype),
            (segments >= 0) & (segments < count),
        )
        UFUNCS[kind].at(result, segments[valid].astype(np.intp), values[valid])
        return result

    return pieces.on_numpy(by_segment, [data, ids], shape, data.dtype)


@converts("SEGMENT_SUM", webnn=False)
def segment_sum(op: Call, data: Operand, ids: Operand) -> Operand:
    size = max(0, op.number(ops.reduce_max(ids)) + 1) if ids.size else 0
    return _by_segment("SUM", data, op.checked_indices(1, ids, size), size)


@converts(*(f"UNSORTED_SEGMENT_{kind}" for kind in ("SUM", "PROD", "MAX", "MIN")), webnn=False)
def unsorted_segment(op: Call, data: Operand, ids: Operand, count: Operand) -> Operand:
    """A negative id stands for no segment."""
    size = op.number(count)
    ids = ops.within(ids, -(2**31), size - 1, f"{op.source_of(1)} has the id", f", which is not below {size}")
    return _by_segment(op.kind.removeprefix("UNSORTED_SEGMENT_"), data, ids, size)


@converts("EMBEDDING_LOOKUP_SPARSE", webnn=False)
def embedding_lookup_sparse(
    op: Call, ids: Operand, places: Operand, dims: Operand, weights: Operand, table: Operand
) -> Operand:
    """A weighted sum of embeddings over the last axis of a sparse tensor of ids."""
    outer = op.ints(dims)[:-1]
    steps = [math.prod(outer[axis + 1 :]) for axis in range(len(outer))]
    segments = ops.reduce_sum(places * [*steps, 0], axes=[1])
    shares = ops.along(weights, [0], table.rank)
    rows = ops.gather(table, op.checked_indices(0, ids, table.shape[0]))
    total = _by_segment("SUM", rows * shares, segments, math.prod(outer))
    if (combiner := op.enum("CombinerType", "combiner")) != "SUM":
        norm = _by_segment(
            "SUM", shares if combiner == "MEAN" else shares * shares, segments, math.prod(outer)
        )
        total = ops.where(
            ops.equal(norm, norm.like(0)), total, total / (norm if combiner == "MEAN" else ops.sqrt(norm))
        )
    return ops.reshape(total, [*outer, *table.shape[1:]])
