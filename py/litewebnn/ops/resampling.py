"""Resizing of images."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np

from litewebnn.errors import ShapeError
from litewebnn.graph import Array, Dims, Operand, Result, constant, primitive, shapes
from litewebnn.graph.dtypes import FLOATS, NUMBERS
from litewebnn.graph.options import integers
from litewebnn.ops.elementwise import cast_to, round_even
from litewebnn.ops.movement import along


@primitive(NUMBERS)
def resample2d(
    input: Operand,
    *,
    mode: Literal["nearest-neighbor", "linear"] = "nearest-neighbor",
    scales: Sequence[float] = (1.0, 1.0),
    sizes: Sequence[int] | None = None,
    axes: Sequence[int] = (2, 3),
) -> Result:
    """Resize two `axes` to `sizes`, or else by `scales`.

    Cells are sampled at their centres, and the nearest neighbor of a tie is the lower one.
    """
    shapes.check_rank("input", input.shape, 4)
    shapes.check_axes(input.shape, *integers("axes", axes, least=0, count=2))
    if sizes is None:
        if len(scales) != 2 or not all(0 < scale < 1 << 31 for scale in scales):
            raise ShapeError(f"scales must be 2 positive numbers, not {list(scales)}")
        sizes = [math.floor(input.shape[axis] * np.float32(scale)) for axis, scale in zip(axes, scales)]
    resized = dict(sorted(zip(axes, integers("the output's sizes", sizes, least=1, count=2))))
    shape = tuple(resized.get(axis, size) for axis, size in enumerate(input.shape))
    return Result(shape, input.dtype, scales=None, sizes=tuple(resized.values()), axes=tuple(resized))


@resample2d.definition
def _resample2d(input: Operand, mode: str, sizes: Dims, axes: Dims) -> Operand:
    whole = mode == "linear" and input.dtype.kind != "f"
    x = cast_to(input, "float32") if whole else input
    for axis, size in reversed([*zip(axes, sizes)]):
        centres = (np.arange(size) + 0.5) * x.shape[axis] / size - 0.5
        x = sampled(x, axis, centres if mode == "linear" else np.ceil(centres - 0.5))
    return round_even(x) if whole else x


def neighbours(positions: Sequence[float] | Array, size: int) -> tuple[Array, Array]:
    """For each position among `size` cells, the cell below it, and its share of the way to the next."""
    within = np.clip(positions, 0, size - 1)
    below = np.floor(within).astype(np.int32)
    return below, within - below


def sampled(x: Operand, axis: int, positions: Array) -> Operand:
    """`interpolate`, or just a gather if no position lies between two cells."""
    below, shares = neighbours(positions, x.shape[axis])
    return interpolate(x, axis, positions.tolist()) if shares.any() else _cells(x, axis, below)


def _cells(x: Operand, axis: int, places: Array) -> Operand:
    return x if np.array_equal(places, range(x.shape[axis])) else x.gather(places, axis=axis)


@primitive(FLOATS, webnn=False, public=False)
def interpolate(input: Operand, axis: int, positions: Sequence[float]) -> Result:
    """The input at `positions` along `axis`, linearly between its cells and level beyond its ends."""
    shapes.check_axes(input.shape, axis)
    return Result(shapes.replaced(input.shape, axis, len(positions)), input.dtype)


@interpolate.definition
def _interpolate(input: Operand, axis: int, positions: Sequence[float]) -> Operand:
    size = input.shape[axis]
    below, shares = neighbours(positions, size)
    rises = input.gather(np.minimum(np.arange(size) + 1, size - 1), axis=axis) - input
    share = along(constant(shares, input.dtype), [axis], input.rank)
    return _cells(input, axis, below) + rises.gather(below, axis=axis) * share
