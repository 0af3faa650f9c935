"""Turns a constant tensor's bytes into an array."""

import math
from typing import Any

import numpy as np

from litewebnn.errors import LiteRtError, UnsupportedError
from litewebnn.graph import Array, Dims, DType
from litewebnn.tflite.flatbuffer import enum_name

_LARGEST_SPARSE = 1 << 28
"""The most elements that a sparse tensor may stand for; a few bytes can claim any number."""


def dtype_of(kind: str) -> DType:
    """The data type of tensors of a `TensorType`."""
    if kind.lower() not in np.sctypeDict:
        raise UnsupportedError(f"tensors of type {kind} are not supported")
    return np.dtype(kind.lower())


def decode(stored: Array, kind: str, shape: Dims, sparsity: Any) -> Array:
    """A view of `stored`, unless it is sparse."""
    if kind.lower() not in np.sctypeDict:
        return stored
    dtype = dtype_of(kind)
    values = stored[: stored.size - stored.size % dtype.itemsize].view(dtype)
    if sparsity:
        return _densify(values, shape, sparsity)
    if values.size < math.prod(shape):
        raise LiteRtError(
            f"{dtype}{list(shape)} needs {math.prod(shape) * dtype.itemsize} bytes, but has {stored.size}"
        )
    return values[: math.prod(shape)].reshape(shape)


def _densify(values: Array, shape: Dims, sparsity: Any) -> Array:
    """Undo LiteRT's sparse form: a tree with a level per axis, dense or compressed, and more levels for blocks."""
    if math.prod(shape) > _LARGEST_SPARSE:
        raise UnsupportedError(f"a sparse tensor of {list(shape)} has more than {_LARGEST_SPARSE} elements")
    try:
        order = list(sparsity.traversal_order)
        levels = [sparsity.dim_metadata[order.index(axis)] for axis in range(len(order))]
        blocks = {axis: levels[len(shape) + i].dense_size for i, axis in enumerate(sparsity.block_map)}
        sizes = [*(size // blocks.get(axis, 1) for axis, size in enumerate(shape)), *blocks.values()]
        places = np.zeros(1, np.intp)  # where each entry of the current level is, in the order of traversal
        for axis in order:
            level, size = levels[axis], sizes[axis]
            if enum_name("DimensionType", level.format) == "DENSE":
                places = (places[:, None] * size + np.arange(size)).ravel()
            else:
                counts: Array = np.diff(np.asarray(level.array_segments.values, np.intp))
                indices = np.asarray(level.array_indices.values, np.intp)
                if counts.sum() != indices.size or not ((indices >= 0) & (indices < size)).all():
                    raise IndexError
                places = np.repeat(places, counts) * size + indices
        dense = np.zeros([sizes[axis] for axis in order], values.dtype)
        dense.reshape(-1)[places] = values[: places.size]
        inner = {axis: [len(shape) + i] for i, axis in enumerate(blocks)}
        axes = [part for axis in range(len(shape)) for part in (axis, *inner.get(axis, []))]
        return dense.transpose([order.index(axis) for axis in axes]).reshape(shape)
    except (ValueError, IndexError, AttributeError, ZeroDivisionError):
        raise LiteRtError(
            f"its sparse layout doesn't describe {values.size} values of a {list(shape)} tensor"
        ) from None
