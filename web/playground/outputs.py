"""An output's real values: summed up, as a picture, as pages of text, and as a file."""

from io import BytesIO
from typing import Any

import numpy as np

import litewebnn as lw
from runner import Array

VALUES_ON_A_PAGE = 1000
VALUES_ON_A_LINE = 5


def page_count(y: Array) -> int:
    return max(1, -(-y.size // VALUES_ON_A_PAGE))


def page(y: Array, number: int) -> str:
    """Pages count from 1. A line starts with the index of its first value, and stays within the last axis."""
    y, lines = np.atleast_1d(y), []
    start = (min(max(number, 1), page_count(y)) - 1) * VALUES_ON_A_PAGE
    stop = min(start + VALUES_ON_A_PAGE, y.size)
    while start < stop:
        index = [*map(int, np.unravel_index(start, y.shape))]
        end = min(start + VALUES_ON_A_LINE, start + y.shape[-1] - index[-1], stop)
        lines.append(f"{index}  {' '.join(map(str, y.flat[start:end]))}")
        start = end
    return "\n".join(lines)


def npy(y: Array) -> bytes:
    np.save(file := BytesIO(), y.astype(bytes) if y.dtype == object else y)
    return file.getvalue()


def preview(y: Array) -> Any:
    """A frame of an output that has the shape of a picture or of a mask."""
    if (
        y.ndim not in (3, 4)
        or len(y) != 1
        or y.shape[3:] not in ((), (1,), (3,))
        or y.dtype.kind not in "fiu"
        or not 16 <= y.shape[1] <= 2 * y.shape[2] <= 4 * y.shape[1]
    ):
        return None
    image = np.nan_to_num(y[0].astype(np.float32))
    return lw.page.frame(((image - image.min()) / (np.ptp(image) or 1) * 255).astype(np.uint8))
