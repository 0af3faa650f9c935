"""Reads a tensor's quantization: per tensor, per channel, or per block."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from litewebnn.errors import LiteRtError, UnsupportedError
from litewebnn.graph import Array, Dims
from litewebnn.io.quantization import Quantization


def read(table: Any, shape: Dims, constant: Callable[[int], Array | None]) -> Quantization | None:
    """`constant` gives a tensor's data by its number. Converters leave many tables empty, and those give None."""
    if details := table.details:
        if not hasattr(details, "scales"):
            raise UnsupportedError("custom quantization is not supported")
        scale = constant(details.scales)
        zero_point = constant(details.zero_points) if details.zero_points >= 0 else None
        if (
            zero_point is None and details.zero_points <= 0
        ):  # 0 is also what a field that was left out reads as
            zero_point = np.zeros(1, int)
        if scale is None or zero_point is None:
            raise LiteRtError("its scales and zero points must be constants")
        block = _block(details, shape)
        grid = tuple(-(-size // cells) for size, cells in zip(shape, block))
    elif len(table.scale) > 1:
        # Old converters gave a depthwise filter's axis to its bias too.
        axis = 0 if len(shape) == 1 else table.quantized_dimension
        scale, zero_point = table.scale, np.asarray(table.zero_point if len(table.zero_point) else [0])
        grid = tuple(size if i == axis else 1 for i, size in enumerate(shape))
    elif len(table.scale) and table.scale[0]:
        return Quantization(float(table.scale[0]), int(table.zero_point[0]) if len(table.zero_point) else 0)
    else:
        return None
    try:
        zero_points = np.broadcast_to(zero_point.ravel(), scale.size)
        # A scale for each block is a large part of a file, so one in float16 is widened only as it is packed.
        is_narrow = scale.dtype == np.float16
        parameters = (
            (scale if is_narrow else np.asarray(scale, np.float32)).reshape(grid),
            zero_points.reshape(grid),
        )
        scale, zero_points = (_even(x, shape, block) if details else x for x in parameters)
        return Quantization(scale, 0 if details and not zero_point.any() else zero_points)
    except ValueError:
        counts = f"{scale.size} scales and {zero_point.size} zero points"
        raise LiteRtError(f"its {counts} don't fit {list(grid)} blocks of {list(shape)}") from None


def _even(values: Array, shape: Dims, block: Dims) -> Array:
    """Where the last block along an axis is cut short, values for smaller blocks that tile it."""
    for axis, (size, cells) in enumerate(zip(shape, block)):
        if size % cells:
            values = values.take(np.arange(0, size, math.gcd(size, cells)) // cells, axis)
    return values


def _block(details: Any, shape: Dims) -> Dims:
    """The size of a block along each axis."""
    if len(getattr(details, "block_shape", ())):
        block = list(details.block_shape)
    else:
        axes = getattr(details, "quantized_dimensions", range(len(shape)))
        block = [1 if axis in axes else size for axis, size in enumerate(shape)]
        if details.block_size > 0 and block:
            block[-1] = details.block_size
    if len(block) != len(shape) or min(block, default=1) < 1:
        raise LiteRtError(f"blocks of {[*map(int, block)]} don't tile {list(shape)}")
    return tuple(map(int, block))
