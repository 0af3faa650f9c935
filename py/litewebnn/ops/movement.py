"""Operators that rearrange, cut and join tensors."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Literal

import numpy as np

from litewebnn import limits
from litewebnn.errors import ShapeError
from litewebnn.graph import Array, Dims, Operand, Result, Results, constant, dtypes, primitive, shapes
from litewebnn.graph.dtypes import ANY
from litewebnn.graph.gradients import gradients
from litewebnn.graph.options import integers
from litewebnn.graph.primitive import common_dtype
from litewebnn.ops.elementwise import where

_LONGEST_TABLE = 1024


@primitive(ANY)
def reshape(input: Operand, new_shape: Sequence[int]) -> Result:
    """The same elements, in the same order, in another shape."""
    return Result(shapes.reshape(input.shape, new_shape), input.dtype)


reshape.kernel(lambda x, new_shape: x.reshape(new_shape))
reshape.derivative(lambda g, y, x, new_shape: reshape(g, x.shape))


@primitive(ANY)
def transpose(input: Operand, *, permutation: Sequence[int] | None = None) -> Result:
    """Reorder the axes: axis i of the result is axis `permutation[i]`. By default, reverse them."""
    if permutation is None:
        permutation = tuple(reversed(range(input.rank)))
    return Result(shapes.transpose(input.shape, permutation), input.dtype, permutation=permutation)


transpose.kernel(lambda x, permutation: x.transpose(permutation))
transpose.derivative(lambda g, y, x, permutation: transpose(g, permutation=np.argsort(permutation).tolist()))


@primitive(ANY)
def expand(input: Operand, new_shape: Sequence[int]) -> Result:
    """Broadcast to `new_shape`."""
    return Result(shapes.expand(input.shape, integers("new_shape", new_shape, least=1)), input.dtype)


expand.kernel(np.broadcast_to)
expand.derivative(lambda g, y, x, new_shape: g)


@primitive(ANY)
def tile(input: Operand, repetitions: Sequence[int]) -> Result:
    """Repeat the whole tensor `repetitions[i]` times along each axis i."""
    shapes.check_one_per_axis(input.shape, repetitions=integers("repetitions", repetitions, least=1))
    return Result(tuple(size * times for size, times in zip(input.shape, repetitions)), input.dtype)


tile.kernel(np.tile)


@tile.derivative
def _tile_derivative(g: Operand, y: Operand, x: Operand, repetitions: Dims) -> Operand:
    for axis, times in enumerate(repetitions):
        if times > 1:
            outer, size, inner = shapes.around(g.shape, axis)
            total = reshape(g, [outer, times, size // times * inner]).reduce_sum(axes=[1])
            g = reshape(total, shapes.replaced(g.shape, axis, size // times))
    return g


@primitive(ANY)
def reverse(input: Operand, *, axes: Sequence[int] | None = None) -> Result:
    """Reverse the order of the elements along `axes`, by default all."""
    axes = tuple(range(input.rank)) if axes is None else axes
    shapes.check_axes(input.shape, *axes)
    return Result(input.shape, input.dtype, axes=axes)


reverse.kernel(lambda x, axes: np.flip(x, axes))
reverse.derivative(lambda g, y, x, axes: reverse(g, axes=axes))


@primitive(ANY)
def concat(inputs: Sequence[Operand], axis: int) -> Result:
    """Join tensors along `axis`."""
    shape = shapes.concat([x.shape for x in inputs], axis)
    return Result(shape, common_dtype(**{f"input {i}": x for i, x in enumerate(inputs)}))


concat.kernel(np.concatenate)


@concat.derivative
def _concat_derivative(g: Operand, y: Operand, inputs: Sequence[Operand], axis: int) -> list[Operand | None]:
    sizes = [x.shape[axis] for x in inputs]
    return [cut(g, axis, end - size, size) if size else None for size, end in zip(sizes, accumulate(sizes))]


@primitive(ANY)
def split(input: Operand, splits: int | Sequence[int], *, axis: int = 0) -> Results:
    """Cut along `axis` into a number of equal parts, or into parts of the listed sizes."""
    shapes.check_axes(input.shape, axis)
    total = input.shape[axis]
    limits.check("the parts", splits if isinstance(splits, int) and splits <= total else 0, limits.PIECES)
    sizes = (total // splits,) * splits if isinstance(splits, int) and 0 < splits <= total else splits
    if isinstance(sizes, int) or sum(sizes) != total or min(sizes, default=0) < 1:
        parts = f"{splits} equal parts" if isinstance(splits, int) else f"parts of {list(splits)}"
        raise ShapeError(f"axis {axis} of {list(input.shape)} doesn't split into {parts}")
    return Results([shapes.replaced(input.shape, axis, size) for size in sizes], input.dtype, splits=sizes)


split.kernel(lambda x, sizes, axis: np.split(x, list(accumulate(sizes))[:-1], axis))
split.derivative(lambda g, y, x, sizes, axis: concat(g, axis))


@primitive(ANY)
def slice(
    input: Operand, starts: Sequence[int], sizes: Sequence[int], *, strides: Sequence[int] | None = None
) -> Result:
    """The window of `sizes` at `starts`, and of it every `strides[i]`-th element along each axis i."""
    shapes.window(input.shape, starts, sizes)
    strides = (1,) * input.rank if strides is None else integers("strides", strides, least=1)
    shapes.check_one_per_axis(input.shape, strides=strides)
    shape = tuple(-(-size // stride) for size, stride in zip(sizes, strides))
    return Result(shape, input.dtype, strides=strides)


@slice.kernel
def _slice(x: Array, starts: Dims, sizes: Dims, strides: Dims) -> Array:
    return x[
        tuple(np.s_[start : start + size : stride] for start, size, stride in zip(starts, sizes, strides))
    ]


@slice.derivative
def _slice_derivative(
    g: Operand, y: Operand, x: Operand, starts: Dims, sizes: Dims, strides: Dims
) -> Operand:
    for axis, stride in enumerate(strides):
        g = gapped(g, axis, stride)
    return pad(g, starts, [whole - start - size for whole, start, size in zip(x.shape, starts, g.shape)])


@primitive(ANY)
def pad(
    input: Operand,
    beginning_padding: Sequence[int],
    ending_padding: Sequence[int],
    *,
    mode: Literal["constant", "edge", "reflection"] = "constant",
    value: float = 0,
) -> Result:
    """Add cells before and after each axis: `value`, the edge's own, or a mirror image about the edge."""
    for name, padding in ("beginning_padding", beginning_padding), ("ending_padding", ending_padding):
        shapes.check_one_per_axis(input.shape, **{name: integers(name, padding, least=0)})
        if mode == "reflection" and any(cells >= size for cells, size in zip(padding, input.shape)):
            raise ShapeError(f"{name} {list(padding)} must be below {list(input.shape)} to be reflected")
    shape = tuple(map(sum, zip(beginning_padding, input.shape, ending_padding)))
    return Result(shape, input.dtype, value=dtypes.saturate(value, input.dtype))


@pad.kernel
def padded(x: Array, before: Dims, after: Dims, mode: str = "constant", value: float = 0) -> Array:
    if not any(before + after):
        return x
    if mode != "constant":
        return np.pad(x, list(zip(before, after)), "edge" if mode == "edge" else "reflect")
    result = np.full([*map(sum, zip(before, x.shape, after))], value, x.dtype)
    result[tuple(np.s_[start : start + size] for start, size in zip(before, x.shape))] = x
    return result


@pad.derivative
def _pad_derivative(
    g: Operand, y: Operand, x: Operand, before: Dims, after: Dims, mode: str, value: float
) -> Operand | None:
    if mode == "constant":
        return slice(g, before, x.shape)
    return gradients([pad_by_gathers(x, before, after, mode)], [g], [x])[0]


def pad_by_gathers(x: Operand, before: Dims, after: Dims, mode: str) -> Operand:
    """Padding that repeats the input's own cells."""
    for axis, size in enumerate(x.shape):
        if before[axis] or after[axis]:
            x = extended(
                x, axis, padded(np.arange(size), (before[axis],), (after[axis],), mode), before[axis]
            )
    return x


def extended(x: Operand, axis: int, places: Array, start: int) -> Operand:
    """The cells at `places`, which from `start` on are all of them in order. A long axis needs no table of those."""
    if x.shape[axis] <= _LONGEST_TABLE:
        return x.gather(places, axis=axis)
    ends = places[:start], places[start + x.shape[axis] :]
    head, tail = ([x.gather(end, axis=axis)] if end.size else [] for end in ends)
    return concat([*head, x, *tail], axis)


@primitive(ANY)
def triangular(input: Operand, *, upper: bool = True, diagonal: int = 0) -> Result:
    """Keep the upper or lower triangle of each matrix, from `diagonal` on, and zero the rest."""
    if input.rank < 2:
        raise ShapeError(f"the input {list(input.shape)} must have rank 2 or more")
    return Result(input.shape, input.dtype)


@triangular.definition
def _triangular(input: Operand, upper: bool, diagonal: int) -> Operand:
    kept = (np.triu if upper else np.tril)(np.ones(input.shape[-2:], np.uint8), diagonal)
    return where(constant(kept), input, constant(0, input.dtype))


def reshape_to(x: Operand, shape: Sequence[int]) -> Operand:
    """`x` in `shape`, with no node where it has that shape already."""
    return x if x.shape == tuple(shape) else reshape(x, shape)


def around(x: Operand, axis: int) -> Operand:
    """`x` at rank 3, with `axis` in the middle."""
    return reshape(x, shapes.around(x.shape, axis))


def gapped(x: Operand, axis: int, stride: int) -> Operand:
    """`x` with zeros between its cells, so that they are `stride` apart along `axis`."""
    if stride == 1 or x.shape[axis] == 1:
        return x
    outer, size, inner = shapes.around(x.shape, axis)
    cells = pad(reshape(x, [outer * size, 1, inner]), [0, 0, 0], [0, stride - 1, 0])
    return cut(
        reshape(cells, shapes.replaced(x.shape, axis, size * stride)), axis, 0, (size - 1) * stride + 1
    )


def along(x: Operand, axes: Sequence[int], rank: int) -> Operand:
    """`x` with its axes at the places `axes` of a tensor of `rank`, ready to broadcast against it."""
    if list(axes) != sorted(axes):
        x = transpose(x, permutation=np.argsort(axes).tolist())
    sizes = dict(zip(sorted(axes), x.shape))
    return reshape_to(x, [sizes.get(axis, 1) for axis in range(rank)])


def cut(x: Operand, axis: int, start: int, size: int, stride: int = 1) -> Operand:
    """A `slice` along one axis."""
    starts, strides = (
        shapes.replaced((0,) * x.rank, axis, start),
        shapes.replaced((1,) * x.rank, axis, stride),
    )
    return slice(x, starts, shapes.replaced(x.shape, axis, size), strides=strides)


def item(x: Operand, index: int) -> Operand:
    """x[index]."""
    return reshape(cut(x, 0, index, 1), x.shape[1:])


def stack(items: Sequence[Operand], axis: int = 0) -> Operand:
    """Join `items` along a new axis."""
    return concat([reshape(x, (*x.shape[:axis], 1, *x.shape[axis:])) for x in items], axis)
