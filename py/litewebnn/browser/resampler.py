"""Crops and masks in a page, by way of `resampler.js`. `io/resampling.py` says what they are."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from litewebnn.browser import IN_BROWSER, failures_as, scripts
from litewebnn.errors import ArgumentError

MODULE = Path(__file__).with_name("resampler.wasm")
"""What `kernels/resampler.c` is compiled to."""


def is_available() -> bool:
    """Whether this is a browser, and one with SIMD."""
    return IN_BROWSER and _resampler() is not None


class Still:
    """One frame of the browser's picture, or of pixels as [height, width, channels], for `crop`."""

    def __init__(self, picture: Any):
        if isinstance(picture, np.ndarray):
            import js
            from pyodide.ffi import to_js

            pixels = {"data": picture.ravel(), "width": picture.shape[1], "height": picture.shape[0]}
            picture = to_js(pixels, dict_converter=js.Object.fromEntries)
        self.handle = scripts.load("stills.js").stillOf(picture)

    def __del__(self) -> None:
        if hasattr(self, "handle"):
            self.handle.close()

    async def read(self) -> None:
        """Read the browser's picture now, which is quicker than at the first crop."""
        await self.handle.read()


def crop(
    still: Still, region: Sequence[float], width: int, height: int, outside: int | None, sampling: str
) -> NDArray[np.uint8]:
    rgba = np.empty((height, width, 4), np.uint8)
    with failures_as(ArgumentError, "the picture can't be read"):
        _resampler().crop(still.handle, width, height, outside, sampling, *region).assign_to(rgba.reshape(-1))
    return rgba


def cropping(still: Still) -> Any:
    return _resampler().cropping(still.handle)


def paint(scores: Any, map: Sequence[float], mask: NDArray[Any], counts: NDArray[np.int32]) -> None:
    """Fill a mask and the counts of its classes, from the bytes of float32 scores in Python or in JavaScript."""
    with failures_as(ArgumentError, "the mask can't be made"):
        views = _resampler().paint([scores], *mask.shape[::-1], *map)
    for view, array in zip(views, (mask.reshape(-1), counts)):
        view.assign_to(array)


@cache
def _resampler() -> Any:
    return scripts.load("resampler.js").openResampler([MODULE.read_bytes()])
