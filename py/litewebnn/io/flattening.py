"""An array's bytes in row-major order. Packed weights are transposed views, which `ravel` alone copies slowly."""

import numpy as np

from litewebnn.graph import Array

_LONGEST_SHORT_ROW = 8
_LEAST_BY_COLUMNS = 1 << 14
"""The fewest elements that pay for a NumPy call for each column."""


def as_bytes(array: Array) -> Array:
    """The elements in order, as one row of bytes. It is a view if they lie in order already."""
    if not array.flags.c_contiguous:
        array = _in_order(array)
    return array.ravel().view(np.uint8)


def _in_order(array: Array) -> Array:
    """A contiguous copy. NumPy's inner loop runs along the last axis, so a short one is avoided."""
    if array.shape[-1] == 4 and array.strides[-1] == array.itemsize == 1:
        array = array.view(np.uint32)  # four neighbouring bytes move as one number
    array = array.squeeze()
    if array.size < _LEAST_BY_COLUMNS or array.shape[-1] > _LONGEST_SHORT_ROW:
        return array.copy()
    result = np.empty(array.shape, array.dtype)
    for column in range(array.shape[-1]):
        result[..., column] = array[..., column]
    return result
