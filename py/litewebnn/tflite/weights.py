"""Turns a constant tensor's bytes into an array, or leaves them packed where several values share a byte."""

import math
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from litewebnn import ops
from litewebnn.errors import LiteRtError, UnsupportedError
from litewebnn.graph import Array, Dims, DType, Operand
from litewebnn.tflite.flatbuffer import MODEL

_PACKED = {"INT4": 4, "UINT4": 4, "INT2": 2}
"""The bits of the types that share a byte, lowest first."""
_STAND_INS = {
    "INT4": "int8",
    "UINT4": "uint8",
    "INT2": "int8",
    "BFLOAT16": "float32",
    "STRING": "object",
    "RESOURCE": "object",
}


@dataclass(frozen=True, eq=False)
class Packed:
    """Integers of fewer than 8 bits, as a view of the file's bytes. `np.asarray` unpacks them."""

    stored: Array
    bits: int

    def operand(self) -> Operand:
        values: Operand = ops.unpack(Operand.of(self.stored), self.bits)
        return values

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.asarray(self.operand().evaluate(), dtype)


def is_supported(kind: str) -> bool:
    return kind in _STAND_INS or kind.lower() in np.sctypeDict


@cache
def dtype_of(kind: str) -> DType:
    """The data type of arrays for a `TensorType`. Strings are `bytes` objects."""
    if not is_supported(kind):
        raise UnsupportedError(f"tensors of type {kind} are not supported")
    return np.dtype(_STAND_INS.get(kind, kind.lower()))


def decode(stored: Array, kind: str, shape: Dims, sparsity: Any) -> Array | Packed:
    """A view of `stored`, unless it is sparse, holds bfloat16 or strings, or has rows that end within a byte."""
    if (bits := _PACKED.get(kind)) and shape and not sparsity and shape[-1] * bits % 8 == 0:
        rows = *shape[:-1], shape[-1] * bits // 8
        if stored.size >= math.prod(rows):
            return Packed(stored[: math.prod(rows)].view(dtype_of(kind)).reshape(rows), bits)
    values = _values(stored, kind)
    if sparsity:
        return _densify(values, shape, sparsity)
    if values.size < (count := math.prod(shape)):
        raise LiteRtError(
            f"{kind.lower()}{list(shape)} has only {values.size} values, in {stored.size} bytes"
        )
    return values[:count].reshape(shape)


def _values(stored: Array, kind: str) -> Array:
    def viewed(dtype: DTypeLike) -> Array:
        return stored[: stored.size - stored.size % np.dtype(dtype).itemsize].view(dtype)

    if bits := _PACKED.get(kind):
        return np.asarray(Packed(viewed(dtype_of(kind)), bits))
    if kind == "BFLOAT16":
        return (viewed("uint16").astype(np.uint32) << 16).view(np.float32)
    if kind in ("STRING", "RESOURCE"):
        # They hold a count, where each string starts and the last one ends, and then the strings' bytes.
        count, *offsets = viewed("uint32").tolist() or [0]
        offsets = offsets[: count + 1]
        if offsets != sorted(offsets) or max(offsets, default=0) > stored.size:
            raise LiteRtError("its strings overlap, or lie outside its bytes")
        return np.array([stored[start:end].tobytes() for start, end in pairwise(offsets)], object)
    return viewed(dtype_of(kind))


def _densify(values: Array, shape: Dims, sparsity: Any) -> Array:
    """Undo LiteRT's sparse form: a tree with a level per axis, dense or compressed, and more levels for blocks."""
    try:
        order = list(sparsity.traversal_order)
        levels = [sparsity.dim_metadata[order.index(axis)] for axis in range(len(order))]
        blocks = {axis: levels[len(shape) + i].dense_size for i, axis in enumerate(sparsity.block_map)}
        sizes = [*(size // blocks.get(axis, 1) for axis, size in enumerate(shape)), *blocks.values()]
        if sorted(order) != [*range(len(sizes))] or math.prod(sizes) != math.prod(shape):
            raise ValueError
        places = np.zeros(1, np.intp)  # where each entry of the current level is, in the order of traversal
        for axis in order:
            level, size = levels[axis], sizes[axis]
            if MODEL.name("DimensionType", level.format) == "DENSE":
                if places.size * size > values.size + sum(
                    len(x.array_segments.values) for x in levels if x.format
                ):
                    raise IndexError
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
    except (ValueError, IndexError, AttributeError, TypeError, ZeroDivisionError):
        raise LiteRtError(
            f"its sparse layout doesn't describe {values.size} values of a {list(shape)} tensor"
        ) from None
