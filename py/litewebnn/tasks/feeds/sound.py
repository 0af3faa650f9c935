"""Makes a model's inputs of a sound."""

import math
import os
from collections.abc import AsyncIterator, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from litewebnn.errors import ArgumentError, located
from litewebnn.files import read_part
from litewebnn.graph import Array
from litewebnn.io import audio
from litewebnn.io.options import spelled
from litewebnn.io.sound_files import format_of, open_sound
from litewebnn.tasks.parts import Parts
from litewebnn.tasks.ports import is_real, size_of
from litewebnn.tasks.spec import Basis, Fact, Spec, option
from litewebnn.tasks.task import Medium

_LEAST_SAMPLES = 4000
"""A shorter vector is more likely to be of features than of sound."""
_MOST_SECONDS = 30
"""The most that a model of any length hears in one run."""


class SoundFeed:
    """The feed of a model that takes samples from -1 to 1, and may take their rate as a second input."""

    takes: Medium = "sound"

    def __init__(self, parts: Parts):
        self.model = parts.model
        self._info = max(self.model.inputs, key=size_of)
        size, stated = size_of(self._info), self._info.sample_rate
        spec = Spec()
        rate = spec.settle(
            "sample_rate",
            option("sample_rate", parts.sample_rate),
            Fact(stated, Basis.METADATA, "the metadata of its input") if stated else None,
            Fact(
                size,
                Basis.SHAPES,
                "it is told the rate and hears a second, as TensorFlow's speech commands do",
            )
            if len(self.model.inputs) == 2 and size > 1
            else None,
        )
        if rate is None:
            raise ArgumentError(
                f"the model doesn't say at which rate it hears: pass {spelled('sample_rate')}, such as 16000"
            )
        self.rate = audio.checked_rate(rate)
        self._takes_any_length = size == 1
        self._window: int = spec.settle(
            "window",
            Fact(
                _MOST_SECONDS * self.rate,
                Basis.DEFAULT,
                f"it takes any length: up to {_MOST_SECONDS} s a run",
            )
            if self._takes_any_length
            else Fact(size, Basis.SHAPES, "the samples of its input"),
        )
        self._facts = spec.facts

    def settle(self, spec: Spec) -> None:
        """Note the rate and the window in a task's spec."""
        spec.facts |= self._facts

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

    async def windows(self, given: Any, rate: int | None) -> AsyncIterator[list[Array]]:
        """The inputs of each run. A long sound takes several, which overlap so that the last ends with it."""
        place: AbstractContextManager[object] = nullcontext()
        if isinstance(given, str | os.PathLike):
            read_part(given, 0, 0)  # the error for a file that can't be read has its path already
            place = located(os.fspath(given))
        with place:
            for inputs in self.runs(await self._opened(given, rate)):
                yield inputs

    def runs(self, sound: audio.Sound) -> Iterator[list[Array]]:
        """What `windows` gives, of a sound that is open."""
        sound = audio.resampled(sound, self.rate)
        shape, length = self._info.shape, self._window
        count = math.ceil(sound.length / length)
        if self._takes_any_length:
            length = math.ceil(sound.length / count)
            shape = (*shape[:-1], length)
        for i in range(count):
            start = i * (sound.length - length) // max(count - 1, 1)
            samples = sound.stretch(start, start + length).reshape(shape)
            yield [
                info.quantize(samples) if info is self._info else np.full(info.shape, self.rate, info.dtype)
                for info in self.model.inputs
            ]

    async def _opened(self, given: Any, rate: int | None) -> audio.Sound:
        if isinstance(given, audio.Sound):
            return given
        if isinstance(given, str | os.PathLike | bytes | bytearray):
            return await open_sound(given, self.rate)
        if _is_file(given):
            return await open_sound(bytes(given), self.rate)
        return audio.of_samples(given, self.rate if rate is None else rate)


def _is_file(given: Any) -> bool:
    """Whether an array is a file's bytes, as those that a page sends arrive, and not samples of 8 bits."""
    if not isinstance(given, np.ndarray | memoryview):
        return False
    array = np.asarray(given)
    return array.dtype == np.uint8 and array.ndim == 1 and bool(format_of(array.data))
