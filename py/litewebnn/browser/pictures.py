"""The browser's own pictures: decoding them, scaling them, and reading their pixels."""

import math
from contextlib import closing
from typing import Any

import numpy as np
from numpy.typing import NDArray

from litewebnn import limits
from litewebnn.browser import IN_BROWSER, failures_as, is_javascript, scripts
from litewebnn.errors import ArgumentError, FileError

_PICTURES = {"ImageData", "ImageBitmap", "VideoFrame", "OffscreenCanvas"}
_PICTURES |= {"HTMLCanvasElement", "HTMLVideoElement", "HTMLImageElement"}


def is_picture(value: object) -> bool:
    """Whether `value` is one of the browser's own kinds of picture."""
    return is_javascript(value) and getattr(getattr(value, "constructor", None), "name", "") in _PICTURES


def is_video(picture: Any) -> bool:
    return picture.constructor.name in ("VideoFrame", "HTMLVideoElement")


def picture_size(picture: Any) -> tuple[int, int]:
    """The width and the height."""
    width, height = _script().sizeOf(picture)
    return width, height


async def open_picture(file: bytes) -> Any:
    """A picture file as an upright `ImageBitmap`, for the caller to close."""
    if not IN_BROWSER:
        raise FileError("a browser decodes pictures, and this Python runs outside one")
    import js
    from pyodide.ffi import to_js

    with failures_as(FileError, "this is not a picture that the browser can read"):
        return await scripts.load("picture_files.js").openPicture(js.Blob.new(to_js([file])))


async def decode_picture(data: bytes, width: int | None, height: int | None) -> NDArray[np.uint8]:
    """The RGBA pixels of a picture file, upright."""
    with closing(await open_picture(data)) as bitmap:
        return read_picture(bitmap, int(width or bitmap.width), int(height or bitmap.height))


def video_frame(rgba: NDArray[np.uint8], timestamp: int) -> Any:
    import js
    from pyodide.ffi import to_js

    height, width, _ = rgba.shape
    return js.VideoFrame.new(
        to_js(rgba.ravel()), format="RGBA", codedWidth=width, codedHeight=height, timestamp=timestamp
    )


def read_picture(picture: Any, width: int, height: int) -> NDArray[np.uint8]:
    """The RGBA pixels of a picture. If it is of another size, the browser scales it."""
    if min(width, height) < 1:
        raise ArgumentError(f"a picture can't be {width} by {height}")
    limits.check_shape([height, width, 4])
    rgba = np.empty((height, width, 4), np.uint8)
    with failures_as(ArgumentError, "the picture can't be read"):
        pixels = _script().readPicture(picture, width, height)
    pixels.assign_to(rgba.reshape(-1))
    return rgba


def ready_to_shrink(picture: Any, width: int, height: int) -> Any:
    """The picture, or a smaller one of it, that this browser can draw at that size without aliasing."""
    return _script().readyToShrink(picture, max(width, 1), max(height, 1))


def shrunk(picture: Any, longest_side: int) -> Any:
    """A new `ImageBitmap` of the picture, with no side longer than that."""
    own = picture_size(picture)
    width, height = (math.ceil(side * min(longest_side, max(own)) / max(own)) for side in own)
    context = _script().newCanvas(width, height)
    context.drawImage(ready_to_shrink(picture, width, height), 0, 0, width, height)
    return context.canvas.transferToImageBitmap()


def _script() -> Any:
    return scripts.load("pictures.js")
