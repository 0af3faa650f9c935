"""Whisper's log-mel spectrogram, in graph operators."""

import numpy as np

from litewebnn import ops
from litewebnn.graph import Array, Operand, constant
from litewebnn.ops import pieces
from litewebnn.tasks import windows
from litewebnn.tasks.pipeline import Tracer

RATE = 16000
HOP = 160
"""The samples from one frame to the next."""
FRAMES = 3000
"""The frames of one window, which is 30 seconds."""

_WIDTH = 400
"""The samples of a frame."""
_LEAST_POWER = 1e-10
_DECADES = 8
"""How far below the sound's peak the spectrogram reaches, in powers of ten."""
_DECIBELS = 40
"""What a difference of 1 between features stands for."""
_BLOCK, _GROUPS, _CHANGE = 10, 8, 7
"""A change is this many decibels between blocks of so many frames, in one of so many groups of bands."""


class Spectrogram:
    """The spectrogram of a pipeline's sound, a window at a time."""

    def __init__(self, tracer: Tracer, bands: int):
        self._tracer, self._basis, self._filters = tracer, constant(_basis()), constant(_mel_filters(bands))
        self.length = tracer.input("length", (), "int32") / HOP
        """The frames of the whole sound."""

        def higher(i: Operand, peak: Operand) -> list[Operand]:
            return [ops.max(peak, self._powers(i * FRAMES).reduce_max())]

        count = windows.count_of(self.length, FRAMES)
        (peak,) = tracer.each(count, higher, [constant(_LEAST_POWER, "float32")])
        self._floor = ops.max(peak / 10**_DECADES, peak.like(_LEAST_POWER))

    def window(self, first: Operand) -> Operand:
        """The encoder's input [1, bands, FRAMES], from a frame on.

        As Whisper's makers do, we fill a short sound up with silence, and the end of a long one with zeros.
        """
        features = ops.log(ops.max(self._powers(first), self._floor)) / (4 * np.log(10)) + 1
        frames = first + np.arange(FRAMES)[:, None]
        features = ops.only(frames.lesser(ops.max(self.length, first.like(FRAMES))), features)
        return pieces.with_axis(features.transpose(), 0)

    def _powers(self, first: Operand) -> Operand:
        """The power in each band [FRAMES, bands], from a frame on. A frame is centred on its hop's first sample."""
        half, count = _WIDTH // 2, (FRAMES + 2) * HOP
        (samples,) = self._tracer.call("samples", [first * HOP - half], [((count,), "float32")], count=count)
        mirrored = pieces.span(samples, 0, half + 1, _WIDTH + 1).reverse()
        head = ops.where(first.equal(first.like(0)), mirrored, pieces.span(samples, 0, 0, half))
        hops = ops.concat([head, pieces.span(samples, 0, half, count)], 0).reshape([FRAMES + 2, HOP])
        frames = pieces.span(ops.concat([ops.cut(hops, 0, i, FRAMES) for i in range(3)], 1), 1, 0, _WIDTH)
        parts = frames @ self._basis
        real, imaginary = ops.split(parts * parts, 2, axis=1)
        return (real + imaginary) @ self._filters


def steady_frames(features: Operand, frames: Operand) -> Operand:
    """How many of a window's first `frames` come before any change.

    Silence, hiss and hum are steady, and Whisper would make up words for them. Speech changes several times a second.
    """
    blocks = FRAMES // _BLOCK
    groups = features.reshape([_GROUPS, features.shape[1] // _GROUPS, FRAMES]).reduce_mean(axes=[1])
    lasting = groups.reshape([_GROUPS, blocks, 2, _BLOCK // 2]).reduce_min(axes=[3])  # a click doesn't count
    levels = lasting.reduce_mean(axes=[2])
    steps = (ops.cut(levels, 1, 1, blocks - 1) - ops.cut(levels, 1, 0, blocks - 1)).abs().reduce_max(axes=[0])
    starts = constant(np.arange(blocks - 1) * _BLOCK, "int32")
    changes = steps.greater(steps.like(_CHANGE / _DECIBELS)).logical_and((starts + 2 * _BLOCK).lesser(frames))
    return ops.where(changes, starts, frames).reduce_min()


def _basis() -> Array:
    """The Fourier transform under a Hann window, as a matrix. The kernels' FFT takes only powers of two."""
    spectra = np.fft.rfft(np.diag(np.hanning(_WIDTH + 1)[:-1]))
    return np.hstack([spectra.real, spectra.imag]).astype(np.float32)


def _mel_filters(bands: int) -> Array:
    """Triangles of equal area on Slaney's scale, which is linear up to 15 mels at 1 kHz, and logarithmic above."""
    growth = 6.4 ** (1 / 27)
    mels = np.linspace(0, 15 + np.log(RATE / 2000) / np.log(growth), bands + 2)
    edges = 1000 * np.where(mels < 15, mels / 15, growth ** (mels - 15))
    hertz = np.fft.rfftfreq(_WIDTH, 1 / RATE)
    triangles = [
        np.interp(hertz, edges[i : i + 3], [0, 2 / (edges[i + 2] - edges[i]), 0]) for i in range(bands)
    ]
    return np.stack(triangles, 1).astype(np.float32)
