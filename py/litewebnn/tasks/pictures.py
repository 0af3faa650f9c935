"""A picture of any origin, and the regions of it that a model looks at."""

import os
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple, Self, cast

import numpy as np

from litewebnn.browser import IN_BROWSER, pictures, resampler
from litewebnn.errors import ArgumentError, located
from litewebnn.files import read_bytes
from litewebnn.graph import Array
from litewebnn.io import photos, resampling
from litewebnn.io.flattening import as_bytes
from litewebnn.io.pixels import checked_pixels
from litewebnn.io.resampling import Map
from litewebnn.io.resampling import Sampling as Sampling
from litewebnn.io.resident import Resident, Value

if TYPE_CHECKING:
    from litewebnn.backends.wasm.device import Kernels

_KEPT_SIDE = 640
"""An answer keeps its picture with no side longer than this."""
_FRAME_PIXELS = 1920 * 1080
"""A bitmap or a canvas of up to this many pixels may well be a frame of a video."""


class Region(NamedTuple):
    """A rectangle in a picture's pixels, rotated clockwise about its centre by `angle`."""

    x: float
    y: float
    width: float
    height: float
    angle: float = 0


class _Owner:
    """Closes a bitmap once no picture refers to it. No garbage collector hurries to free one."""

    def __init__(self, bitmap: Any):
        self._bitmap = bitmap

    def __del__(self) -> None:
        self._bitmap.close()


class Picture:
    """uint8 pixels, or one of the browser's pictures. All its crops see one frame, even of a playing video."""

    def __init__(self, source: Any):
        self._is_decoded = photos.is_pillows(source)
        """Whether the picture comes from a file or from Pillow, and so is no frame of a video."""
        is_array = not pictures.is_picture(source)
        self._source = np.ascontiguousarray(checked_pixels(source)) if is_array else source
        self.size: tuple[int, int] = self._source.shape[1::-1] if is_array else pictures.picture_size(source)
        self.width: int = self.size[0]
        self.height: int = self.size[1]
        self._owner: _Owner | None = None
        self._still: Any = None
        """The pixels as they were first read."""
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
            picture._owner = _Owner(source) if IN_BROWSER else None
        else:
            picture = cls(given)
        if resampler.is_available() and not isinstance(picture._source, np.ndarray):
            picture._still = resampler.Still(picture._source)
            await picture._still.read()
        return picture

    @property
    def whole(self) -> Region:
        return Region(self.width / 2, self.height / 2, self.width, self.height)

    @property
    def immediate(self) -> Any:
        """`crop` in JavaScript, for the kernels to call without Python."""
        return resampler.cropping(self._read()) if resampler.is_available() else None

    def crop(
        self, region: Array, width: int, height: int, outside: int | None, sampling: Sampling
    ) -> list[Array]:
        """`pixels`, as a pipeline calls it."""
        return [self.pixels(Region(*region.tolist()), width, height, outside, sampling)]

    def pixels(
        self, region: Region, width: int, height: int, outside: int | None = 0, sampling: Sampling = "area"
    ) -> Array:
        """The region as opaque RGBA of that size. Beyond the picture is the grey `outside`, or with None its edge."""
        crop = resampler.crop if resampler.is_available() else resampling.crop
        return crop(self._read(), [*map(float, region)], width, height, outside, sampling)

    def shown(self, width: int, height: int) -> Array:
        """The picture's RGB pixels at that size, or blank ones if it has been closed."""
        with suppress(ArgumentError):
            return self._unread().pixels(self.whole, width, height)[..., :3]
        return np.full((height, width, 3), 255, np.uint8)

    def reduced(self) -> "Picture":
        """A picture to show in its place, which takes little memory and next to no time from a frame of a video."""
        step = -(-max(self.size) // _KEPT_SIDE)
        if step == 1:
            return self._unread()
        if not self._is_decoded:
            if isinstance(self._source, np.ndarray):
                return Picture(_thinned(self._source, step))
            if pictures.is_video(self._source) or self.width * self.height <= _FRAME_PIXELS:
                return self._unread()  # its owner closes it, or draws on it again
        return Picture(self.pixels(self.whole, -(-self.width // step), -(-self.height // step))[..., :3])

    def _read(self) -> Any:
        if self._still is None:
            self._still = _still_of(self._source)
        return self._still

    def _unread(self) -> "Picture":
        """The same picture, without the memory of the pixels that its crops have read."""
        unread = object.__new__(Picture)  # `copy` takes three times as long, in every frame
        vars(unread).update(vars(self), _still=None)
        return unread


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


def _still_of(source: Any) -> Any:
    """What the resampler in use takes for a picture."""
    if resampler.is_available():
        return resampler.Still(source)
    is_array = isinstance(source, np.ndarray)
    return resampling.flattened(
        source if is_array else pictures.read_picture(source, *pictures.picture_size(source))
    )


def paint(scores: Value, map: Map, width: int, height: int) -> tuple[Array, Array]:
    """The best class at each pixel of a mask of that size, and the number of pixels that each class has.

    Scores that are resident must be float32, in the kernels' memory.
    """
    if isinstance(scores, Resident):
        floats = cast("Kernels", scores.home).view(scores)
    elif resampler.is_available():
        floats = as_bytes(np.asarray(scores, np.float32))
    else:
        return resampling.paint(scores, map, width, height)
    mask = np.empty((height, width), np.min_scalar_type(map.classes - 1))
    resampler.paint(floats, map, mask, counts := np.empty(map.classes, np.int32))
    return mask, counts
