"""Makes a model's inputs of a picture, a sound or a text."""

import os
from typing import Any

import numpy as np

from litewebnn.errors import ArgumentError, DTypeError, ShapeError, located
from litewebnn.files import read_bytes
from litewebnn.graph import Array
from litewebnn.io import audio, ranges
from litewebnn.io.pixels import axes_of
from litewebnn.io.ranges import Range
from litewebnn.io.tensors import TensorInfo
from litewebnn.model import Model
from litewebnn.tasks.parts import Parts
from litewebnn.tasks.pictures import Picture
from litewebnn.tasks.task import Medium
from litewebnn.tasks.vocabularies import vocabulary_for

_LEAST_SAMPLES = 4000
"""A shorter vector is more likely to be of features than of sound."""


def picture_size(model: Model) -> tuple[int, int] | None:
    """The width and the height, if all that the model takes is a picture."""
    sizes = axes_of(model.inputs[0].shape) if len(model.inputs) == 1 else {}
    is_picture = len(sizes) > 2 and min(sizes["w"], sizes["h"]) > 1 and model.inputs[0].dtype.kind in "fiu"
    return (sizes["w"], sizes["h"]) if is_picture else None


def is_real(info: TensorInfo) -> bool:
    return info.dtype.kind == "f" or info.quantization is not None


def size_of(info: TensorInfo) -> int:
    return int(np.prod(info.shape))


class PictureFeed:
    """`usual` is the range of all models of this one's family, for a file that tells none."""

    takes: Medium = "picture"

    def __init__(self, model: Model, range: Range | None, usual: Range | None = None):
        size = picture_size(model)
        if not size:
            raise ShapeError(f"{model!r:.400} doesn't take one picture of a set size")
        self.size, (self._info,) = size, model.inputs
        self._range = usual if range is None and ranges.needs_range(self._info) else range
        ranges.chosen(self._info, self._range)
        self._is_fused = model.program().is_whole
        self.model = model.with_pixel_input(range=self._range) if self._is_fused else model
        """The one to compile."""

    def of_rgba(self, rgba: Array) -> list[Array]:
        return [rgba if self._is_fused else self._info.from_picture(rgba, self._range)]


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

    def windows(self, sound: Any, rate: int | None) -> list[list[Array]]:
        """The inputs of each run. A long sound takes several, which overlap so that the last ends with it."""
        if isinstance(sound, str | os.PathLike):
            data = read_bytes(sound)
            with located(os.fspath(sound)):
                return self.windows(data, rate)
        if isinstance(sound, bytes | bytearray):
            sound, rate = audio.read_wav(bytes(sound))
        samples = audio.resampled(audio.mono(sound), self.rate if rate is None else rate, self.rate)
        shape = self._info.shape
        if size_of(self._info) == 1:  # it takes any length
            shape = (*shape[:-1], len(samples))
        length = int(np.prod(shape))
        samples = np.pad(samples, (0, max(length - len(samples), 0)))
        starts = np.linspace(0, len(samples) - length, -(-len(samples) // length)).astype(int)
        return [
            [
                info.quantize(samples[start : start + length].reshape(shape))
                if info is self._info
                else np.full(info.shape, self.rate, info.dtype)
                for info in self.model.inputs
            ]
            for start in starts
        ]


class TextFeed:
    """For a model of a text's ids, and perhaps of their mask and their segments."""

    takes: Medium = "text"

    def __init__(self, parts: Parts):
        self.model = parts.model
        self._vocabulary = vocabulary_for(parts)
        self._roles = _roles([info.name.lower() for info in self.model.inputs])

    @staticmethod
    def fits(parts: Parts) -> bool:
        inputs = parts.model.inputs
        are_ids = all(x.dtype.kind == "i" and x.dtype.itemsize > 2 and len(x.shape) == 2 for x in inputs)
        return 1 <= len(inputs) <= 3 and are_ids and len({x.shape for x in inputs}) == inputs[0].shape[0] == 1

    def of_text(self, text: str) -> tuple[list[Array], int]:
        """The inputs, and how many of their ids are the text's."""
        if not isinstance(text, str):
            raise DTypeError(f"the model takes text, not {text!r:.60}")
        first = self.model.inputs[0]
        is_free = (first.shape_signature[1], first.shape[1]) == (-1, 1)
        ids = self._vocabulary.encode(text, 512 if is_free else first.shape[1])
        spare = 0 if is_free else first.shape[1] - len(ids)
        rows = {
            "ids": ids + [self._vocabulary.padding] * spare,
            "mask": [1] * len(ids) + [0] * spare,
            "segments": [0] * (len(ids) + spare),
        }
        return [np.array([rows[role]], x.dtype) for role, x in zip(self._roles, self.model.inputs)], len(ids)


def _roles(names: list[str]) -> list[str]:
    """What each input is: as its name says, or else in BERT's order."""
    roles = ["mask" if "mask" in x else "segments" if "segment" in x or "type" in x else "ids" for x in names]
    return roles if roles.count("ids") == 1 else ["ids", "mask", "segments"][: len(names)]


def feed_for(parts: Parts) -> PictureFeed | SoundFeed | TextFeed:
    if TextFeed.fits(parts):
        return TextFeed(parts)
    if SoundFeed.fits(parts):
        return SoundFeed(parts)
    if parts.sample_rate is not None:
        raise ShapeError(
            f"{parts.model!r:.400} doesn't take a row of samples. If it takes a sound's features, such as a"
            " spectrogram, make them as its training did, and run it with lw.load and compile"
        )
    if picture_size(parts.model):
        return PictureFeed(parts.model, parts.range)
    raise ShapeError(
        f"{parts.model!r:.400} takes neither a picture nor a text's ids. If it takes sound, pass sample_rate="
    )


async def runs_for(
    feed: PictureFeed | SoundFeed | TextFeed, given: Any, rate: int | None
) -> list[list[Array]]:
    """The inputs of each run that it takes to see all of what is given."""
    if isinstance(feed, SoundFeed):
        return feed.windows(given, rate)
    if isinstance(feed, TextFeed):
        return [feed.of_text(given)[0]]
    picture = await Picture.of(given)
    return [feed.of_rgba(picture.crop(picture.whole, *feed.size))]
