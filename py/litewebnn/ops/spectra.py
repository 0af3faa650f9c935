"""Fourier transforms. A complex number is a last axis of two floats, which `bitcast` makes of one and back."""

import numpy as np

from litewebnn.errors import ShapeError
from litewebnn.graph import Array, Operand, Result, primitive, shapes
from litewebnn.graph.dtypes import FLOATS


@primitive(FLOATS, webnn=False, public=False)
def fourier(input: Operand, window: Operand, stride: int, length: int) -> Result:
    """The spectra [..., frames, length // 2 + 1, 2] of frames that are `stride` apart along the last axis.

    Each frame is multiplied by `window`, filled up to `length` with zeros, and transformed, all in float64.
    """
    if not (
        input.rank and window.rank == 1 and 0 < window.size <= min(length, input.shape[-1]) and stride > 0
    ):
        raise ShapeError(
            f"{list(input.shape)} has no frames of {list(window.shape)} in steps of {stride} for a length of {length}"
        )
    frames = (input.shape[-1] - window.size) // stride + 1
    return Result((*input.shape[:-1], frames, length // 2 + 1, 2), input.dtype)


@fourier.kernel
def _fourier(x: Array, window: Array, stride: int, length: int) -> Array:
    frames = np.lib.stride_tricks.sliding_window_view(x, window.size, axis=-1)[..., ::stride, :]
    spectra = np.fft.rfft(frames * window.astype(float), length)
    return np.stack([spectra.real, spectra.imag], -1)


@primitive(FLOATS, webnn=False, public=False)
def magnitude(input: Operand) -> Result:
    """The absolute values of complex numbers."""
    shapes.check_equal("the last axis", input.shape[-1:], (2,))
    return Result(input.shape[:-1], input.dtype)


magnitude.kernel(lambda x: np.hypot(x[..., 0], x[..., 1]))
