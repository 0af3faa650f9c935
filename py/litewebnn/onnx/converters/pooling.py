"""Pooling over any number of axes."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from litewebnn import limits, ops
from litewebnn.graph import Operand, constant, shapes
from litewebnn.graph.dtypes import saturate
from litewebnn.onnx.converters.registry import Call, Ints, Maybe, converts
from litewebnn.onnx.converters.sliding import Sliding, options_of, slidings
from litewebnn.ops import pieces


def _rounded_up(axis: Sliding) -> Sliding:
    """With the padding that lets in a last, partial window, unless that would start beyond the image."""
    if axis.dilation == 1:  # EfficientNet's last window is far larger than its image
        axis = axis._replace(window=min(axis.window, axis.before + axis.size + axis.after))
    missing = -(axis.before + axis.size + axis.after - axis.extent) % axis.stride
    wider = axis._replace(after=axis.after + missing)
    return wider if (wider.places - 1) * axis.stride < axis.before + axis.size else axis


def _pooled(pool: Callable[..., Operand], x: Operand, axes: Sequence[Sliding]) -> Operand:
    """Unless there are two axes, each is pooled alone, as an image of one row or column."""
    if len(axes) == 2:
        return pool(x, window_dimensions=[axis.window for axis in axes], **options_of(axes))
    for place, axis in enumerate(axes, 2):
        outer, size, inner = shapes.around(x.shape[2:], place - 2)
        sizes, pair = ((outer, size), [Sliding(), axis]) if inner == 1 else ((size, inner), [axis, Sliding()])
        image = ops.reshape(x, [x.shape[0], x.size // x.shape[0] // math.prod(sizes), *sizes])
        x = ops.reshape(_pooled(pool, image, pair), shapes.replaced(x.shape, place, axis.places))
    return x


def _axes(x: Operand, window: Ints, ceil_mode: int, sliding: dict[str, Any]) -> list[Sliding]:
    axes = slidings(x.shape[2:], window, **sliding)
    return [*map(_rounded_up, axes)] if ceil_mode else axes


def _with_zeros(x: Operand, axes: Sequence[Sliding]) -> tuple[Operand, list[Sliding]]:
    """The image with its padding as cells of its own, which count in an average."""
    if not any(axis.before or axis.after for axis in axes):
        return x, [*axes]
    x = ops.pad(x, [0, 0, *(axis.before for axis in axes)], [0, 0, *(axis.after for axis in axes)])
    return x, [axis._replace(size=size, before=0, after=0) for axis, size in zip(axes, x.shape[2:])]


@converts("AveragePool", like=slidings)
def average_pool(
    op: Call,
    x: Operand,
    *,
    kernel_shape: Ints,
    ceil_mode: int = 0,
    count_include_pad: int = 0,
    **sliding: Any,
) -> Operand:
    axes = _axes(x, kernel_shape, ceil_mode, sliding)
    if count_include_pad:  # but not what rounding up has added
        stated = slidings(x.shape[2:], kernel_shape, **sliding)
        x, inner = _with_zeros(x, stated)
        axes = [
            own._replace(window=axis.window, after=axis.after - plain.after)
            for own, axis, plain in zip(inner, axes, stated)
        ]
    return _pooled(ops.average_pool2d, x, axes)


@converts("LpPool", like=slidings)
def norm_pool(
    op: Call, x: Operand, *, kernel_shape: Ints, ceil_mode: int = 0, p: int = 2, **sliding: Any
) -> Operand:
    axes = _axes(x, kernel_shape, ceil_mode, sliding)
    means = _pooled(ops.average_pool2d, *_with_zeros(abs(x) ** p, axes))
    return (means * math.prod(axis.window for axis in axes)) ** (1 / p)


@converts("MaxPool", like=slidings)
def max_pool(
    op: Call, x: Operand, *, kernel_shape: Ints, ceil_mode: int = 0, storage_order: int = 0, **sliding: Any
) -> list[Operand]:
    axes = _axes(x, kernel_shape, ceil_mode, sliding)
    y = _pooled(ops.max_pool2d, x, axes)
    return [y, ops.reshape(_places_of_peaks(x, axes, storage_order), y.shape)] if len(op.outputs) > 1 else [y]


def _places_of_peaks(x: Operand, axes: Sequence[Sliding], is_by_column: int) -> Operand:
    """Where in all of `x` each window has its first greatest cell."""
    cells, planes, rank = math.prod(x.shape[2:]), math.prod(x.shape[:2]), len(axes)
    limits.check_shape([planes, *(axis.places * axis.window + axis.extent for axis in axes)])
    grid = np.pad(np.arange(cells).reshape(x.shape[2:]), [axis[-2:] for axis in axes], constant_values=cells)
    views = np.lib.stride_tricks.sliding_window_view(grid, tuple(axis.extent for axis in axes))
    steps = [axis.stride for axis in axes] + [axis.dilation for axis in axes]
    table = views[tuple(np.s_[::step] for step in steps)].reshape(math.prod(axis.places for axis in axes), -1)
    rows = ops.pad(ops.reshape(x, [planes, cells]), [0, 0], [0, 1], value=saturate(-np.inf, x.dtype))
    best = ops.arg_max(rows.gather(table, axis=1), 2) + np.arange(len(table)) * table.shape[1]
    if is_by_column:
        table = np.append(np.arange(cells).reshape(x.shape[:1:-1]).transpose(range(rank)[::-1]), cells)[table]
    return constant(table.ravel(), "int64").gather(best) + np.arange(planes)[:, None] * cells


@converts("MaxUnpool", like=slidings)
def max_unpool(
    op: Call, x: Operand, places: Operand, dims: Maybe = None, *, kernel_shape: Ints, **sliding: Any
) -> Operand:
    axes = slidings(x.shape[2:], kernel_shape, **sliding)
    sizes = [(axis.size - 1) * axis.stride + axis.window - axis.before - axis.after for axis in axes]
    shape = op.ints(dims) if dims else [*x.shape[:2], *sizes]
    zeros = pieces.filled([math.prod(shape)], 0, x.dtype)
    checked = op.checked_indices(ops.reshape(places, [places.size, 1]), zeros.size)
    return ops.reshape(ops.scatter_nd(zeros, checked, ops.reshape(x, [x.size])), shape)


@converts("GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool")
def global_pool(op: Call, x: Operand, *, p: int = 2) -> Operand:
    axes = range(2, x.rank)
    if op.kind == "GlobalLpPool":
        return ops.reduce_sum(abs(x) ** p, axes=axes, keep_dimensions=True) ** (1 / p)
    return (ops.reduce_max if op.kind == "GlobalMaxPool" else ops.reduce_mean)(
        x, axes=axes, keep_dimensions=True
    )
