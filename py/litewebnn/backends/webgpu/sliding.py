"""A window that slides over images, in a shader. A cell is a pair of u32, so one above or left of the image is huge."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from litewebnn.backends.webgpu.fused import WindowGeometry
from litewebnn.backends.webgpu.shader import Shader


class Iterations(NamedTuple):
    """The iterations of a loop that one thread takes."""

    first: str
    step: str


ALL = Iterations("0u", "1")


class Sliding:
    def __init__(self, shader: Shader, window: WindowGeometry):
        self._shader, self._count = shader, shader.number(math.prod(window.cells))
        self._image, self._places, self._cells, self._strides, self._dilations, self._before = (
            shader.let(f"vec2({shader.number(down)}, {shader.number(across)})") for down, across in window
        )

    def first_cell(self, place: str) -> tuple[str, str]:
        """The corner of the window at `place`, counted over all the images, and the first pixel of its image."""
        let, places, image = self._shader.let, self._places, self._image
        row = let(f"{place} / {places}.y")
        corner = let(f"vec2({row} % {places}.x, {place} % {places}.y) * {self._strides} - {self._before}")
        return corner, let(f"{row} / {places}.x * {image}.x * {image}.y")

    @contextmanager
    def cells(self, iterations: Iterations = ALL) -> Iterator[tuple[str, str]]:
        """A loop over the window's cells. It gives the number of each, and how far it is from the corner."""
        shader, (first, step), width = self._shader, iterations, f"{self._cells}.y"
        number, cell = shader.name(), shader.var("vec2u", f"{first} / {width}, {first} % {width}")
        stride = shader.let(f"vec2({step} / {width}, {step} % {width})")
        with shader.block(f"for (var {number} = {first}; {number} < {self._count}; {number} += {step})"):
            yield number, shader.let(f"{cell} * {self._dilations}")
            shader.add(
                f"{cell} += {stride};",
                f"{cell} = select({cell}, vec2({cell}.x + 1, {cell}.y - {width}), {cell}.y >= {width});",
            )

    def pixel(self, cell: str) -> tuple[str, str]:
        """Whether a cell is in the image, and its pixel there, or else the first."""
        let, image = self._shader.let, self._image
        cell = let(cell)
        is_inside = let(f"all({cell} < {image})")
        return is_inside, let(f"select(0, {cell}.x * {image}.y + {cell}.y, {is_inside})")
