"""Gathers and scatters. A negative index counts from the end, and one still out of range is clamped."""

from typing import Any

import numpy as np

from litewebnn.errors import DTypeError, ShapeError
from litewebnn.graph import Array, Dims, Operand, Result, primitive, shapes
from litewebnn.graph.dtypes import ANY
from litewebnn.graph.primitive import common_dtype


def _check_indices(indices: Operand) -> None:
    if indices.dtype not in ("int32", "uint32", "int64"):
        raise DTypeError(f"indices must be int32, uint32 or int64, not {indices.dtype}")


def _in_range(indices: Array, sizes: Any) -> Array:
    clamped = np.clip(indices.astype(np.int64), np.negative(sizes), np.subtract(sizes, 1))
    return np.asarray(clamped, np.intp)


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


@primitive(ANY)
def gather_elements(input: Operand, indices: Operand, *, axis: int = 0) -> Result:
    """For each index, the element at its own place but for `axis`, where the index says."""
    return Result(_elements(input, indices, axis), input.dtype)


gather_elements.kernel(
    lambda x, indices, axis: np.take_along_axis(x, _in_range(indices, x.shape[axis]), axis)
)


@primitive(ANY, webnn="gatherND")
def gather_nd(input: Operand, indices: Operand) -> Result:
    """The slices at the coordinates that the last axis of `indices` holds."""
    return Result(_slices(input, indices), input.dtype)


gather_nd.kernel(lambda x, indices: x[_coordinates(x, indices)])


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
