"""Sampling an image at places that a run computes."""

import math
from functools import reduce
from itertools import product

import numpy as np

from litewebnn import limits, ops
from litewebnn.graph import Operand
from litewebnn.onnx.converters.registry import Call, chosen, converts
from litewebnn.onnx.converters.resizing import cubic
from litewebnn.ops import pieces

_TAPS = {
    "nearest": [0],
    "linear": [0, 1],
    "bilinear": [0, 1],
    "cubic": [-1, 0, 1, 2],
    "bicubic": [-1, 0, 1, 2],
}
"""The cells that a mode reads along each axis, counted from the one below the place."""


def _reflected(cells: Operand, size: int, align_corners: int) -> Operand:
    period = max(1, 2 * (size - align_corners))
    cells = cells - ops.floor((cells + 0.5) / period) * period
    return ops.min(cells, period - (1 - align_corners) - cells)


def _taps(
    coordinates: Operand, size: int, offsets: list[int], padding: str, align_corners: int
) -> list[tuple[Operand, Operand]]:
    """The index and the weight of each cell that is read along one axis, for coordinates from -1 to 1."""
    places = (coordinates + 1) * ((size - align_corners) / 2) - (0 if align_corners else 0.5)
    base, taps = ops.round_even(places) if len(offsets) == 1 else ops.floor(places), []
    for offset in offsets:
        cells = base + offset
        distance = abs(places - cells)
        weight = cubic(distance, -0.75) if len(offsets) == 4 else 1 - distance * (len(offsets) - 1)
        cells = _reflected(cells, size, align_corners) if padding == "reflection" else cells
        inside = cells.clamp(min_value=0, max_value=size - 1)
        taps.append(
            (
                ops.cast(inside, "int32"),
                ops.only(ops.equal(inside, cells), weight) if padding == "zeros" else weight,
            )
        )
    return taps


@converts("GridSample")
def grid_sample(
    op: Call,
    x: Operand,
    grid: Operand,
    *,
    align_corners: int = 0,
    mode: str = "linear",
    padding_mode: str = "zeros",
) -> Operand:
    (batch, channels, *sizes), offsets = x.shape, chosen("the mode", mode, _TAPS)
    chosen("the padding", padding_mode, dict.fromkeys(["zeros", "border", "reflection"]))
    limits.check("the cells that each place reads", len(offsets) ** len(sizes), limits.PIECES)
    pixels = ops.transpose(x, permutation=[0, *range(2, x.rank), 1])
    rows = ops.cast_to(ops.reshape(pixels, [x.size // channels, channels]), grid.dtype)
    points = ops.reshape(grid, [batch, math.prod(grid.shape[1:-1]), len(sizes)])
    coordinates = zip(reversed(pieces.unstack(points, 2)), sizes)
    taps = [_taps(*pair, offsets, padding_mode, int(bool(align_corners))) for pair in coordinates]

    def share(corner: tuple[tuple[Operand, Operand], ...]) -> Operand:
        places = pieces.counting(batch, 0, 2)
        for (cells, _), size in zip(corner, sizes):
            places = places * size + cells
        return ops.gather(rows, places) * pieces.with_axis(
            reduce(ops.mul, (weight for _, weight in corner)), 2
        )

    y = ops.reshape(reduce(ops.add, map(share, product(*taps))), [*grid.shape[:-1], channels])
    return ops.cast_to(ops.transpose(y, permutation=[0, x.rank - 1, *range(1, x.rank - 1)]), x.dtype)


@converts("AffineGrid")
def affine_grid(op: Call, theta: Operand, dims: Operand, *, align_corners: int = 0) -> Operand:
    _, _, *sizes = op.ints(dims)
    limits.check_shape([*sizes, len(sizes) + 1])
    lines = [np.linspace(-1, 1, size) * (1 if align_corners else 1 - 1 / size) for size in sizes]
    points = np.stack([*np.meshgrid(*lines, indexing="ij")[::-1], np.ones(sizes)], -1).reshape(
        -1, len(sizes) + 1
    )
    return ops.reshape(
        points @ ops.transpose(theta, permutation=[0, 2, 1]), [theta.shape[0], *sizes, len(sizes)]
    )
