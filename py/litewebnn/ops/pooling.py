"""Pooling. Padding takes no part in a window, and a window with nothing else in it gives 0."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, Literal

import numpy as np

from litewebnn.errors import ShapeError
from litewebnn.graph import Array, Dims, Node, Operand, Primitive, Result, primitive, shapes
from litewebnn.graph.dtypes import FLOATS, NUMBERS, DTypeSet, saturate
from litewebnn.graph.gradients import gradients, same_as
from litewebnn.graph.options import Pool2dOptions, arrange, integers, permutation
from litewebnn.ops.rows import row
from litewebnn.ops.windows import cells, pad_image, relayout, side_by_side, unfolded, windows


def _overhang(
    image: Dims, window: Dims, options: Pool2dOptions, ceil: bool, wanted: Sequence[int] | None
) -> Dims:
    """The padding that lets a last, partial window in along each axis where that is asked for."""
    padded_image = shapes.padded(image, options.padding)
    floors = shapes.positions(padded_image, window, options.strides, options.dilations)
    spans = map(shapes.extent, window, options.dilations)
    missing = [-(size - span) % stride for size, span, stride in zip(padded_image, spans, options.strides)]
    ceils = tuple(count + bool(cells) for count, cells in zip(floors, missing))
    sizes = (
        (ceils if ceil else floors) if wanted is None else integers("output_sizes", wanted, least=1, count=2)
    )
    if any(size not in choices for size, choices in zip(sizes, zip(floors, ceils))):
        raise ShapeError(f"output_sizes must be {list(floors)} or {list(ceils)}, not {list(sizes)}")
    below, beside = (cells if size > floor else 0 for cells, size, floor in zip(missing, sizes, floors))
    top, bottom, left, right = options.padding
    return top, bottom + below, left, right + beside


def _pool(
    name: str,
    takes: DTypeSet,
    what: str,
    kernel: Callable[..., Array],
    of_patches: Callable[[Operand, Array], Operand] | None = None,
) -> Primitive[..., Operand]:
    """A pooling operator. For its derivative, `of_patches` computes it from `unfolded` windows and their `coverage`."""

    def rule(
        input: Operand,
        *,
        window_dimensions: Sequence[int] | None = None,
        padding: Sequence[int] = (0, 0, 0, 0),
        strides: Sequence[int] = (1, 1),
        dilations: Sequence[int] = (1, 1),
        layout: str = "nchw",
        output_shape_rounding: Literal["floor", "ceil"] = "floor",
        output_sizes: Sequence[int] | None = None,
    ) -> Result:
        options = Pool2dOptions(window_dimensions, padding, strides, dilations, layout)
        shapes.check_rank("input", input.shape, 4)
        image = arrange(input.shape, layout, "hw")
        window = tuple(window_dimensions or image)
        padding = _overhang(image, window, options, output_shape_rounding == "ceil", output_sizes)
        shape = shapes.pool2d(input.shape, Pool2dOptions(window, padding, strides, dilations, layout))
        settled = {
            "window_dimensions": window,
            "padding": padding,
            "output_shape_rounding": None,
            "output_sizes": None,
        }
        return Result(shape, input.dtype, **settled)

    def compute(x: Array, window_dimensions: Dims, layout: str, **geometry: Any) -> Array:
        result = kernel(x.transpose(permutation(layout, "nhwc")), window_dimensions, **geometry)
        return result.transpose(permutation("nhwc", layout))

    def unfold_and_reduce(x: Operand, window_dimensions: Dims, layout: str, **geometry: Any) -> Operand:
        assert of_patches
        x = relayout(x, layout, "nhwc")
        counts = coverage(x.shape[1:3], window_dimensions, **geometry)
        patches = unfolded(x, window_dimensions, **geometry)
        pooled = of_patches(patches, np.tile(counts.reshape(-1, 1), (x.shape[0], 1)))
        return relayout(pooled.reshape([x.shape[0], *counts.shape[1:3], x.shape[3]]), "nhwc", layout)

    doc = f"""{what} of each window, by default of the whole image. Padding doesn't count.

    `padding` is top, bottom, left, right, and `layout` is "nchw" or "nhwc". Rounding the output's
    shape up lets in a last window that hangs over the edge; `output_sizes` chooses that by axis.
    """
    return row(name, doc, rule, compute, primitive(takes), of_patches and same_as(unfold_and_reduce))


def _combine(ufunc: Any, patches: Array) -> Array:
    """Reduce each window. A small one goes a cell at a time, so that NumPy's inner loop is long."""
    window = patches.shape[3:5]
    if window[0] * window[1] > 16:
        return np.asarray(
            ufunc.reduce(patches, (3, 4), np.float64 if ufunc is np.add else None), patches.dtype
        )
    return np.asarray(reduce(ufunc, (patches[:, :, :, i, j] for i, j in cells(window))))


def coverage(image: Sequence[int], window: Dims, **geometry: Any) -> Array:
    """How many cells of the image each window holds, as float32 [1, rows, columns, 1]."""
    return _combine(np.add, windows(np.ones((1, *image, 1), np.float32), window, **geometry))


def has_empty_windows(pool: Node) -> bool:
    """Whether a window may hold nothing but padding."""
    above, beside = max(pool["padding"][:2]), max(pool["padding"][2:])
    return any(
        cells >= size or (cells > 0 and dilation > 1)
        for cells, size, dilation in zip((above, beside), pool["window_dimensions"], pool["dilations"])
    )


def _average(x: Array, window: Dims, **geometry: Any) -> Array:
    counts = coverage(x.shape[1:3], window, **geometry)
    average: Array = _combine(np.add, windows(x, window, **geometry)) / np.maximum(counts, 1)
    return average


def _largest(x: Array, window: Dims, **geometry: Any) -> Array:
    result = _combine(np.maximum, windows(x, window, **geometry, fill=saturate(-np.inf, x.dtype)))
    if any(geometry["padding"]) and not (counts := coverage(x.shape[1:3], window, **geometry)).all():
        return np.where(counts > 0, result, 0)
    return result


def _length(x: Array, window: Dims, **geometry: Any) -> Array:
    return np.asarray(np.sqrt(_combine(np.add, windows(x * x, window, **geometry))))


average_pool2d = _pool(
    "average_pool2d",
    FLOATS,
    "The mean",
    _average,
    lambda x, counts: x.reduce_sum(axes=[1]) / np.maximum(counts, 1),
)
max_pool2d = _pool("max_pool2d", NUMBERS, "The greatest element", _largest)
l2_pool2d = _pool(
    "l2_pool2d",
    FLOATS,
    "The square root of the sum of squares",
    _length,
    lambda x, counts: x.reduce_l2(axes=[1]),
)


@max_pool2d.derivative
def _max_pool_derivative(
    g: Operand, y: Operand, x: Operand, window_dimensions: Dims, layout: str, padding: Dims, **steps: Any
) -> Operand | None:
    """The first of a window's greatest cells gets it all, as in PyTorch. Arithmetic finds it far sooner than a search.

    A greatest cell scores 0 and any other -1 or less, and each then loses a fraction that grows with its place.
    """
    image = pad_image(relayout(x, layout, "nhwc"), "nhwc", padding, -np.inf)
    grid = side_by_side(image, "nhwc", window_dimensions, **steps)
    (rows, columns), (_, _, width, channels) = window_dimensions, grid.shape
    lines, fraction = grid.size // (rows * width * channels), 0.5 ** (rows * columns).bit_length()

    def spread(pooled: Operand) -> Operand:
        column = pooled.reshape([pooled.size // channels, 1, channels])
        return column.expand([column.shape[0], columns, channels]).reshape([lines, 1, width * channels])

    places = np.tile(np.arange(rows * columns).reshape(rows, columns).repeat(channels, 1), width // columns)
    peaks = relayout(y, layout, "nhwc").max(y.like(np.finfo(y.dtype).min))  # a window may be all -inf
    scores = (grid.reshape([lines, rows, width * channels]) - spread(peaks)).floor() - places * fraction
    best = max_pool2d(
        scores.reshape(grid.shape), window_dimensions=[rows, columns], strides=[rows, columns], layout="nhwc"
    )
    shares = (scores - spread((best - fraction).clamp(min_value=-1, max_value=0))).relu() * spread(
        relayout(g, layout, "nhwc") / fraction
    )
    return gradients([grid], [shares.reshape(grid.shape)], [x])[0]
