"""Small pieces of graph that all formats' converters share. Unlike WebNN's operators, they allow empty tensors."""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from litewebnn import limits, ops
from litewebnn.graph import Operand, TensorType, constant, shapes


def filled(shape: Sequence[int], value: Any, dtype: DTypeLike) -> Operand:
    limits.check_shape(shape)
    return constant(np.broadcast_to(np.asarray(value, dtype), shape))


def broadcast(x: Operand, shape: Sequence[int]) -> Operand:
    return ops.expand(x, shape) if math.prod(shape) else filled(shape, 0, x.dtype)


def scalar(x: Operand) -> Operand:
    return ops.reshape_to(x, [])


def with_axis(x: Operand, axis: int) -> Operand:
    """`x` with a new axis of size 1."""
    return ops.reshape(x, (*x.shape[:axis], 1, *x.shape[axis:]))


def counting(size: int, axis: int, rank: int, dtype: DTypeLike = "int32") -> Operand:
    """0, 1, 2 and so on along one axis, ready to broadcast."""
    limits.check_shape([size])
    return ops.along(constant(np.arange(size), dtype), [axis], rank)


def pick(x: Operand, picks: Sequence[range]) -> Operand:
    """The cells of `x` at a range of indices along each axis."""
    if not all(picks):
        return filled([*map(len, picks)], 0, x.dtype)
    rising = [cells if cells.step > 0 else cells[::-1] for cells in picks]
    sizes = [cells[-1] - cells[0] + 1 for cells in rising]
    strides = [cells.step if len(cells) > 1 else 1 for cells in rising]
    result = ops.slice(x, [cells[0] for cells in rising], sizes, strides=strides)
    backward = [axis for axis, cells in enumerate(picks) if cells.step < 0]
    return ops.reverse(result, axes=backward) if backward else result


def span(x: Operand, axis: int, start: int, stop: int) -> Operand:
    return pick(x, [range(start, stop) if i == axis else range(size) for i, size in enumerate(x.shape)])


def join(parts: Sequence[Operand], axis: int) -> Operand:
    shape = shapes.concat([x.shape for x in parts], axis)
    return (
        ops.concat([x for x in parts if x.size], axis)
        if math.prod(shape)
        else filled(shape, 0, parts[0].dtype)
    )


def stack(parts: Sequence[Operand], axis: int) -> Operand:
    return join([with_axis(x, axis) for x in parts], axis)


def unstack(x: Operand, axis: int) -> list[Operand]:
    limits.check(f"the steps or parts along axis {axis} of {list(x.shape)}", x.shape[axis], limits.PIECES)
    return [
        ops.reshape(span(x, axis, i, i + 1), shapes.replaced(x.shape, axis)) for i in range(x.shape[axis])
    ]


def entries(x: Operand) -> list[int | Operand]:
    """A list of integers, even if only some are known. Each of the others is an operand of one element."""
    if x.is_constant:
        return [*map(int, x.evaluate().flat)]
    if (node := x.made_by(ops.reshape, ops.concat)) and (node.op is ops.reshape or x.rank == 1):
        return [entry for part in node.inputs for entry in entries(part)]
    return [x] if x.size == 1 else [*unstack(ops.reshape_to(x, [x.size]), 0)]


def summed_at(places: Operand, terms: Operand, shape: Sequence[int], rows: int) -> Operand:
    """Zeros of `shape`, which has so many `rows`, with a row of floats added at each place that is among them."""

    def add_up(places: Operand, terms: Operand) -> Operand:
        places = ops.reshape(places, [places.size])
        places = ops.where(ops.lesser(places, places.like(0)), places.like(rows), places)
        places = ops.cast_to(ops.min(places, places.like(rows)), "int32")
        sums = ops.scatter_add(
            ops.reshape(terms, [1, places.size, terms.size // places.size]), places, rows + 1
        )
        return ops.reshape(span(sums, 1, 0, rows), shape)

    return ops.as_one(add_up, places, terms)[0]


def on_numpy(
    function: Callable[..., Any], inputs: Sequence[Operand], shape: Sequence[int], dtype: DTypeLike
) -> Operand:
    """The one result of a NumPy function."""
    return ops.numpy_function(inputs, function, [TensorType(tuple(shape), np.dtype(dtype))])[0]


def approximate_gelu(x: Operand) -> Operand:
    rate = 2 * math.sqrt(2 / math.pi)  # (1 + tanh(u)) / 2 is sigmoid(2u)
    return x * ops.sigmoid(x * (x * x * (0.044715 * rate) + rate))


def log_softmax(x: Operand, axis: int) -> Operand:
    shifted = x - ops.reduce_max(x, axes=[axis], keep_dimensions=True)
    return shifted - ops.reduce_log_sum(ops.exp(shifted), axes=[axis], keep_dimensions=True)


def by_numpy(function: Callable[..., Any]) -> Callable[..., Operand]:
    """An elementwise NumPy function as one of operands. Its result has the first one's data type."""
    return lambda *inputs: on_numpy(
        function, inputs, shapes.broadcast(*(x.shape for x in inputs)), inputs[0].dtype
    )


def coordinates_as_places(indices: Operand, sizes: Sequence[int]) -> Operand:
    """The places among all of `sizes` that the coordinates in the last axis of `indices` stand for."""
    parts = enumerate(unstack(indices, indices.rank - 1))
    return reduce(ops.add, (part * math.prod(sizes[axis + 1 :]) for axis, part in parts))


def reverse_sequences(x: Operand, lengths: Operand, axis: int, batch_axis: int) -> Operand:
    """`x` with the first `lengths[i]` cells of its sequence i in reverse order."""
    places = counting(x.shape[axis], axis, x.rank, lengths.dtype)
    ends = ops.along(lengths, [batch_axis], x.rank)
    sources = ops.where(ops.lesser(places, ends), ends - 1 - places, places)
    return ops.gather_elements(x, ops.expand(sources, x.shape), axis=axis)
