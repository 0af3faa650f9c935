"""Resizing of images. WebNN samples at the centres of cells; LiteRT has two more ways."""

import numpy as np

from litewebnn import limits, ops
from litewebnn.graph import Array, Operand
from litewebnn.graph.options import integers
from litewebnn.ops.resampling import sampled
from litewebnn.tflite.converters.registry import Call, converts


def _sizes(op: Call, x: Operand, size: Operand) -> tuple[int, ...]:
    height, width = integers("the new size", op.ints(size), least=1, count=2)
    limits.check_shape([x.shape[0], height, width, x.shape[3]])
    return height, width


def _places(op: Call, size: int, cells: int, offset: float) -> Array:
    """Where each of `cells` falls among `size`, rounded as LiteRT's float32 rounds it."""
    inset = 1 if op.options.align_corners and cells > 1 else 0
    return (np.arange(cells, dtype=np.float32) + offset) * (
        np.float32(size - inset) / np.float32(cells - inset)
    )


def _fixed_places(op: Call, size: int, cells: int) -> Array:
    """`_places` for signed integers, where the step has 10 bits of fraction, and so drifts over a large image."""
    inset = 1 if op.options.align_corners and cells > 1 else 0
    step = (1024 * (size - inset) + (cells - inset) // 2) // (cells - inset)
    return (np.arange(cells) * step + (step // 2 - 512 if op.options.half_pixel_centers else 0)) / 1024


@converts("RESIZE_BILINEAR")
def resize_bilinear(op: Call, x: Operand, size: Operand) -> Operand:
    height, width = _sizes(op, x, size)
    if x.dtype.kind != "f":
        return ops.cast(ops.round_even(resize_bilinear(op, ops.cast(x, "float32"), size)), x.dtype)
    is_fixed_point = op.outputs[0].kind in ("INT8", "INT16")
    # Fixed point is exact for a power of two, and for a single cell any place will do.
    drifts = is_fixed_point and (512 * x.shape[1] % height or 512 * x.shape[2] % width)
    if (op.options.half_pixel_centers and not drifts) or x.shape[1:3] == (1, 1):
        return ops.resample2d(x, mode="linear", sizes=(height, width), axes=(1, 2))
    for axis, cells in (2, width), (1, height):
        size_now = x.shape[axis]
        x = sampled(
            x, axis, _fixed_places(op, size_now, cells) if is_fixed_point else _places(op, size_now, cells, 0)
        )
    return x


@converts("RESIZE_NEAREST_NEIGHBOR", raw=True)
def resize_nearest_neighbor(op: Call, x: Operand, size: Operand) -> Operand:
    sizes, offset = _sizes(op, x, size), 0.5 if op.options.half_pixel_centers else 0
    sources = [
        np.floor(_places(op, had, cells, offset).astype(float) + 0.5 * op.options.align_corners).clip(
            0, had - 1
        )
        for had, cells in zip(x.shape[1:3], sizes, strict=True)
    ]
    if all(
        np.array_equal(row, np.arange(had).repeat(len(row) // had)) for row, had in zip(sources, x.shape[1:3])
    ):
        return ops.resample2d(x, sizes=sizes, axes=(1, 2))
    return sampled(sampled(x, 2, sources[1]), 1, sources[0])
