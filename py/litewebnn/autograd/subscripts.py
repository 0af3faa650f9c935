"""NumPy's indexing: `parse` checks what stands in the brackets, and `pick` spells it in graph operators."""

import math
from collections.abc import Callable, Sequence
from types import EllipsisType, NoneType
from typing import Any

import numpy as np

from litewebnn import ops
from litewebnn.autograd.value import Value
from litewebnn.errors import ArgumentError, ShapeError
from litewebnn.graph import Array, Dims, Operand

Subscript = int | range | Operand | None
"""The subscript of one axis: an index, a span or indices, all in range. None is a new axis."""
_BASIC = {int, np.int32, np.int64, np.intp, slice, NoneType, EllipsisType}


def basic(array: Array, key: Any) -> Array | None:
    """A copy of `array[key]`, if the key is just integers and slices, and nothing is wrong with it."""
    for item in key if type(key) is tuple else [key]:
        if type(item) not in _BASIC:
            return None
    try:
        part = np.array(array[key], order="C")
    except (IndexError, TypeError, ValueError):
        return None
    return part if part.size else None


def parse(key: Any, shape: Dims, indices: Callable[[Any, int], Value]) -> list[int | range | Value | None]:
    """An item for each axis, old or new. `indices` makes a checked tensor of integers along an axis of some size."""
    items: list[Any] = []
    masked: dict[int, int] = {}
    for item in key if isinstance(key, tuple) else [key]:
        if (item.dtype if isinstance(item, Value) else np.array(item).dtype) != np.bool_:
            items.append(item)
        elif (mask := np.asarray(item)).ndim:
            masked.update(enumerate(mask.shape, len(items)))
            items += np.nonzero(mask)
        else:
            raise ArgumentError("True or False is not an index")
    dots = sum(item is ... for item in items)
    missing = len(shape) - sum(item is not None for item in items) + dots
    if missing < 0 or dots > 1:
        raise ShapeError(f"there are too many indices for {list(shape)}")
    has_arrays = any(isinstance(item, Value | np.ndarray | list | tuple | range) for item in items)
    checked: list[int | range | Value | None] = []
    sizes = iter(shape)
    for i, item in enumerate(items if dots else [*items, ...]):
        if item is None or item is ...:
            checked += [None] if item is None else [range(next(sizes)) for _ in range(missing)]
        elif isinstance(item, slice):
            size = next(sizes)
            if item.step == 0 or not range(size)[item]:
                raise ShapeError(f"{item} picks nothing from an axis of {size}, and a tensor can't be empty")
            checked.append(range(size)[item])
        else:
            size = next(sizes)
            if masked.get(i, size) != size:
                raise ShapeError(
                    f"a mask of length {masked[i]} doesn't fit an axis of {size}, in {list(shape)}"
                )
            checked.append(indices(item, size) if has_arrays else int(indices(item, size)))
    return checked


def pick(x: Operand, items: Sequence[Subscript]) -> Operand:
    spans = [
        item if isinstance(item, range) else range(item, item + 1) if isinstance(item, int) else range(size)
        for item, size in zip((item for item in items if item is not None), x.shape, strict=True)
    ]
    starts, sizes = (
        [min(span[0], span[-1]) for span in spans],
        [abs(span[-1] - span[0]) + 1 for span in spans],
    )
    x = ops.slice(x, starts, sizes, strides=[abs(span.step) for span in spans])
    x = ops.reverse(x, axes=[axis for axis, span in enumerate(spans) if span.step < 0])
    lengths = iter(x.shape)
    axes = [(item, 1 if item is None else next(lengths)) for item in items]
    axes = [(item, size) for item, size in axes if not isinstance(item, int)]
    x = ops.reshape(x, [size for _, size in axes])
    indices = {axis: item for axis, (item, _) in enumerate(axes) if isinstance(item, Operand)}
    return _gathered(x, indices) if indices else x


def _gathered(x: Operand, indices: dict[int, Operand]) -> Operand:
    """Index several axes at once, with indices that broadcast.

    The indices' axes go where the first indexed axis was if those are neighbours, and else to the front.
    """
    first, *others = indices
    flat = indices[first]
    for axis in others:
        flat = flat * x.shape[axis] + indices[axis]
    if max(indices) - first > len(others):
        x, first = (
            ops.transpose(
                x, permutation=[*indices, *(axis for axis in range(x.rank) if axis not in indices)]
            ),
            0,
        )
    end = first + len(indices)
    return ops.gather(
        ops.reshape(x, [*x.shape[:first], math.prod(x.shape[first:end]), *x.shape[end:]]), flat, axis=first
    )
