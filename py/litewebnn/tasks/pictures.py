"""A picture of any origin, and the regions of it that a model looks at."""

import os
import weakref
from contextlib import suppress
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from litewebnn.browser import IN_BROWSER, pictures
from litewebnn.errors import ArgumentError, located
from litewebnn.files import read_bytes
from litewebnn.graph import Array
from litewebnn.io import photos
from litewebnn.io.pixels import checked_pixels

_KEPT_SIDE = 640
"""An answer keeps its picture with no side longer than this."""
_FRAME_PIXELS = 1920 * 1080
"""A bitmap or a canvas of up to this many pixels may well be a frame of a video."""


Sampling = Literal["area", "centre", "corner"]
"""A crop's pixel averages its area, or is read at its centre (OpenCV) or at its top left corner (MediaPipe)."""

_SUBPIXELS = 32
"""The parts of a pixel to which MediaPipe rounds. A pose's points can move by tens of pixels if we don't."""


class Region(NamedTuple):
    """A rectangle in a picture's pixels, rotated clockwise about its centre by `angle`."""

    x: float
    y: float
    width: float
    height: float
    angle: float = 0

    @property
    def axes(self) -> Array:
        """The region's own right and down, as rows of length 1."""
        cos, sin = np.cos(self.angle), np.sin(self.angle)
        return np.array([[cos, sin], [-sin, cos]])

    def place(self, points: Array) -> Array:
        """Where in the picture these x and y are, which go from 0 to 1 across the region."""
        placed: Array = (points - 0.5) * (self.width, self.height) @ self.axes + (self.x, self.y)
        return placed


class Picture:
    """uint8 pixels, or one of the browser's pictures, which the browser then crops and scales."""

    def __init__(self, source: Any):
        self._is_decoded = photos.is_pillows(source)
        """Whether the picture comes from a file or from Pillow, and so is no frame of a video."""
        self._source = source if pictures.is_picture(source) else _opaque(checked_pixels(source))
        is_array = isinstance(self._source, np.ndarray)
        self.size: tuple[int, int] = self._source.shape[1::-1] if is_array else pictures.picture_size(source)
        self.width: int = self.size[0]
        self.height: int = self.size[1]
        if not min(self.size):
            raise ArgumentError("the picture has no pixels: it is closed, or hasn't loaded yet")

    @classmethod
    async def of(cls, given: Any) -> Self:
        """A picture of what the constructor takes, or of a picture file's path or bytes."""
        if isinstance(given, cls):
            return given
        if isinstance(given, str | os.PathLike):
            data = read_bytes(given)
            with located(os.fspath(given)):
                return await cls.of(data)
        if isinstance(given, bytes | bytearray):
            source: Any = (
                await pictures.open_picture(bytes(given)) if IN_BROWSER else photos.decode(bytes(given))
            )
            picture = cls(source)
            picture._is_decoded = True
            if IN_BROWSER:  # no garbage collector hurries to free a bitmap
                weakref.finalize(picture, source.close)
            return picture
        return cls(given)

    def as_array(self) -> "Picture":
        """The picture as pixels that we crop ourselves. A browser's crops are quicker, but round in ways of its own."""
        is_array = isinstance(self._source, np.ndarray)
        return self if is_array else Picture(pictures.read_picture(self._source, *self.size))

    @property
    def whole(self) -> Region:
        return Region(self.width / 2, self.height / 2, self.width, self.height)

    def letterboxed(self, width: int, height: int) -> Region:
        """The least region of that shape which holds all of the picture."""
        scale = max(self.width / width, self.height / height)
        return self.whole._replace(width=width * scale, height=height * scale)

    def crop(
        self, region: Array, width: int, height: int, outside: int | None, sampling: Sampling
    ) -> list[Array]:
        """`pixels`, as a pipeline calls it."""
        return [self.pixels(Region(*region.tolist()), width, height, outside, sampling)]

    def pixels(
        self, region: Region, width: int, height: int, outside: int | None = 0, sampling: Sampling = "area"
    ) -> Array:
        """The region as opaque RGBA of that size. Beyond the picture is the grey `outside`, or with None its edge.

        A face's box moves by a twentieth of its size from one `sampling` to another. A rotated region of an array is
        never averaged.
        """
        steps, smooth = np.array([region.width / width, region.height / height]), sampling == "area"
        if sampling == "corner":
            x, y = 0.5 - steps / 2 @ region.axes
            region = region._replace(x=region.x + x, y=region.y + y)
        if not isinstance(self._source, np.ndarray):
            return pictures.read_region(self._source, [*map(float, region)], width, height, outside, smooth)
        xs, ys = ((np.arange(side, dtype=np.float32) + 0.5) / side for side in (width, height))
        origin, right, down = region.place(np.array([[0, 0], [1, 0], [0, 1]])).tolist()
        x, y = (o + xs * (r - o) + ys[:, None] * (d - o) for o, r, d in zip(origin, right, down))
        rgba = np.full((height, width, 4), 255, np.uint8)
        if sampling == "corner":
            x, y = (np.rint(places * _SUBPIXELS) / _SUBPIXELS for places in (x, y))
        source, steps = self._source, steps if smooth else np.ones(2)
        planes = _at_points(source, x, y) if region.angle else _at_grid(source, x[0], y[:, 0], steps)
        if (
            outside is not None and sampling == "corner"
        ):  # the pixels beyond the edge are mixed in like any others
            across, down = (
                (side / 2 + 0.5 - abs(p - side / 2)).clip(0, 1) for p, side in zip((x, y), self.size)
            )
            planes = (planes - outside) * (across * down) + outside
        elif outside is not None:
            planes[:, (x < 0) | (x > self.width) | (y < 0) | (y > self.height)] = outside
        for channel in range(3):
            rgba[..., channel] = planes[channel % len(planes)] + 0.5
        return rgba

    def shown(self, width: int, height: int) -> Array:
        """The picture's RGB pixels at that size, or blank ones if it has been closed."""
        with suppress(ArgumentError):
            return self.pixels(self.whole, width, height)[..., :3]
        return np.full((height, width, 3), 255, np.uint8)

    def reduced(self) -> "Picture":
        """A picture to show in its place, which takes little memory and next to no time from a frame of a video."""
        step = -(-max(self.size) // _KEPT_SIDE)
        if step == 1:
            return self
        if not self._is_decoded:
            if isinstance(self._source, np.ndarray):
                return Picture(_thinned(self._source, step))
            if pictures.is_video(self._source) or self.width * self.height <= _FRAME_PIXELS:
                return self  # its owner closes it, or draws on it again
        return Picture(self.shown(-(-self.width // step), -(-self.height // step)))


class Thumbnail:
    """What an answer keeps of its picture: the size, and enough of the pixels to draw itself in a notebook."""

    def __init__(self, picture: Picture):
        self.size, self.width, self.height = picture.size, picture.width, picture.height
        self._reduced = picture.reduced()

    def shown(self, width: int, height: int) -> Array:
        return self._reduced.shown(width, height)


def _thinned(pixels: Array, step: int) -> Array:
    """A copy of one pixel in `step`, each way. NumPy is far quicker at that with a pixel as one element."""
    top, left = ((side - 1) % step // 2 for side in pixels.shape[:2])
    return pixels.view(f"V{pixels.shape[2]}")[top::step, left::step].copy().view(np.uint8)


def _opaque(pixels: Array) -> Array:
    """The pixels over white, in one block of memory: NumPy is slow along an axis as short as the channels."""
    pixels = pixels if pixels.flags.c_contiguous else pixels.copy()
    if pixels.shape[2] < 4 or pixels.view("<u4").min() >> 24 == 255:
        return pixels
    color, alpha = pixels[..., :3], pixels[..., 3:].astype(np.uint16)
    return np.asarray(255 - ((255 - color) * alpha + 127) // 255, np.uint8)


def _at_points(pixels: Array, x: Array, y: Array) -> Array:
    """A plane for each colour, read linearly at these places."""
    height, width, channels = pixels.shape
    (left, right, across), (top, bottom, down) = neighbours(x, width), neighbours(y, height)

    def read(row: Array, column: Array) -> Array:
        found: Array = pixels.reshape(-1, channels).take(row * width + column, 0)
        return found.transpose(2, 0, 1)[:3].copy()

    upper, lower = (mixed(read(row, left), read(row, right), across) for row in (top, bottom))
    return mixed(upper, lower, down)


def _at_grid(pixels: Array, x: Array, y: Array, steps: Array) -> Array:
    """A plane for each colour, read linearly at each x with each y. `steps` has the spacing along each axis."""
    height, width, channels = pixels.shape
    rows = _at_rows(pixels.reshape(height, -1), y, int(steps[1]))
    columns = _at_rows(rows.T.reshape(width, -1), x, int(steps[0]))
    return columns.reshape(len(x), channels, len(y)).transpose(1, 2, 0)[:3]


def _at_rows(rows: Array, places: Array, step: int) -> Array:
    """The rows at these places, linearly. They are first averaged in blocks of `step`, lest detail alias."""
    if step > 1:
        total: Array = rows[::step].astype(np.uint16 if rows.dtype == np.uint8 and step < 256 else np.float32)
        for part in (rows[i::step] for i in range(1, min(step, len(rows)))):
            total[: len(part)] += part
        counts = np.minimum(len(rows) - step * np.arange(len(total)), step)
        rows, places = total * (1 / counts).astype(np.float32)[:, None], places / step
    first, second, weight = neighbours(places, len(rows))
    return mixed(rows[first], rows[second], weight[:, None])


def neighbours(places: Array, count: int) -> tuple[Array, Array, Array]:
    """The pixels on each side of some positions along `count` pixels, and the weight of the second."""
    places = np.clip(places - 0.5, 0, count - 1).astype(np.float32)
    first = places.astype(np.intp)
    return first, np.minimum(first + 1, count - 1), places - first.astype(np.float32)


def mixed(first: Array, second: Array, weight: Array) -> Array:
    result: Array = first * (1 - weight) + second * weight
    return result
