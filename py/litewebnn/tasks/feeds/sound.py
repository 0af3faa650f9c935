"""Makes a model's inputs of a sound."""

import os
from collections.abc import AsyncIterator
from typing import Any

import numpy as np

from litewebnn.errors import ArgumentError, located
from litewebnn.files import read_bytes
from litewebnn.graph import Array
from litewebnn.io import audio
from litewebnn.tasks.parts import Parts
from litewebnn.tasks.ports import is_real, size_of
from litewebnn.tasks.task import Medium

_LEAST_SAMPLES = 4000
"""A shorter vector is more likely to be of features than of sound."""


class SoundFeed:
    """For a model of samples from -1 to 1, which may take their rate as a second input."""

    takes: Medium = "sound"

    def __init__(self, parts: Parts):
        self.model = parts.model
        self._info = max(self.model.inputs, key=size_of)
        # A model that is told the rate, as TensorFlow's speech commands are, hears one second.
        second = size_of(self._info) if len(self.model.inputs) == 2 else None
        rate = self._info.sample_rate or second if parts.sample_rate is None else parts.sample_rate
        if rate is None:
            raise ArgumentError(
                "the model doesn't say at which rate it hears: pass sample_rate=, such as 16000"
            )
        self.rate = audio.checked_rate(rate)

    @staticmethod
    def fits(parts: Parts) -> bool:
        if not 1 <= len(parts.model.inputs) <= 2:
            return False
        samples, *rate = sorted(parts.model.inputs, key=lambda info: (not is_real(info), -size_of(info)))
        is_told = samples.sample_rate or parts.sample_rate
        is_row = max(samples.shape, default=0) == size_of(samples)
        takes_rate = all(info.dtype.kind == "i" and size_of(info) == 1 for info in rate)
        return (
            bool(is_told or size_of(samples) >= _LEAST_SAMPLES) and is_row and is_real(samples) and takes_rate
        )

    async def windows(self, sound: Any, rate: int | None) -> AsyncIterator[list[Array]]:
        """The inputs of each run. A long sound takes several, which overlap so that the last ends with it."""
        if isinstance(sound, str | os.PathLike):
            data = read_bytes(sound)
            with located(os.fspath(sound)):
                sound, rate = audio.read_wav(data)
        if isinstance(sound, bytes | bytearray):
            sound, rate = audio.read_wav(bytes(sound))
        samples = audio.resampled(audio.mono(sound), self.rate if rate is None else rate, self.rate)
        shape = self._info.shape
        if size_of(self._info) == 1:  # it takes any length
            shape = (*shape[:-1], len(samples))
        length = int(np.prod(shape))
        samples = np.pad(samples, (0, max(length - len(samples), 0)))
        starts = np.linspace(0, len(samples) - length, -(-len(samples) // length)).astype(int)
        for start in starts:
            yield [
                info.quantize(samples[start : start + length].reshape(shape))
                if info is self._info
                else np.full(info.shape, self.rate, info.dtype)
                for info in self.model.inputs
            ]
