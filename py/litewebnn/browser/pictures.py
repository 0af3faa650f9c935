"""The browser's own pictures: decoding them, scaling them, and reading their pixels."""

import math
from collections.abc import Iterator
from contextlib import closing
from functools import cache, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from litewebnn import limits
from litewebnn.browser import IN_BROWSER, exif, failures_as, is_javascript
from litewebnn.errors import ArgumentError, FileError

Size = tuple[int, int]

_PICTURES = {"ImageData", "ImageBitmap", "VideoFrame", "OffscreenCanvas"}
_PICTURES |= {"HTMLCanvasElement", "HTMLVideoElement", "HTMLImageElement"}


def is_picture(value: object) -> bool:
    """Whether `value` is one of the browser's own kinds of picture."""
    return is_javascript(value) and getattr(getattr(value, "constructor", None), "name", "") in _PICTURES


def picture_size(picture: Any) -> tuple[int, int]:
    """The width and the height."""
    if not is_picture(picture):
        raise ArgumentError(f"expected one of the browser's pictures, not {picture!r:.60}")
    prefix = next((p for p in ("display", "video", "natural") if hasattr(picture, f"{p}Width")), None)
    return (
        (getattr(picture, f"{prefix}Width"), getattr(picture, f"{prefix}Height"))
        if prefix
        else (picture.width, picture.height)
    )


async def open_picture(file: bytes) -> Any:
    """A picture file as an upright `ImageBitmap`, for the caller to close."""
    if not IN_BROWSER:
        raise FileError("a browser decodes pictures, and this Python runs outside one")
    import js
    from pyodide.ffi import to_js

    file, orientation = exif.take_orientation(file)
    with failures_as(FileError, "this is not a picture that the browser can read"):
        bitmap = await js.createImageBitmap(js.Blob.new(to_js([file])))
        if orientation not in exif.TURNS:
            return bitmap
        with closing(bitmap):
            return _turned(bitmap, np.array(exif.TURNS[orientation]))


def _turned(bitmap: Any, turn: NDArray[np.int_]) -> Any:
    size = np.array(picture_size(bitmap))
    context = _new_canvas(*(size @ abs(turn)).tolist())
    context.transform(*turn.ravel().tolist(), *(size @ (turn < 0)).tolist())
    context.drawImage(bitmap, 0, 0)
    return context.canvas.transferToImageBitmap()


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
    """Its RGBA pixels. If it is of another size, the browser scales it."""
    if min(width, height) < 1:
        raise ArgumentError(f"a picture can't be {width} by {height}")
    limits.check_shape([height, width, 4])
    rgba = np.empty((height, width, 4), np.uint8)
    with failures_as(ArgumentError, "the picture can't be read"):
        if picture.constructor.name == "ImageData" and (own := picture_size(picture)) != (width, height):
            unscaled = _canvas(*own)  # only a canvas can be drawn to scale
            unscaled.putImageData(picture, 0, 0)
            picture = unscaled.canvas
        if picture.constructor.name != "ImageData":
            context = _canvas(width, height)
            context.drawImage(ready_to_shrink(picture, width, height), 0, 0, width, height)
            picture = context.getImageData(0, 0, width, height)
    picture.data.assign_to(rgba.reshape(-1))
    return rgba


def halvings(size: Size, wanted: Size) -> Iterator[Size]:
    """The sizes on the way to one that is at most twice `wanted`.

    A linear filter reads two pixels each way, so in a longer step it would skip some, and fine detail would alias.
    """
    while any(side > 2 * least for side, least in zip(size, wanted)):
        size = _halved(size[0], wanted[0]), _halved(size[1], wanted[1])
        yield size


def _halved(side: int, wanted: int) -> int:
    """Only an exact half weighs all pixels alike. So an odd side goes to one that halves evenly from there on."""
    if side <= 2 * wanted:
        return side
    return wanted << (side // wanted // 2).bit_length() if side % 2 else side // 2


def ready_to_shrink(picture: Any, width: int, height: int) -> Any:
    """The picture, or a smaller one of it, that this browser can draw at that size without aliasing."""
    if _shrinks_smoothly():
        return picture
    for size in halvings(picture_size(picture), (max(width, 1), max(height, 1))):
        context = _new_canvas(*size)
        context.drawImage(picture, 0, 0, *size)
        picture = context.canvas
    return picture


def shrunk(picture: Any, longest_side: int) -> Any:
    """A new `ImageBitmap` of the picture, with no side longer than that."""
    own = picture_size(picture)
    width, height = (math.ceil(side * min(longest_side, max(own)) / max(own)) for side in own)
    context = _new_canvas(width, height)
    context.drawImage(ready_to_shrink(picture, width, height), 0, 0, width, height)
    return context.canvas.transferToImageBitmap()


@cache
def _shrinks_smoothly() -> bool:
    """Firefox and WebKit don't, whatever `imageSmoothingQuality` says. They see only this square's clear middle."""
    large, small = _new_canvas(64, 64), _new_canvas(1, 1)
    large.fillRect(0, 0, 64, 64)
    large.clearRect(24, 24, 16, 16)
    small.drawImage(large.canvas, 0, 0, 1, 1)
    return bool(small.getImageData(0, 0, 1, 1).data[3] > 200)


def _new_canvas(width: int, height: int) -> Any:
    import js

    context = js.OffscreenCanvas.new(width, height).getContext("2d", willReadFrequently=True)
    context.imageSmoothingQuality = "medium"
    return context


@lru_cache(maxsize=4)
def _canvas(width: int, height: int) -> Any:
    context = _new_canvas(width, height)
    context.globalCompositeOperation = "copy"  # nothing of the last picture shows through
    return context
