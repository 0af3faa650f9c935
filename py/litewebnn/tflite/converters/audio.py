"""The front end of TensorFlow's speech models.

Both steps work in float64, as LiteRT's do: the logarithm of a quiet band would show the rounding of float32.
"""

from functools import lru_cache
from typing import Any

import numpy as np

from litewebnn import limits
from litewebnn.errors import LiteRtError
from litewebnn.graph import Array, Operand
from litewebnn.tflite.converters import pieces
from litewebnn.tflite.converters.registry import Call, converts

_QUIETEST = 1e-12


@converts("AudioSpectrogram", webnn=False)
def spectrogram(op: Call, sound: Operand) -> Operand:
    """From [samples, channels] to [channels, frames, frequencies], through a periodic Hann window."""
    options, (samples, channels) = op.attributes(), sound.shape
    window, stride = int(options["window_size"]), int(options["stride"])
    if window < 2 or stride < 1:
        raise LiteRtError(f"it can't take windows of {window} samples in steps of {stride}")
    frames, padded = max(0, (samples - window) // stride + 1), 1 << (window - 1).bit_length()
    limits.check_shape([channels, frames, padded])

    def magnitudes(sound: Array) -> Array:
        windows = np.lib.stride_tricks.sliding_window_view(sound.T, window, axis=1)[:, ::stride]
        found: Array = np.abs(np.fft.rfft(windows * np.hanning(window + 1)[:-1], padded))
        return found**2 if options.get("magnitude_squared") else found

    return pieces.on_numpy(magnitudes, [sound], (channels, frames, padded // 2 + 1), "float32")


@converts("Mfcc", webnn=False)
def mfcc(op: Call, powers: Operand, rate: Operand) -> Operand:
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

    def coefficients(powers: Array, rate: Array) -> Any:
        if rate.item() <= 0:
            raise LiteRtError(f"the sample rate must be positive, not {rate.item()}")
        hertz = rate.item() / 2 / (bins - 1)
        if high / hertz >= bins:  # LiteRT's answer where the bands reach beyond the spectrum
            return np.zeros((channels, frames, count))
        energies = np.sqrt(powers, dtype=float) @ _triangles(bins, hertz, bands, low, high)
        return np.log(np.maximum(energies, _QUIETEST)) @ cosines

    return pieces.on_numpy(coefficients, [powers, rate], (channels, frames, count), "float32")


@lru_cache(4)
def _triangles(bins: int, hertz: float, bands: int, low: int, high: int) -> Array:
    """The share of each bin, `hertz` apart, in each band. The bands' peaks are evenly spaced in mels."""
    edges, spacing = np.linspace(np.log1p(low / 700), np.log1p(high / 700), bands + 2, retstep=True)
    mels = np.log1p(np.arange(bins) * hertz / 700)
    shares: Array = np.maximum(0, 1 - np.abs(mels[:, None] - edges[1:-1]) / spacing)
    shares[: int(low / hertz + 1.5)] = 0  # the bin nearest to the lower limit is left out too
    return shares
