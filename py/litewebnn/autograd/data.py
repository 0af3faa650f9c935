"""The arrays that tensors hold: float32, float64, int32 ids, and uint8 for booleans, as in a graph."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from litewebnn.errors import AutogradError, DTypeError, ShapeError
from litewebnn.graph import Array, DType, dtypes
from litewebnn.graph.shape import Shape

Ints = Sequence[int]
MASK, INT, FLOAT = np.dtype(np.uint8), np.dtype(np.int32), np.dtype(np.float32)


def widest(a: DType, b: DType) -> DType:
    """The data type that holds both. Any float counts as wider than any integer."""
    return a if (a.kind == "f", a.itemsize) >= (b.kind == "f", b.itemsize) else b


def as_content(data: ArrayLike, floats: DTypeLike | None = None) -> Array:
    """A copy of `data` in the data type that a tensor holds it in."""
    array = dtypes.to_array(data)
    if array.dtype.kind in "biu":
        return shaped(dtypes.to_array(array, MASK if array.dtype.kind == "b" else INT), None)
    return as_floats(data, None, floats)


def as_floats(data: ArrayLike, shape: Ints | None, dtype: DTypeLike | None) -> Array:
    dtype = dtypes.parse(dtype or ("float64" if getattr(data, "dtype", FLOAT).char == "d" else FLOAT))
    if dtype not in ("float32", "float64"):
        raise DTypeError(f"a tensor holds float32 or float64, not {dtype}; TokenIds holds integers")
    return shaped(dtypes.to_array(data, dtype), shape)


def shaped(array: Array, shape: Ints | None) -> Array:
    """The array in `shape`, or in its own if that is None. A tensor can't be empty."""
    if shape is None and not array.ndim:
        return array
    wanted = Shape(array.shape if shape is None else shape)
    if wanted.numel != array.size:
        raise ShapeError(f"the shape {wanted} holds {wanted.numel} numbers, but {array.size} were given")
    return array.reshape(wanted)


def id_words(limit: int) -> tuple[str, str]:
    """The words of an error before and after an id that is out of range."""
    return "the id", f" is out of range: there are {limit}, from 0"


def check_ids(ids: Array, limit: int) -> None:
    if (outside := ids[(ids < 0) | (ids >= limit)]).size:
        raise AutogradError("{} {value}{}".format(*id_words(limit), value=outside[0]))
