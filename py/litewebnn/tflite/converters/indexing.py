"""Gathers, scatters and selections by index. As in LiteRT, an index out of range ends the run."""

import math
from collections.abc import Sequence

import numpy as np

from litewebnn import ops
from litewebnn.errors import ShapeError
from litewebnn.graph import Array, Operand, constant, shapes
from litewebnn.graph.shapes import axis_of
from litewebnn.ops import pieces
from litewebnn.tflite.converters.registry import Call, converts
from litewebnn.tflite.storage import weights_to_real


def _places(op: Call, indices: Operand, sizes: Sequence[int], at: int) -> Operand:
    """The places among all of `sizes` that the coordinates in the last axis of `indices` stand for."""
    if len(sizes) == 1:
        return ops.reshape(op.checked_indices(at, indices, sizes[0]), indices.shape[:-1])
    words = f"{op.source_of(at)} has the coordinate", f", which is outside {list(sizes)}"
    indices = ops.cast_to(ops.within(indices, 0, [size - 1 for size in sizes], *words), "int32")
    return pieces.coordinates_as_places(indices, sizes)


@converts("GATHER", raw=True)
def gather(op: Call, x: Operand, indices: Operand) -> Operand:
    axis = axis_of(op.options.axis, x.rank)
    indices = op.checked_indices(1, indices, x.shape[axis])
    batch_dims = op.options.batch_dims + indices.rank * (op.options.batch_dims < 0)
    if not batch_dims:
        return ops.gather(x, indices, axis=axis)
    batch, outer, size = math.prod(x.shape[:batch_dims]), math.prod(x.shape[batch_dims:axis]), x.shape[axis]
    firsts = np.arange(batch * outer).reshape(batch, outer, 1) * size
    own = ops.reshape(indices, [batch, 1, math.prod(indices.shape[batch_dims:])])
    rows = ops.gather(ops.reshape(x, [batch * outer * size, math.prod(x.shape[axis + 1 :])]), own + firsts)
    return ops.reshape(rows, shapes.gather(x.shape, indices.shape[batch_dims:], axis))


@converts("GATHER_ND", raw=True)
def gather_nd(op: Call, x: Operand, indices: Operand) -> Operand:
    depth = indices.shape[-1]
    if not 1 <= depth <= x.rank:
        raise ShapeError(
            f"the last axis of the indices {list(indices.shape)} must hold coordinates in {list(x.shape)}"
        )
    rows = ops.reshape_to(x, [math.prod(x.shape[:depth]), *x.shape[depth:]])
    return ops.gather(rows, _places(op, indices, x.shape[:depth], at=1))


@converts("EMBEDDING_LOOKUP", raw=True)
def embedding_lookup(op: Call, ids: Operand, table: Operand) -> Operand:
    """Only the rows that are looked up are dequantized: the table is often most of a model."""
    ids = op.checked_indices(0, ids, table.shape[0])
    stored, rows = op.inputs[1], ops.gather(table, ids)
    assert stored
    if op.outputs[0].kind != "FLOAT32":
        return rows
    if not stored.quantization:
        return ops.cast_to(rows, "float32")
    if not np.ndim(stored.quantization.scale):
        return weights_to_real(rows, stored)

    def of_rows(parameter: Operand) -> Operand:
        return ops.gather(parameter, ids) if parameter.shape[0] > 1 else parameter

    scale = of_rows(ops.cast_to(constant(stored.quantization.scale), "float32"))
    zeros = stored.quantization.zero_point
    zero_point = (
        of_rows(constant(zeros, table.dtype))
        if np.any(zeros)
        else constant(np.zeros(scale.shape, table.dtype))
    )
    return ops.dequantize_linear(rows, scale, zero_point)


@converts("SELECT", "SELECT_V2", raw=True)
def select(op: Call, condition: Operand, a: Operand, b: Operand) -> Operand:
    if condition.size == a.size == b.size == math.prod(op.outputs[0].shape) == 1:
        return ops.reshape(ops.where(condition, a, b), op.outputs[0].shape)  # LiteRT lets such ranks differ
    picks_rows = op.kind == "SELECT" and condition.rank == 1 and a.rank > 1
    return ops.where(ops.along(condition, [0], a.rank) if picks_rows else condition, a, b)


@converts("REVERSE_SEQUENCE", raw=True)
def reverse_sequence(op: Call, x: Operand, lengths: Operand) -> Operand:
    axis = op.options.seq_dim
    lengths = ops.within(lengths, 0, x.shape[axis], f"{op.source_of(1)} has the length")
    return pieces.reverse_sequences(x, lengths, axis, op.options.batch_dim)


@converts("SPARSE_TO_DENSE", raw=True, webnn=False)
def sparse_to_dense(op: Call, indices: Operand, dims: Operand, values: Operand, default: Operand) -> Operand:
    """Of the values for one place the last counts, which WebNN's own scatter doesn't promise."""
    shape = op.ints(dims)
    places = _places(op, ops.reshape(indices, [indices.size // len(shape), len(shape)]), shape, at=0)

    def densify(places: Operand, given: Operand, fill: Operand) -> Operand:
        cells = pieces.broadcast(pieces.scalar(fill), [math.prod(shape)])
        if places.size:
            cells = ops.scatter_nd(cells, pieces.with_axis(places, 1), ops.expand(given, places.shape))
        return ops.reshape(cells, shape)

    return ops.as_one(densify, places, values, default)[0]


@converts("SCATTER_ND", raw=True, webnn=False)
def scatter_nd(op: Call, indices: Operand, updates: Operand, dims: Operand) -> Operand:
    """Updates at one place add up, which WebNN's own scatter doesn't promise."""
    shape, combine = op.ints(dims), np.maximum if op.outputs[0].kind == "BOOL" else np.add
    sizes, inner = shape[: indices.shape[-1]], shape[indices.shape[-1] :]

    def scatter_add(places: Array, values: Array) -> Array:
        result = np.zeros([math.prod(sizes), *inner], values.dtype)
        combine.at(result, places.astype(np.intp), values)
        return result.reshape(shape)

    places = _places(op, indices, sizes, at=0)
    if updates.dtype == np.float32 and updates.size:
        return pieces.summed_at(places, updates, shape, math.prod(sizes))
    return pieces.on_numpy(scatter_add, [places, updates], shape, updates.dtype)
