"""Resizing of images."""

import numpy as np

from litewebnn import ops
from litewebnn.graph import Operand
from litewebnn.ops.resampling import interpolate
from litewebnn.tflite.converters.registry import Call, converts


@converts("RESIZE_BILINEAR")
def resize_bilinear(op: Call, x: Operand, size: Operand) -> Operand:
    height, width = op.ints(size)
    if op.options.half_pixel_centers or x.shape[1:3] == (1, 1):
        return ops.resample2d(x, mode="linear", sizes=(height, width), axes=(1, 2))
    for axis, cells in (2, width), (1, height):
        inset = 1 if op.options.align_corners and cells > 1 else 0
        x = interpolate(x, axis, np.arange(cells) * (x.shape[axis] - inset) / (cells - inset))
    return x
