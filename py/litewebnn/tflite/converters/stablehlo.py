"""The operators of StableHLO that LiteRT has kernels for. Models from JAX and PyTorch have them."""

import math
from collections.abc import Sequence

import numpy as np

from litewebnn import limits, ops
from litewebnn.errors import ShapeError, UnsupportedError
from litewebnn.graph import Array, Operand, constant
from litewebnn.graph.options import integers
from litewebnn.ops import pieces
from litewebnn.tflite.converters import movement, reduction
from litewebnn.tflite.converters.registry import Call, converts, directly

_COMBINERS = {
    "ADD": "SUM",
    "MUL": "PROD",
    "MULTIPLY": "PROD",
    "MAXIMUM": "MAX",
    "MINIMUM": "MIN",
    "LOGICAL_OR": "MAX",
    "LOGICAL_AND": "MIN",
}

directly(
    raw=True,
    STABLEHLO_ADD=ops.add,
    STABLEHLO_MULTIPLY=ops.mul,
    STABLEHLO_MAXIMUM=ops.max,
    STABLEHLO_MINIMUM=ops.min,
)
directly(
    raw=True,
    webnn=False,
    STABLEHLO_AND=lambda a, b: pieces.on_numpy(np.bitwise_and, [a, b], *a.type),
    STABLEHLO_SHIFT_LEFT=lambda a, b: pieces.on_numpy(np.left_shift, [a, b], *a.type),
)


def _combiner(op: Call) -> str:
    """How the operator's subgraph combines two values: by one operator, or with none by taking the second."""
    (body,) = op.calls
    kinds = [operator.kind.removeprefix("STABLEHLO_") for operator in body.operators]
    if len(kinds) > 1 or not _COMBINERS.keys() >= {*kinds}:
        raise UnsupportedError(f"it can't combine values by {', '.join(kinds)}")
    return _COMBINERS[kinds[0]] if kinds else "LAST"


def _padded(
    op: Call, x: Operand, fill: Operand, steps: Sequence[int], lows: Sequence[int], highs: Sequence[int]
) -> Operand:
    """`x` spread out by `steps`, with more of `fill` at its ends. Negative padding cuts."""
    if max(steps, default=1) > 1:
        x = movement.dilate(op, x, constant(steps), fill)
    for axis, (_, low, high) in enumerate(zip(x.shape, map(int, lows), map(int, highs), strict=True)):
        before, after = (
            pieces.broadcast(pieces.scalar(fill), [*x.shape[:axis], max(n, 0), *x.shape[axis + 1 :]])
            for n in (low, high)
        )
        x = pieces.join([before, x, after], axis)
        x = pieces.span(x, axis, max(-low, 0), x.shape[axis] + min(high, 0))
    return x


@converts("STABLEHLO_PAD", raw=True)
def pad(op: Call, x: Operand, fill: Operand) -> Operand:
    steps = [gap + 1 for gap in integers("interior_padding", op.options.interior_padding, least=0)]
    return _padded(op, x, fill, steps, op.options.edge_padding_low, op.options.edge_padding_high)


@converts("STABLEHLO_REDUCE_WINDOW", raw=True)
def reduce_window(op: Call, x: Operand, initial: Operand) -> Operand:
    options, ones = op.options, [1] * x.rank
    steps, strides, dilations = (
        [*given] or ones
        for given in (options.base_dilations, options.window_strides, options.window_dilations)
    )
    padding = [*options.padding] or [0, 0] * x.rank
    x = _padded(op, x, initial, steps, padding[::2], padding[1::2])
    return reduction.windowed(_combiner(op), x, initial, options.window_dimensions, strides, dilations)


def _starts(indices: Operand, vector_axis: int) -> tuple[Operand, list[int]]:
    """The index vectors as rows, and the shape that they were laid out in."""
    others = [axis for axis in range(indices.rank) if axis != vector_axis]
    batch = [indices.shape[axis] for axis in others]
    if vector_axis != indices.rank:
        indices = ops.transpose(indices, permutation=[*others, vector_axis])
    return ops.reshape(indices, [math.prod(batch), indices.size // math.prod(batch)]), batch


@converts("STABLEHLO_GATHER", raw=True)
def gather(op: Call, x: Operand, indices: Operand) -> Operand:
    """A slice for each index vector. One that would reach outside `x` is moved back in."""
    options = op.options
    sizes, axes = integers("slice_sizes", options.slice_sizes, least=1), [*options.start_index_map]
    last_starts = np.array([size - cells for size, cells in zip(x.shape, sizes, strict=True)])
    if (last_starts < 0).any():
        raise ShapeError(f"slices of {list(sizes)} don't fit into {list(x.shape)}")
    starts, batch = _starts(indices, options.index_vector_dim)
    starts = ops.cast_to(ops.min(ops.max(starts, starts.like(0)), starts.like(last_starts[axes])), "int32")
    strides = np.array([math.prod(x.shape[axis + 1 :]) for axis in range(x.rank)])
    corners = ops.reduce_sum(starts * strides[axes], axes=[1], keep_dimensions=True)
    cells = ops.gather(ops.reshape(x, [x.size]), corners + strides @ np.indices(sizes).reshape(x.rank, -1))
    window = [size for axis, size in enumerate(sizes) if axis not in options.collapsed_slice_dims]
    order = _batch_first(len(batch) + len(window), options.offset_dims)
    return ops.transpose(ops.reshape(cells, [*batch, *window]), permutation=np.argsort(order).tolist())


def _batch_first(rank: int, window_axes: Sequence[int]) -> list[int]:
    return [*(axis for axis in range(rank) if axis not in window_axes), *map(int, window_axes)]


@converts("STABLEHLO_SCATTER", raw=True, webnn=False)
def scatter(op: Call, x: Operand, indices: Operand, updates: Operand) -> Operand:
    """Combine a window of `updates` into `x` at each index vector. Cells that fall outside it are left out."""
    options, kind = op.options, _combiner(op)
    starts, batch = _starts(indices, options.index_vector_dim)
    updates = ops.transpose(updates, permutation=_batch_first(updates.rank, options.update_window_dims))
    window = [*updates.shape[len(batch) :]]
    for axis in options.inserted_window_dims:
        window.insert(axis, 1)
    limits.check_shape([x.rank, updates.size])

    def scattered(x: Array, starts: Array, updates: Array) -> Array:
        places = np.indices([len(starts), *window], np.int64)[1:].reshape(x.ndim, len(starts), -1)
        places[[*options.scatter_dims_to_operand_dims]] += starts.T[..., None].astype(np.int64)
        inside = ((places >= 0) & (places < np.reshape(x.shape, (-1, 1, 1)))).all(0)
        result, cells, values = x.copy(), tuple(places[:, inside]), updates.reshape(inside.shape)[inside]
        if kind == "LAST":
            result[cells] = values
        else:
            reduction.UFUNCS[kind].at(result, cells, values)
        return result

    return pieces.on_numpy(scattered, [x, starts, updates], *x.type)
