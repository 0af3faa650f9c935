"""Spectra, and the front end of TensorFlow's speech models."""

import math

import numpy as np

from litewebnn import limits, ops
from litewebnn.errors import LiteRtError
from litewebnn.graph import Operand, constant
from litewebnn.ops import pieces
from litewebnn.tflite.converters.registry import Call, converts

_QUIETEST = 1e-12
_MOST_INT32 = 2**31 - 1


@converts("REAL", "IMAG", "COMPLEX_ABS", webnn=False)
def complex_part(op: Call, x: Operand) -> list[Operand]:
    dtype = np.finfo(x.dtype).dtype

    def part(x: Operand) -> Operand:
        pairs = ops.bitcast(ops.reshape(x, [x.size]), dtype)
        found = ops.magnitude(pairs) if op.kind == "COMPLEX_ABS" else ops.cut(pairs, 1, op.kind == "IMAG", 1)
        return ops.reshape(found, x.shape)

    return ops.as_one(part, x) if x.size else [pieces.filled(x.shape, 0, dtype)]


@converts("RFFT2D", webnn=False)
def rfft2d(op: Call, x: Operand, lengths: Operand) -> list[Operand]:
    (rows, columns), (*batch, height, width) = op.ints(lengths), x.shape
    shape = (*batch, rows, columns // 2 + 1)
    limits.check_shape([*shape, 4])

    def transform(x: Operand) -> Operand:
        x = ops.cut(ops.reshape(x, [math.prod(batch), height, width]), 1, 0, min(rows, height))
        pairs = _spectrum(x, columns)
        pairs = _down_columns(pairs, rows) if rows != 1 else pairs
        return ops.reshape(ops.bitcast(pairs, "complex64"), shape)

    return ops.as_one(transform, x) if x.size else [pieces.filled(shape, 0, "complex64")]


def _spectrum(x: Operand, length: int) -> Operand:
    """The spectrum of each whole row, which is cut or padded to `length`."""
    size = x.shape[-1]
    pairs = ops.fourier(x, pieces.filled([min(size, length)], 1, "float64"), size, length)
    return ops.reshape(pairs, [*x.shape[:-1], *pairs.shape[-2:]])


def _down_columns(pairs: Operand, length: int) -> Operand:
    """The complex transform along axis 1, from those of the two parts, whose upper halves mirror their lower ones."""
    halves, places = _spectrum(ops.transpose(pairs, permutation=[3, 0, 2, 1]), length), np.arange(length)
    wholes = ops.transpose(
        halves.gather(np.minimum(places, length - places), axis=3), permutation=[0, 4, 1, 3, 2]
    )
    (a, b), (c, d) = (pieces.unstack(part, 0) for part in pieces.unstack(wholes, 0))
    signs = np.where(2 * places > length, -1, 1)[:, None]
    return ops.stack([a - d * signs, c + b * signs], 3)


@converts("AudioSpectrogram", webnn=False)
def spectrogram(op: Call, sound: Operand) -> list[Operand]:
    """The spectrogram [channels, frames, frequencies] of a sound [samples, channels], by a periodic Hann window."""
    options, (samples, channels) = op.attributes(), sound.shape
    window, stride = int(options["window_size"]), int(options["stride"])
    if window < 2 or stride < 1:
        raise LiteRtError(f"it can't take windows of {window} samples in steps of {stride}")
    padded = 1 << (window - 1).bit_length()
    if samples < window:
        return [pieces.filled([channels, 0, padded // 2 + 1], 0, "float32")]

    def magnitudes(sound: Operand) -> Operand:
        hann = constant(np.hanning(window + 1)[:-1])
        found = ops.magnitude(ops.fourier(ops.transpose(sound), hann, stride, padded))
        return found * found if options.get("magnitude_squared") else found

    return ops.as_one(magnitudes, sound)


@converts("Mfcc", webnn=False)
def mfcc(op: Call, powers: Operand, rate: Operand) -> list[Operand]:
    """The cosine transform of the logarithms of a squared spectrogram's mel bands."""
    options, (channels, frames, bins) = op.attributes(), powers.shape
    low, high = (int(options[f"{end}_frequency_limit"]) for end in ("lower", "upper"))
    bands, count = int(options["filterbank_channel_count"]), int(options["dct_coefficient_count"])
    if not (0 <= low < high and 0 < count <= bands and bins > 1):
        raise LiteRtError(
            f"{bins} frequencies don't give {count} coefficients of {bands} bands from {low} to {high} Hz"
        )
    limits.check_shape([bands, max(bins, count, channels * frames)])
    cosines = np.cos(np.outer(np.arange(bands) + 0.5, np.arange(count)) * np.pi / bands) * np.sqrt(2 / bands)

    def coefficients(powers: Operand, rate: Operand) -> Operand:
        rate = ops.require(
            pieces.scalar(rate), 1, [_MOST_INT32], ["the sample rate must be positive, not ", ""]
        )
        energies = ops.sqrt(powers) @ _triangles(rate, bins, bands, low, high)
        found = ops.log(ops.max(energies, energies.like(_QUIETEST))) @ cosines
        # LiteRT gives zeros where the bands reach beyond the spectrum.
        return ops.only(ops.greater(rate, rate.like(min(2 * high * (bins - 1) // bins, _MOST_INT32))), found)

    return ops.as_one(coefficients, powers, rate)


def _triangles(rate: Operand, bins: int, bands: int, low: int, high: int) -> Operand:
    """The share of each bin in each band. The bands' peaks are evenly spaced in mels.

    A band may have nothing but a tiny share, whose logarithm counts. So the way from each peak to each bin is
    taken in hertz first, with what float32 rounds off added back, and no two large numbers of mels cancel.
    """
    mels, spacing = np.linspace(np.log1p(low / 700), np.log1p(high / 700), bands + 2, retstep=True)
    peaks, places = np.array([low, *700 * np.expm1(mels[1:-1]), high]), np.arange(bins)[:, None]
    hertz = ops.cast(rate, "float32") * (places / (2 * (bins - 1)))
    excess = (hertz - peaks - (peaks - peaks.astype(np.float32))) / (700 + peaks)
    ratio = 1 + excess
    past = (ops.log(ratio) + (excess - (ratio - 1)) / ratio) / spacing
    shares = ops.relu(ops.min(ops.cut(past, 1, 0, bands), -ops.cut(past, 1, 2, bands)))
    # The bin nearest to the lower limit is left out too, as it is up to these rates.
    rates = np.where(places, 4.0 * low * (bins - 1) // (2 * places - 1), np.inf).clip(max=_MOST_INT32)
    return ops.only(ops.greater(rate, rate.like(rates)), shares)
