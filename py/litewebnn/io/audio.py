"""Sounds that are read a stretch at a time, so that memory doesn't grow with their length."""

import math
from collections.abc import Callable
from numbers import Real
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from litewebnn.errors import ArgumentError, DTypeError, ShapeError
from litewebnn.graph import Array

_MOST_CHANNELS = 8
_LOUDEST = 8
"""Floats may pass 1, as a sum of sounds does. Beyond this they must be at the scale of integers."""
_ROLL_OFF = 0.05
"""The share of the band, at its top, that resampling fades out. A sharp cut would ring for seconds."""
_MARGIN = 200
"""How many samples on each side, at the lower rate, bear on a resampled one after that fade."""


class Sound(NamedTuple):
    """A sound of one channel. `read(start, stop)` gives those of its `length` samples, as float32 from -1 to 1."""

    rate: int
    length: int
    read: Callable[[int, int], Array]

    def stretch(self, start: int, stop: int) -> Array:
        """The samples from `start` to `stop`, with silence for any before its start or after its end."""
        samples = np.zeros(stop - start, np.float32)
        first, last = max(start, 0), min(stop, self.length)
        if first < last:
            samples[first - start : last - start] = self.read(first, last)
        return samples


def of_samples(given: ArrayLike, rate: int) -> Sound:
    """The sound of [samples], or of those with an axis of channels before or after."""
    try:
        samples = np.asarray(given)
    except ValueError:
        raise ShapeError("a sound's channels must have the same length") from None
    shape = samples.shape
    channels = min(shape) if len(shape) == 2 else 1
    if len(shape) not in (1, 2) or not 0 < channels <= _MOST_CHANNELS < max(shape):
        raise ShapeError(
            f"a sound is one array of [samples], [samples, channels] or [channels, samples], not {list(shape)}"
        )
    if samples.dtype.kind != "f" and not _is_at_full_scale(samples):
        raise DTypeError(
            f"can't tell the scale of these {samples.dtype} samples: pass floats from -1 to 1, or an array of the"
            " type that they were recorded in, such as np.array(samples, np.int16)"
        )
    frames = samples.T if shape[0] == channels else samples
    return Sound(
        checked_rate(rate),
        len(frames),
        lambda start, stop: mono(frames[start:stop].reshape(stop - start, -1)),
    )


def _is_at_full_scale(samples: Array) -> bool:
    """Whether the type of the integers tells their scale. In a page, any list of integers becomes int32."""
    if samples.dtype.name == "int32":
        return not 0 < max(int(samples.max()), -int(samples.min())) <= 1 << 23
    return samples.dtype.name in ("uint8", "int16")


def mono(frames: Array) -> Array:
    """The mean of the channels of [samples, channels], as float32 from -1 to 1."""
    if frames.dtype.kind == "f":
        _check_floats(frames)
    full_scale = 1 if frames.dtype.kind == "f" else 1 << (8 * frames.itemsize - 1)
    total = frames[:, 0].astype(np.float32)
    for channel in frames.T[1:]:  # NumPy's own mean is slow along so short an axis
        total += channel
    return total / np.float32(full_scale * frames.shape[1]) - np.float32(frames.dtype.kind == "u")


def _check_floats(samples: Array) -> None:
    peak = float(np.abs(samples).max())
    if not math.isfinite(peak):
        raise DTypeError("a sound's samples must be finite")
    # Even quiet integers show their scale: they are whole, and the mean of two is a whole number of halves.
    if peak > _LOUDEST or (peak > 1 and not (samples % 0.5).any()):
        raise DTypeError(
            f"samples that are floats go from -1 to 1, but these reach {peak:g}: if they were int16, divide them by"
            " 32768, or pass the int16 array itself, with all its channels"
        )


def checked_rate(rate: object) -> int:
    if not isinstance(rate, Real) or not 100 <= float(rate) <= 1e6:
        raise ArgumentError(f"a sample rate is a number of samples a second, such as 16000, not {rate!r:.60}")
    return round(float(rate))


def resampled(sound: Sound, rate: int) -> Sound:
    """The sound at another rate. Each stretch goes by way of its spectrum, which is cut to what both rates hold."""
    if sound.rate == rate:
        return sound
    # A period is the shortest time that is a whole number of samples at both rates.
    old_period, new_period = (each // math.gcd(sound.rate, rate) for each in (sound.rate, rate))
    margin = math.ceil(_MARGIN / min(old_period, new_period))

    def read(start: int, stop: int) -> Array:
        first = start // new_period - margin
        periods = _fast_length(-(-stop // new_period) + margin - first)
        spectrum = np.fft.rfft(sound.stretch(first * old_period, (first + periods) * old_period))
        spectrum = spectrum[: periods * new_period // 2 + 1]
        faded = math.ceil(len(spectrum) * _ROLL_OFF)
        spectrum[-faded:] *= np.cos(np.linspace(0, np.pi / 2, faded)) ** 2
        samples = np.fft.irfft(spectrum, periods * new_period)[start - first * new_period :][: stop - start]
        return np.asarray(samples * (rate / sound.rate), np.float32)

    return Sound(rate, max(round(sound.length * rate / sound.rate), 1), read)


def _fast_length(least: int) -> int:
    """A length, at most a quarter more, with no prime factor above 7. The FFT of others is several times slower."""
    step = 1 << max(least.bit_length() - 3, 0)
    return -(-least // step) * step
