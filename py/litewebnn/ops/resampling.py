"""Resizing of images."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np

from litewebnn.errors import ShapeError
from litewebnn.graph import Array, Dims, Operand, Result, constant, primitive, shapes
from litewebnn.graph.dtypes import NUMBERS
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
        x = interpolate(x, axis, centres if mode == "linear" else np.ceil(centres - 0.5))
    return round_even(x) if whole else x


def interpolate(x: Operand, axis: int, positions: Array) -> Operand:
    """`x` at `positions` along `axis`, linearly between its cells and level beyond its ends."""
    last = x.shape[axis] - 1
    positions = positions.clip(0, last)
    below = np.floor(positions).astype(np.int32)
    lower = x if np.array_equal(below, range(last + 1)) else x.gather(below, axis=axis)
    if np.array_equal(below, positions):
        return lower
    share = along(constant(positions - below, x.dtype), [axis], x.rank)
    rises = x.gather(np.minimum(np.arange(last + 1) + 1, last), axis=axis) - x
    return lower + rises.gather(below, axis=axis) * share
