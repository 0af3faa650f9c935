"""The shape rules that `Shape`, declared models and the operators share. They work on plain tuples."""

import math
import operator
from collections.abc import Sequence
from functools import lru_cache
from itertools import zip_longest
from numbers import Integral

from litewebnn import limits
from litewebnn.errors import ShapeError
from litewebnn.graph.options import Conv2dOptions, Pool2dOptions, arrange

Dims = tuple[int, ...]
Ints = Sequence[int]


def check_rank(name: str, shape: Dims, rank: int) -> None:
    if len(shape) != rank:
        raise ShapeError(f"the {name} {list(shape)} must have rank {rank}")


def check_equal(name: str, shape: Dims | None, expected: Dims) -> None:
    """Check the shape of an operand that may be absent."""
    if shape is not None and shape != expected:
        raise ShapeError(f"the {name} must have the shape {list(expected)}, not {list(shape)}")


def check_axes(shape: Dims, *axes: int) -> None:
    for axis in axes:
        if not 0 <= axis < len(shape):
            raise ShapeError(f"axis {axis} is out of range for {list(shape)}")
    if len(set(axes)) != len(axes):
        raise ShapeError(f"the axes {list(axes)} of {list(shape)} repeat")


def axis_of(axis: int, rank: int) -> int:
    """An axis that may count from the end, counted from the start."""
    if not isinstance(axis, (int, Integral)) or not -rank <= axis < rank:
        raise ShapeError(f"axis {axis} is out of range for rank {rank}")
    return int(axis) % rank


def check_one_per_axis(shape: Dims, **lists: Ints) -> None:
    for name, values in lists.items():
        if len(values) != len(shape):
            raise ShapeError(f"{name} {list(values)} must have one value for each axis of {list(shape)}")


def replaced(shape: Ints, axis: int, *sizes: int) -> Dims:
    """`shape` with `sizes` in the place of one axis."""
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


def at_rank(shape: Dims, rank: int) -> Dims:
    """`shape` with ones before it, as broadcasting sees it."""
    return (1,) * (rank - len(shape)) + shape


def around(shape: Dims, first: int, last: int | None = None) -> Dims:
    """How many elements lie before, along and after an axis, or a run of axes."""
    end = (first if last is None else last) + 1
    return math.prod(shape[:first]), math.prod(shape[first:end]), math.prod(shape[end:])


@lru_cache(1024)
def broadcast(*shapes: Dims) -> Dims:
    result = []
    for sizes in zip_longest(*map(reversed, shapes), fillvalue=1):
        size, *others = set(sizes) - {1} or {1}
        if others:
            raise ShapeError(f"{' and '.join(str(list(shape)) for shape in shapes)} don't broadcast")
        result.append(size)
    return tuple(reversed(result))


def expand(shape: Dims, target: Dims) -> Dims:
    if broadcast(shape, target) != target:
        raise ShapeError(f"{list(shape)} doesn't broadcast to {list(target)}")
    return target


def matmul(a: Dims, b: Dims) -> Dims:
    if len(a) < 2 or len(b) < 2:
        raise ShapeError(f"both {list(a)} and {list(b)} must have rank 2 or more")
    if a[-1] != b[-2]:
        raise ShapeError(f"{list(a)} has {a[-1]} columns, but {list(b)} has {b[-2]} rows")
    try:
        return (*broadcast(a[:-2], b[:-2]), a[-2], b[-1])
    except ShapeError:
        raise ShapeError(f"the batch dimensions of {list(a)} and {list(b)} don't broadcast") from None


def concat(shapes: Sequence[Dims], axis: int) -> Dims:
    if not shapes:
        raise ShapeError("there is nothing to join")
    first = shapes[0]
    check_axes(first, axis)
    for shape in shapes:
        if len(shape) != len(first) or replaced(shape, axis) != replaced(first, axis):
            raise ShapeError(f"{list(first)} and {list(shape)} may differ only along axis {axis}")
    return replaced(first, axis, sum(shape[axis] for shape in shapes))


def reshape(shape: Dims, target: Ints) -> Dims:
    if min(target, default=0) < 0 or math.prod(target) != math.prod(shape):
        raise ShapeError(f"the {math.prod(shape)} elements of {list(shape)} don't fill {list(target)}")
    return tuple(target)


def transpose(shape: Dims, permutation: Ints) -> Dims:
    if sorted(permutation) != list(range(len(shape))):
        raise ShapeError(f"{list(permutation)} is not a permutation of the axes of {list(shape)}")
    return tuple([shape[axis] for axis in permutation])


def reduce(shape: Dims, axes: Ints, keep_dimensions: bool) -> Dims:
    check_axes(shape, *axes)
    return tuple(1 if i in axes else size for i, size in enumerate(shape) if keep_dimensions or i not in axes)


def gather(shape: Dims, indices: Dims, axis: int) -> Dims:
    check_axes(shape, axis)
    return replaced(shape, axis, *indices)


def window(shape: Dims, starts: Ints, sizes: Ints) -> Dims:
    """The rule of `slice`."""
    check_one_per_axis(shape, starts=starts, sizes=sizes)
    if any(start < 0 or size < 1 or start + size > limit for start, size, limit in zip(starts, sizes, shape)):
        raise ShapeError(f"a window of {list(sizes)} at {list(starts)} is empty or outside {list(shape)}")
    return tuple(sizes)


def normalization(shape: Dims, axes: Ints, epsilon: float, **parameters: Dims | None) -> Dims:
    """The rule of the normalizations, whose `parameters` vary along `axes`."""
    check_axes(shape, *axes)
    if not epsilon > 0:
        raise ShapeError(f"epsilon must be above 0, not {epsilon}")
    for name, parameter in parameters.items():
        check_equal(
            f"{name} for axes {list(axes)} of {list(shape)}", parameter, tuple(shape[i] for i in axes)
        )
    return shape


def extent(window: int, dilation: int) -> int:
    """How many cells a dilated window spans."""
    return (window - 1) * dilation + 1


def padded(image: Ints, padding: Ints) -> Dims:
    top, bottom, left, right = padding
    return image[0] + top + bottom, image[1] + left + right


def same_padding(image: Ints, window: Ints, strides: Ints, dilations: Ints = (1, 1)) -> Dims:
    """LiteRT's SAME padding: `ceil(size / stride)` outputs, and an odd cell of padding at the end."""
    padding: list[int] = []
    for size, cells, stride, dilation in zip(image, window, strides, dilations):
        total = max(0, (size - 1) // stride * stride + extent(cells, dilation) - size)
        padding += total // 2, total - total // 2
    return tuple(padding)


def positions(padded_image: Ints, window: Ints, strides: Ints, dilations: Ints) -> Dims:
    """How many places a window takes along the height and the width of a padded image."""
    spans = [*map(extent, window, dilations)]
    if any(map(operator.gt, spans, padded_image)):
        raise ShapeError(f"the dilated window {spans} is larger than the padded input {list(padded_image)}")
    return tuple([(size - span) // stride + 1 for size, span, stride in zip(padded_image, spans, strides)])


def conv2d(input: Dims, filter: Dims, options: Conv2dOptions) -> Dims:
    check_rank("input", input, 4)
    check_rank("filter", filter, 4)
    batch, *image, channels = arrange(input, options.input_layout, "nhwc")
    outputs, *window, depth = arrange(filter, options.filter_layout, "ohwi")
    groups = options.groups
    if depth * groups != channels or outputs % groups:
        the_input = f"the input {list(input)} ({options.input_layout})"
        the_filter = f"the filter {list(filter)} ({options.filter_layout})"
        for owner, count in (the_input, channels), (the_filter, outputs):
            if count % groups:
                raise ShapeError(f"the {count} channels of {owner} don't divide into {groups} groups")
        each = f" in each of {groups} groups" if groups > 1 else ""
        raise ShapeError(f"{the_filter} takes {depth} channels{each}, but {the_input} has {channels}")
    padded_image = padded(image, options.padding)
    limits.check_shape([batch, *padded_image, channels])
    places = positions(padded_image, window, options.strides, options.dilations)
    return arrange((batch, *places, outputs), "nhwc", options.input_layout)


def pool2d(input: Dims, options: Pool2dOptions) -> Dims:
    check_rank("input", input, 4)
    batch, *image, channels = arrange(input, options.layout, "nhwc")
    window = options.window_dimensions or image
    limits.check_shape([batch, *padded(image, options.padding), channels])
    places = positions(padded(image, options.padding), window, options.strides, options.dilations)
    return arrange((batch, *places, channels), "nhwc", options.layout)
