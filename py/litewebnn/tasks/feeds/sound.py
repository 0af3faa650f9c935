"""Makes a model's inputs of a sound."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from litewebnn import ops
from litewebnn.errors import ArgumentError, ShapeError, UnsupportedError, located
from litewebnn.files import read_part
from litewebnn.graph import Array, Operand, constant
from litewebnn.io import audio
from litewebnn.io.options import spelled
from litewebnn.io.sound_files import format_of, open_sound
from litewebnn.tasks import windows
from litewebnn.tasks.parts import Parts
from litewebnn.tasks.pipeline import Reader, Tracer
from litewebnn.tasks.ports import is_real, size_of
from litewebnn.tasks.spec import Basis, Fact, Spec, option
from litewebnn.tasks.task import Medium

_LEAST_SAMPLES = 4000
"""A shorter vector is more likely to be of features than of sound."""
_MOST_SECONDS = 30
"""The most that a model of any length hears in one run."""
_MOST_FRAMES = 100
"""How many rows a second such a model may give, if its graph doesn't tell."""
_LONGEST = 2**31 - 1


class Recording:
    """What a pipeline reads of a sound. `webnn_bridge/tasks/sound.js` gives it the same in an export."""

    def __init__(self, sound: audio.Sound, place: Callable[[], AbstractContextManager[object]]):
        if sound.length > _LONGEST:
            raise ShapeError(
                f"the sound has more than {_LONGEST:,} samples at the model's rate: pass it in parts"
            )
        self._sound, self._place, self.length = sound, place, sound.length

    def samples(self, start: Array, *, count: int) -> list[Array]:
        with self._place():
            return [self._sound.stretch(int(start), int(start) + count)]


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

    async def opened(self, given: Any, rate: int | None) -> Recording:
        """The sound of a file or of samples, at the model's rate."""
        return await recording_of(given, rate, self.rate)

    def reader(self) -> Reader:
        if self._takes_any_length:
            raise UnsupportedError(
                "the model hears sounds of any length, and only Python can compile it for each:"
                " convert it at a fixed length"
            )
        return Reader("sound", "tasks.Sound", {"sample_rate": "number"}, {"rate": self.rate})

    def mean(self, tracer: Tracer, output: int, size: int, convert: Callable[[Operand], Operand]) -> Operand:
        """The mean of an output's rows of `size` numbers after `convert`, in all the windows that cover the sound."""
        length = tracer.input("length", (), "int32")
        count = windows.count_of(length, self._window)
        heard = windows.count_of(length, count) if self._takes_any_length else length.like(self._window)

        def add(i: Operand, total: Operand) -> list[Operand]:
            start = windows.start_of(i, count, length, heard)
            (samples,) = tracer.call("samples", [start], [((self._window,), "float32")], count=self._window)
            if not self._takes_any_length:
                values = tracer.run(self.model, *self._inputs(samples))[output]
                return [total + convert(values.reshape([values.size // size, size])).reduce_mean(axes=[0])]
            most = self._most_rows(output, size)
            rows, used = tracer.run_cut(self.model, heard, self._inputs(samples), output, (most, size))
            is_used = constant(np.arange(most)[:, None], "int32").lesser(used)
            return [total + ops.only(is_used, convert(rows)).reduce_sum(axes=[0]) / used.cast("float32")]

        (total,) = tracer.each(count, add, [constant(np.zeros(size), "float32")])
        return total / count.cast("float32")

    def first_inputs(self, sound: audio.Sound) -> list[Array]:
        """The model's inputs for the start of a sound."""
        sound = audio.resampled(sound, self.rate)
        length = min(sound.length, self._window) if self._takes_any_length else self._window
        inputs = self._inputs(constant(sound.stretch(0, length)))
        return [x.evaluate().astype(info.dtype) for x, info in zip(inputs, self.model.inputs)]

    def _inputs(self, samples: Operand) -> list[Operand]:
        own = self._info
        row = samples.reshape([*own.shape[:-1], samples.size] if self._takes_any_length else own.shape)
        row = own.quantization.quantize(row, own.dtype) if own.quantization else row
        return [
            row if x is own else constant(np.full(x.shape, self.rate), "int32") for x in self.model.inputs
        ]

    def _most_rows(self, output: int, size: int) -> int:
        """How many rows an output has for the longest window."""
        program = self.model.program().at_shapes({self._info.name: (*self._info.shape[:-1], self._window)})
        return size_of(program.outputs[output]) // size if program.is_whole else _MOST_SECONDS * _MOST_FRAMES


async def recording_of(given: Any, rate: int | None, wanted_rate: int) -> Recording:
    """The sound of a file, or of samples at `rate`, resampled to `wanted_rate`."""
    is_path = isinstance(given, str | os.PathLike)
    if is_path:
        read_part(given, 0, 0)  # the error for a file that can't be read has its path already

    def place() -> AbstractContextManager[object]:
        return located(os.fspath(given)) if is_path else nullcontext()

    with place():
        return Recording(audio.resampled(await _opened(given, rate, wanted_rate), wanted_rate), place)


async def _opened(given: Any, rate: int | None, wanted_rate: int) -> audio.Sound:
    if isinstance(given, audio.Sound):
        return given
    if isinstance(given, str | os.PathLike | bytes | bytearray):
        return await open_sound(given, wanted_rate)
    if _is_file(given):
        return await open_sound(bytes(given), wanted_rate)
    return audio.of_samples(given, wanted_rate if rate is None else rate)


def _is_file(given: Any) -> bool:
    """Whether an array is a file's bytes, as those that a page sends arrive, and not samples of 8 bits."""
    if not isinstance(given, np.ndarray | memoryview):
        return False
    array = np.asarray(given)
    return array.dtype == np.uint8 and array.ndim == 1 and bool(format_of(array.data))
