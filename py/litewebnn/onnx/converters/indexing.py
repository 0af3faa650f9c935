"""Gathers and scatters. As in ONNX Runtime, an index out of range ends the run."""

import math

import numpy as np

from litewebnn import ops
from litewebnn.errors import ShapeError
from litewebnn.graph import Array, Operand, shapes
from litewebnn.onnx.converters.registry import Call, Ints, Maybe, chosen, converts, reshaped
from litewebnn.ops import pieces
from litewebnn.ops.indexing import in_range

_REDUCTIONS: dict[str, np.ufunc] = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}


@converts("Gather")
def gather(op: Call, x: Operand, indices: Operand, *, axis: int = 0) -> Operand:
    axis = shapes.axis_of(axis, x.rank)
    shape, indices = shapes.gather(x.shape, indices.shape, axis), op.checked_indices(indices, x.shape[axis])
    if indices.is_constant and indices.size == 1 and not x.is_constant:
        place = op.number(indices) % x.shape[axis]
        return reshaped(pieces.span(x, axis, place, place + 1), shape)
    return looked_up(x, indices, axis) if math.prod(shape) else pieces.filled(shape, 0, x.dtype)


def looked_up(table: Operand, indices: Operand, axis: int = 0) -> Operand:
    """A gather that widens only what it has picked, since a narrow table is often most of a model."""
    widening = table.made_by(ops.cast, ops.dequantize_linear) if table.is_constant else None
    if not widening or any(1 < x.shape[axis] < table.shape[axis] for x in widening.inputs):
        return ops.gather(table, indices, axis=axis)

    def picked(x: Operand) -> Operand:
        if x.shape[axis] == table.shape[axis]:
            return ops.gather(x, indices, axis=axis)
        return reshaped(x, shapes.replaced(x.shape, axis, *[1] * indices.rank))

    return widening.again(**widening.mapped(picked))


@converts("GatherElements")
def gather_elements(op: Call, x: Operand, indices: Operand, *, axis: int = 0) -> Operand:
    axis = shapes.axis_of(axis, x.rank)
    if not indices.size:
        return pieces.filled(indices.shape, 0, x.dtype)
    reached = shapes.replaced(indices.shape, axis, x.shape[axis])
    x = x if reached == x.shape else pieces.pick(x, [*map(range, reached)])
    return ops.gather_elements(x, op.checked_indices(indices, x.shape[axis]), axis=axis)


def _places(op: Call, indices: Operand, sizes: Ints) -> Operand:
    """The places among all of `sizes` that the coordinates in the last axis of `indices` stand for."""
    if len(sizes) != indices.shape[-1]:
        raise ShapeError(f"the indices {list(indices.shape)} have more coordinates than the input has axes")
    columns = zip(pieces.unstack(indices, indices.rank - 1), sizes)
    checked = [in_range(op.checked_indices(column, size), size) for column, size in columns]
    return pieces.coordinates_as_places(pieces.stack(checked, indices.rank - 1), sizes)


@converts("GatherND")
def gather_nd(op: Call, x: Operand, indices: Operand, *, batch_dims: int = 0) -> Operand:
    end = batch_dims + indices.shape[-1]
    if not math.prod(indices.shape[:-1]):
        return pieces.filled([*indices.shape[:-1], *x.shape[end:]], 0, x.dtype)
    sizes, batch = x.shape[batch_dims:end], x.shape[:batch_dims]
    places = _places(op, indices, sizes)
    if batch:
        places += np.arange(math.prod(batch)).reshape(*batch, *[1] * (places.rank - batch_dims)) * math.prod(
            sizes
        )
    return ops.gather(ops.reshape_to(x, [math.prod(x.shape[:end]), *x.shape[end:]]), places)


def _scattered(x: Operand, rows: int, places: Operand, updates: Operand, reduction: str) -> Operand:
    """`x` as so many `rows`, with one of `updates` at each of `places`."""
    table = ops.reshape(x, [rows, x.size // rows])
    updates = ops.reshape(updates, [places.size, table.shape[1]])
    if reduction == "none":
        return ops.reshape(ops.scatter_nd(table, ops.reshape(places, [places.size, 1]), updates), x.shape)
    if reduction == "add" and x.dtype == np.float32:
        return x + pieces.summed_at(places, updates, x.shape, rows)
    combine = chosen("the reduction", reduction, _REDUCTIONS)

    def combined(table: Array, places: Array, updates: Array) -> Array:
        combine.at(result := table.copy(), places.ravel(), updates)
        return result

    return ops.reshape(pieces.on_numpy(combined, [table, places, updates], table.shape, x.dtype), x.shape)


@converts("ScatterND")
def scatter_nd(
    op: Call, x: Operand, indices: Operand, updates: Operand, *, reduction: str = "none"
) -> Operand:
    sizes = x.shape[: indices.shape[-1]]
    return (
        _scattered(x, math.prod(sizes), _places(op, indices, sizes), updates, reduction)
        if updates.size
        else x
    )


@converts("ScatterElements", "Scatter")
def scatter_elements(
    op: Call, x: Operand, indices: Operand, updates: Operand, *, axis: int = 0, reduction: str = "none"
) -> Operand:
    axis = shapes.axis_of(axis, x.rank)
    if not updates.size:
        return x
    shapes.window(shapes.replaced(x.shape, axis), [0] * (x.rank - 1), shapes.replaced(indices.shape, axis))
    places = in_range(op.checked_indices(indices, x.shape[axis]), x.shape[axis]) * math.prod(
        x.shape[axis + 1 :]
    )
    for other, size in enumerate(indices.shape):
        if other != axis:
            places += pieces.counting(size, other, x.rank) * math.prod(x.shape[other + 1 :])
    return _scattered(x, x.size, places, updates, reduction)


@converts("TensorScatter")
def tensor_scatter(
    op: Call, cache: Operand, update: Operand, starts: Maybe = None, *, axis: int = -2, mode: str = "linear"
) -> Operand:
    axis = shapes.axis_of(axis, cache.rank)
    places = pieces.counting(update.shape[axis], axis, cache.rank, "int64")
    places = places + ops.along(starts, [0], cache.rank) if starts else places
    places = (
        places % cache.shape[axis]
        if chosen("the mode", mode, {"linear": False, "circular": True})
        else places
    )
    checked = op.checked_indices(places, cache.shape[axis])
    return ops.scatter_elements(cache, ops.expand(checked, update.shape), update, axis=axis)
