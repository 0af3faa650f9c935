"""Reads WAV files, and changes a sound's rate."""

import struct
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from litewebnn import limits
from litewebnn.errors import ArgumentError, DTypeError, FileError, ShapeError
from litewebnn.graph import Array

_INTEGERS, _FLOATS, _EXTENSIBLE = 1, 3, 0xFFFE
_TYPES = {(_INTEGERS, 8): "u1", (_INTEGERS, 16): "<i2", (_INTEGERS, 24): "<i4", (_INTEGERS, 32): "<i4"}
_TYPES |= {(_FLOATS, 32): "<f4", (_FLOATS, 64): "<f8"}
_MOST_CHANNELS = 8


def is_wav(data: bytes) -> bool:
    return (data[:4], data[8:12]) == (b"RIFF", b"WAVE")


def read_wav(data: bytes) -> tuple[Array, int]:
    """Its samples as `mono` gives them, and their rate. The standard library's reader takes no floats."""
    chunks: dict[bytes, bytes] = {}
    at = 12
    while is_wav(data) and at + 8 <= len(data) and b"data" not in chunks:
        name, size = struct.unpack_from("<4sI", data, at)
        size = size or len(data) * (name == b"data")  # a writer to a pipe can't go back to fill it in
        chunks[name], at = data[at + 8 : at + 8 + size], at + 8 + size + size % 2
    if len(header := chunks.get(b"fmt ", b"")) < 16 or b"data" not in chunks:
        raise FileError("this is not a whole WAV file")
    coding, channels, rate, _, _, bits = struct.unpack_from("<HHIIHH", header)
    coding = int.from_bytes(header[24:26], "little") if coding == _EXTENSIBLE else coding
    if (coding, bits) not in _TYPES or not channels:
        raise FileError("this WAV file is compressed: save it as PCM, of integers or floats")
    count = len(chunks[b"data"]) // (channels * bits // 8)
    raw = np.frombuffer(chunks[b"data"], np.uint8, count * channels * bits // 8).reshape(-1, bits // 8)
    samples = (np.pad(raw, [(0, 0), (1, 0)]) if bits == 24 else raw).view(_TYPES[coding, bits])
    return _real(samples.reshape(count, channels)).mean(axis=1), rate


def mono(sound: ArrayLike) -> Array:
    """float32 from -1 to 1, of [samples], or of those with an axis of channels before or after."""
    samples = np.asarray(sound)
    if (
        not samples.size
        or samples.ndim not in (1, 2)
        or (samples.ndim == 2 and min(samples.shape) > _MOST_CHANNELS)
    ):
        raise ShapeError(f"a sound is [samples] or [samples, channels], not {list(samples.shape)}")
    real = _real(samples)
    return real if real.ndim == 1 else real.mean(axis=int(np.argmin(real.shape)))


def _real(samples: Array) -> Array:
    if samples.dtype.kind == "f" and np.isfinite(samples).all():
        return samples.astype(np.float32)
    if samples.dtype.name not in ("uint8", "int16", "int32"):
        raise DTypeError(f"samples are finite floats, or uint8, int16 or int32; these are {samples.dtype}")
    half = 1 << (8 * samples.itemsize - 1)
    return samples.astype(np.float32) / half - (samples.dtype.kind == "u")


def checked_rate(rate: object) -> int:
    if not isinstance(rate, Real) or not 100 <= float(rate) <= 1e6:
        raise ArgumentError(f"a sample rate is a number of samples a second, such as 16000, not {rate!r:.60}")
    return round(float(rate))


def resampled(samples: Array, rate: int, wanted: int) -> Array:
    """By way of its spectrum, which leaves out the pitches that the new rate can't hold."""
    if (rate := checked_rate(rate)) == wanted:
        return samples
    limits.check_shape([len(samples) * wanted // rate])
    # Whole seconds have a length at both rates, and the silence after the end keeps it from ringing into the start.
    seconds = -(-(len(samples) + rate // 10) // rate)
    result = np.fft.irfft(np.fft.rfft(samples, seconds * rate), seconds * wanted) * (wanted / rate)
    return result[: max(round(len(samples) * wanted / rate), 1)].astype(np.float32)
