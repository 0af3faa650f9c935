"""Chooses the values that an input gets for a picture: the caller's, its file's, or an integer type's own."""

from typing import Literal

import numpy as np

from litewebnn.errors import ArgumentError
from litewebnn.graph import Array
from litewebnn.io.description import Description
from litewebnn.io.normalization import BYTES, IMAGENET, Normalization, ends_of, is_usable
from litewebnn.io.options import spelled
from litewebnn.io.quantization import Quantization

Range = tuple[float, float] | Normalization | Literal["imagenet"]
"""The real values that black and white become, a mean and a deviation, or those of ImageNet."""

_LEAST_HELD = 2 / 3
"""Calibration on a few pictures may leave out the ends of the right range, but not more of it than this leaves."""


def needs_range(info: Description) -> bool:
    """Whether only the caller can say which values the input wants for a picture."""
    takes_reals = info.dtype.kind == "f" or (info.quantization is not None and info.dtype.itemsize > 1)
    return takes_reals and not info.normalization


def chosen(info: Description, range: Range | None) -> Normalization | None:
    """The normalization for a range, or else the input's own.

    None stands for the pixels themselves, less 128 in an int8 input.
    """
    if range is None:
        if needs_range(info):
            usual = ", ".join(spelled("range", ends) for ends in [(0, 1), (-1, 1), (0, 255)])
            raise ArgumentError(
                f"the model doesn't say which values its input {info.name!r} wants for a picture, and a guess could"
                f" give wrong answers. Give those that it was trained on; the usual ones are {usual},"
                f" and {spelled('range', 'imagenet')} for ImageNet's mean and deviation"
            )
        return _own(info)
    given = as_normalization(range)
    if _holds(info, given):
        return given
    if given == BYTES and info.dtype.itemsize == 1:
        return None  # it speaks of the stored bytes, whatever real values they stand for
    wanted, held = (" to ".join(f"{x:.3g}" for x in ends) for ends in (ends_of(given), _held_by(info)))
    raise ArgumentError(f"the input {info.name!r} holds values from {held}, so {wanted} would saturate it")


def of_reals(info: Description) -> Normalization | None:
    """The normalization that gives the real values which a picture has in this input, once it is dequantized."""
    own, quantization = _own(info), info.quantization
    if (
        own
        or not quantization
        or info.dtype.itemsize > 1
        or np.ndim(quantization.scale)
        or len(info.shape) < 3
    ):
        return own or info.normalization
    zero = float(quantization.zero_point) + 128 * (info.dtype == np.int8)
    return Normalization((zero,), (1 / float(quantization.scale),))


def held(quantization: Quantization, dtype: np.dtype[np.generic]) -> Array:
    """The least and the greatest real value that such integers stand for."""
    limits = np.iinfo(dtype.name)
    scale, zero_point = (np.asarray(part, float) for part in quantization)
    return np.array([np.min((limits.min - zero_point) * scale), np.max((limits.max - zero_point) * scale)])


def _own(info: Description) -> Normalization | None:
    own = info.normalization
    if not own or info.dtype.kind == "f":
        return own
    # A uint8 input's quantization is its normalization, unless that differs from channel to channel.
    is_even = all(len(set(values)) == 1 for values in own)
    is_implied = not info.quantization or (info.dtype == np.uint8 and is_even)
    return None if is_implied or (info.dtype.itemsize == 1 and not _holds(info, own)) else own


def as_normalization(range: Range) -> Normalization:
    if isinstance(range, str) and range.lower() == "imagenet":
        return IMAGENET
    try:
        first, second = (tuple(np.asarray(part, float).ravel().tolist()) for part in range)
        is_pair = not isinstance(range, Normalization | str)
        given = Normalization.between(*first, *second) if is_pair else Normalization(first, second)
    except (TypeError, ValueError, ZeroDivisionError):
        given = None
    if not given or isinstance(range, str) or not is_usable(given):
        raise ArgumentError(
            'a range is two different numbers for black and white, "imagenet", or a Normalization of one mean'
            f" and deviation or one for each channel, not {range!r:.100}"
        )
    if not is_pair and max(map(abs, given.std)) < 1:
        raise ArgumentError(
            f"a mean and a deviation are of pixels from 0 to 255: multiply those of {given} by 255"
        )
    return given


def _held_by(info: Description) -> Array:
    return held(info.quantization or Quantization(1, 0), info.dtype)


def _holds(info: Description, normalization: Normalization) -> bool:
    if info.dtype.kind not in "iu":
        return True
    ends = ends_of(normalization)
    return bool(np.ptp(ends.clip(*_held_by(info))) >= _LEAST_HELD * np.ptp(ends))
