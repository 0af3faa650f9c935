"""The browser's own pictures: decoding them, and reading their pixels."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from litewebnn import limits
from litewebnn.browser import IN_BROWSER, failures_as, is_javascript
from litewebnn.errors import ArgumentError, FileError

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


async def decode_picture(data: bytes, width: int | None, height: int | None) -> NDArray[np.uint8]:
    """The RGBA pixels of a picture file, upright."""
    if not IN_BROWSER:
        raise FileError("a browser decodes pictures, and this Python runs outside one")
    import js
    from pyodide.ffi import to_js

    with failures_as(FileError, "this is not a picture that the browser can read"):
        bitmap = await js.createImageBitmap(js.Blob.new(to_js([data])))
    try:
        return read_picture(bitmap, int(width or bitmap.width), int(height or bitmap.height))
    finally:
        bitmap.close()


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
            context.drawImage(picture, 0, 0, width, height)
            picture = context.getImageData(0, 0, width, height)
    picture.data.assign_to(rgba.reshape(-1))
    return rgba


@lru_cache(maxsize=4)
def _canvas(width: int, height: int) -> Any:
    import js

    context = js.OffscreenCanvas.new(width, height).getContext("2d", willReadFrequently=True)
    context.globalCompositeOperation = "copy"  # nothing of the last picture shows through
    context.imageSmoothingQuality = "medium"
    return context
