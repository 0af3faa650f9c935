"""Gathers and scatters. A negative index counts from the end, and one still out of range is clamped."""

import math
from typing import Any

import numpy as np

from litewebnn.errors import DTypeError, ShapeError
from litewebnn.graph import Array, Dims, DType, Operand, Result, constant, primitive, shapes
from litewebnn.graph.dtypes import ANY, FLOATS
from litewebnn.graph.gradients import zeros_like
from litewebnn.graph.primitive import common_dtype
from litewebnn.ops import elementwise as each
from litewebnn.ops.movement import along, cut, reshape

_BASE = 1024
"""The base in which large indices are split into digits. Float16 holds each whole number up to twice this."""


def _check_indices(indices: Operand) -> None:
    if indices.dtype not in ("int32", "uint32", "int64"):
        raise DTypeError(f"indices must be int32, uint32 or int64, not {indices.dtype}")


def _in_range(indices: Array, sizes: Any) -> Array:
    clamped = np.clip(indices.astype(np.int64), np.negative(sizes), np.subtract(sizes, 1))
    return np.asarray(clamped, np.intp)


def in_range(indices: Operand, sizes: int | Dims) -> Operand:
    """The places that `indices` stand for, as int32 from 0 to below `sizes`."""
    wide = indices if indices.dtype == np.int32 else each.cast_to(indices, "int64")
    size = wide.like(sizes)
    clamped = each.min(each.max(wide, -size), size - 1)
    return each.cast_to(each.where(each.lesser(clamped, wide.like(0)), clamped + size, clamped), "int32")


def _is_zero(*differences: Operand) -> Operand:
    """1 where these whole numbers are all 0, and else 0. Arithmetic is much faster than a comparison."""
    first, *rest = map(abs, differences)
    return (1 - sum(rest, first)).relu()


def _digits(places: Operand) -> tuple[Operand, Operand]:
    """A high and a low one, in floats. Float16 would round the places themselves."""
    high = places / _BASE
    return each.cast(high, "float32"), each.cast(places - high * _BASE, "float32")


def _one_hot(places: Operand, size: int, dtype: DType) -> Operand:
    """The one-hot form [n, size, inner] of places [n, 1, inner]."""
    if size <= _BASE:
        return each.cast_to(_is_zero(each.cast(places, "float32") - np.arange(size)[:, None]), dtype)
    (count, _, inner), highs = places.shape, -(-size // _BASE)
    high, low = (_is_zero(x - np.arange(n)[:, None]) for x, n in zip(_digits(places), (highs, _BASE)))
    both = reshape(high, [count, highs, 1, inner]) * reshape(low, [count, 1, _BASE, inner])
    return each.cast_to(cut(reshape(both, [count, highs * _BASE, inner]), 1, 0, size), dtype)


def _elements(input: Operand, indices: Operand, axis: int) -> Dims:
    """The shape of the elements that `indices` pick along `axis`."""
    _check_indices(indices)
    shapes.check_axes(input.shape, axis)
    if indices.rank != input.rank or shapes.replaced(indices.shape, axis) != shapes.replaced(
        input.shape, axis
    ):
        raise ShapeError(
            f"the indices {list(indices.shape)} and the input {list(input.shape)} may differ only along axis {axis}"
        )
    return indices.shape


def _slices(input: Operand, indices: Operand) -> Dims:
    """The shape of the slices that the coordinates in `indices` pick."""
    _check_indices(indices)
    if not indices.rank or not 1 <= indices.shape[-1] <= input.rank:
        raise ShapeError(
            f"the last axis of the indices {list(indices.shape)} must hold coordinates in {list(input.shape)}"
        )
    return indices.shape[:-1] + input.shape[indices.shape[-1] :]


def _coordinates(x: Array, indices: Array) -> tuple[Array, ...]:
    return tuple(np.moveaxis(_in_range(indices, x.shape[: indices.shape[-1]]), -1, 0))


@primitive(ANY)
def gather(input: Operand, indices: Operand, *, axis: int = 0) -> Result:
    """The slices at `indices` along `axis`. Negative indices count from the end; the rest are clamped."""
    _check_indices(indices)
    return Result(shapes.gather(input.shape, indices.shape, axis), input.dtype)


gather.kernel(lambda x, indices, axis: x.take(_in_range(indices, x.shape[axis]), axis))


@gather.derivative
def _gather_derivative(g: Operand, y: Operand, x: Operand, indices: Operand, axis: int) -> Operand:
    outer, size, inner = shapes.around(x.shape, axis)
    places = reshape(in_range(indices, size), [indices.size])
    return reshape(_added_up(reshape(g, [outer, indices.size, inner]), places, size), x.shape)


def _added_up(terms: Operand, places: Operand, size: int) -> Operand:
    """`scatter_add`. If the places are known and evenly spread, each sum just gathers its own terms."""
    if places.is_constant:
        known = places.evaluate()
        counts, order = np.bincount(known, minlength=size), np.argsort(known, kind="stable")
        if counts.max() * size <= 4 * (known.size + size):
            sources = np.full((counts.max(), size), known.size)  # one past the end, where there is a zero
            sources[np.arange(known.size) - (counts.cumsum() - counts)[known[order]], known[order]] = order
            return terms.pad([0, 0, 0], [0, 1, 0]).gather(sources, axis=1).reduce_sum(axes=[1])
    return scatter_add(terms, places, size)


@primitive(FLOATS, webnn=False, public=False)
def scatter_add(terms: Operand, places: Operand, size: int) -> Result:
    """Sums [outer, size, inner] of terms [outer, n, inner], each added at its one of n places in range.

    It is the derivative of a gather. WebNN's scatters leave open what repeated indices do.
    """
    return Result(shapes.replaced(terms.shape, 1, size), terms.dtype)


@scatter_add.kernel
def _scatter_add(terms: Array, places: Array, size: int) -> Array:
    order = np.argsort(places, kind="stable")
    distinct, starts = np.unique(places[order], return_index=True)
    sums = np.zeros(shapes.replaced(terms.shape, 1, size), terms.dtype)
    sums[:, distinct] = np.add.reduceat(terms[:, order], starts, axis=1)
    return sums


@scatter_add.definition
def _by_products(terms: Operand, places: Operand, size: int) -> Operand:
    """`scatter_add` as matrix products of at most `_BASE` rows, so that a large vocabulary costs only its table."""
    if size <= _BASE:
        return _one_hot(reshape(places, [1, 1, places.size]), size, terms.dtype) @ terms
    spans = [(start, min(_BASE, places.size - start)) for start in range(0, places.size, _BASE)]
    first, *rest = (_among_equals(cut(terms, 1, *span), cut(places, 0, *span), size) for span in spans)
    return sum(rest, first)


def _among_equals(terms: Operand, places: Operand, size: int) -> Operand:
    """Each term is summed with those of its place. One of them stands for all, and its place gathers that sum."""
    count = places.size
    same = _is_zero(*(reshape(digit, [count, 1]) - digit for digit in _digits(places)))
    sums = (each.cast_to(same, terms.dtype) @ terms).pad([0, 0, 0], [0, 1, 0])
    own = constant(np.arange(count), "int32")
    targets = each.where(each.equal(same.arg_max(1), own), places, own + size)  # no two are the same
    sources = scatter_nd(constant(np.full(size + count, count), "int32"), reshape(targets, [count, 1]), own)
    return gather(sums, cut(sources, 0, 0, size), axis=1)


scatter_add.derivative(lambda g, y, terms, places, size: gather(g, places, axis=1))


@primitive(ANY)
def gather_elements(input: Operand, indices: Operand, *, axis: int = 0) -> Result:
    """For each index, the element at its own place but for `axis`, where the index says."""
    return Result(_elements(input, indices, axis), input.dtype)


gather_elements.kernel(
    lambda x, indices, axis: np.take_along_axis(x, _in_range(indices, x.shape[axis]), axis)
)


@gather_elements.derivative
def _gather_elements_derivative(g: Operand, y: Operand, x: Operand, indices: Operand, axis: int) -> Operand:
    outer, count, inner = shapes.around(g.shape, axis)
    g, places = (reshape(z, [outer * count, 1, inner]) for z in (g, in_range(indices, x.shape[axis])))
    terms = _one_hot(places, x.shape[axis], g.dtype) * g
    return reshape(
        terms if count == 1 else reshape(terms, [outer, count, x.size // outer]).reduce_sum(axes=[1]), x.shape
    )


@primitive(ANY, webnn="gatherND")
def gather_nd(input: Operand, indices: Operand) -> Result:
    """The slices at the coordinates that the last axis of `indices` holds."""
    return Result(_slices(input, indices), input.dtype)


gather_nd.kernel(lambda x, indices: x[_coordinates(x, indices)])


@gather_nd.derivative
def _gather_nd_derivative(g: Operand, y: Operand, x: Operand, indices: Operand) -> Operand:
    depth = indices.shape[-1]
    sizes, count = x.shape[:depth], indices.size // depth
    steps = [math.prod(sizes[axis + 1 :]) for axis in range(depth)]
    places = (in_range(reshape(indices, [count, depth]), sizes) * steps).reduce_sum(axes=[1])
    return reshape(_added_up(reshape(g, [1, count, g.size // count]), places, math.prod(sizes)), x.shape)


@primitive(ANY)
def scatter_elements(input: Operand, indices: Operand, updates: Operand, *, axis: int = 0) -> Result:
    """A copy of the input, with `updates` at the places that `gather_elements` would read."""
    shapes.check_equal("updates", updates.shape, _elements(input, indices, axis))
    return Result(input.shape, common_dtype(input=input, updates=updates))


@scatter_elements.kernel
def _scatter_elements(x: Array, indices: Array, updates: Array, axis: int) -> Array:
    result = x.copy()
    np.put_along_axis(result, _in_range(indices, x.shape[axis]), updates, axis)
    return result


scatter_elements.derivative(
    lambda g, y, x, indices, updates, axis: (
        scatter_elements(g, indices, zeros_like(updates), axis=axis),
        None,
        gather_elements(g, indices, axis=axis),
    )
)


@primitive(ANY, webnn="scatterND")
def scatter_nd(input: Operand, indices: Operand, updates: Operand) -> Result:
    """A copy of the input, with `updates` at the places that `gather_nd` would read."""
    shapes.check_equal("updates", updates.shape, _slices(input, indices))
    return Result(input.shape, common_dtype(input=input, updates=updates))


@scatter_nd.kernel
def _scatter_nd(x: Array, indices: Array, updates: Array) -> Array:
    result = x.copy()
    result[_coordinates(x, indices)] = updates
    return result


scatter_nd.derivative(
    lambda g, y, x, indices, updates: (
        scatter_nd(g, indices, zeros_like(updates)),
        None,
        gather_nd(g, indices),
    )
)


@primitive(ANY, webnn=False, public=False)
def update_slice(input: Operand, update: Operand, starts: Operand) -> Result:
    """The input with `update` written at `starts`, which move as far as it takes for all of it to fit."""
    shapes.window(input.shape, [0] * input.rank, update.shape)
    shapes.check_equal("starts", starts.shape, (input.rank,))
    _check_indices(starts)
    return Result(input.shape, common_dtype(input=input, update=update))


@update_slice.kernel
def _update_slice(x: Array, update: Array, starts: Array) -> Array:
    result, firsts = x.copy(), np.clip(starts, 0, np.subtract(x.shape, update.shape)).tolist()
    result[tuple(np.s_[first : first + size] for first, size in zip(firsts, update.shape))] = update
    return result


@update_slice.definition
def _update_by_mask(input: Operand, update: Operand, starts: Operand) -> Operand:
    inside = constant(1, "uint8")
    for axis, (size, cells) in enumerate(zip(input.shape, update.shape)):
        if cells < size:
            first = cut(starts, 0, axis, 1).clamp(min_value=0, max_value=size - cells)
            offsets = np.arange(size) - first
            nearest = offsets.clamp(min_value=0, max_value=cells - 1)
            inside = each.logical_and(inside, along(each.equal(offsets, nearest), [axis], input.rank))
            update = update if cells == 1 else gather(update, nearest, axis=axis)
    return each.where(inside, update, input)
