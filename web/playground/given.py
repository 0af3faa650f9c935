"""The visitor's pictures and arrays. They outlast a model, and go to whichever inputs of the next one they fit."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

import litewebnn as lw
from litewebnn.graph.dtypes import to_array
from litewebnn.io.inputs import collect
from litewebnn.io.pixels import axes_of, picture_axes
from runner import Array

SMALLEST_SIDE = 16
"""A smaller input gets a picture only if the visitor gave it one: most are sequences of numbers."""


@dataclass(eq=False)
class Given:
    """An array or a bitmap from the file `name`, with the input that it was given to, if there was a model."""

    name: str
    data: Any
    place: int
    input: lw.TensorInfo | None

    @property
    def is_picture(self) -> bool:
        return not isinstance(self.data, np.ndarray)

    def stored(self, info: lw.TensorInfo) -> Array:
        """An array as that input stores it. Floats are real values, and integers are stored ones."""
        array = self.data
        if array.dtype != info.dtype:
            array = info.quantize(array) if array.dtype.kind == "f" else to_array(array, info.dtype)
        return collect([info], [array])[0]

    def check(self, info: lw.TensorInfo) -> None:
        _ = picture_axes(info) if self.is_picture else self.stored(info)

    def suits(self, info: lw.TensorInfo) -> bool:
        if self.is_picture:
            sides = [axes_of(info.shape).get(axis, 0) for axis in "hw"]
            return info is self.input or min(sides) >= SMALLEST_SIDE
        with suppress(lw.Error):
            self.stored(info)
            return True
        return False


def placed(kept: Sequence[Given], inputs: Sequence[lw.TensorInfo]) -> dict[int, Given]:
    """What each input gets, by its index.

    That is what was given under its name, or else at its index, or else anything that suits it.
    """
    rules: list[Callable[[Given, int], bool]] = [
        lambda given, place: given.input is not None and given.input.name == inputs[place].name,
        lambda given, place: given.place == place,
        lambda given, place: given.is_picture or given.input is None,
    ]
    found: dict[int, Given] = {}
    for rule in rules:
        for place, info in enumerate(inputs):
            for given in reversed(kept):
                is_free = place not in found and given not in found.values()
                if is_free and rule(given, place) and given.suits(info):
                    found[place] = given
    return found
