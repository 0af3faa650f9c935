"""For a script that `PythonWorker` runs: pictures from the page and back to it, and events.

In both directions a vector is a typed array, and any other array is `{ data, shape }`.
"""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from litewebnn import browser
from litewebnn.autograd.unwrapping import unwrapped
from litewebnn.browser import downloads, pictures
from litewebnn.errors import ArgumentError, BackendError, DTypeError, ShapeError
from litewebnn.graph import Array
from litewebnn.graph.dtypes import to_array
from litewebnn.io.pixels import as_rgba

__all__ = ["download", "frame", "picture", "pixels", "send", "size"]

_PLAIN = int, float, str, bytes, bytearray, memoryview, list, tuple, Mapping, type(None)

post: Callable[[str, Any], None] | None = None
"""The worker's way to the page."""


async def download(url: str) -> bytes:
    """The bytes at a URL, which may be relative to the script."""
    return await downloads.download(url)


async def picture(file: bytes) -> Any:
    """The bytes of a picture file as an `ImageBitmap`, upright in every browser. Close it, or give it to the page."""
    return await pictures.open_picture(file)


def size(picture: Any) -> tuple[int, int]:
    """The width and the height of a video frame, a bitmap or `ImageData`."""
    if not pictures.is_picture(picture):
        raise ArgumentError(f"expected one of the browser's pictures, not {picture!r:.60}")
    return pictures.picture_size(picture)


def pixels(picture: Any, width: int | None = None, height: int | None = None) -> Array:
    """Such a picture as uint8 RGBA [height, width, 4], by default at its own size."""
    own = size(picture)
    return pictures.read_picture(picture, width or own[0], height or own[1])


def frame(pixels: ArrayLike, timestamp: int = 0) -> Any:
    """uint8 grey, RGB or RGBA pixels as a `VideoFrame`, to return or to send. The page closes it."""
    return pictures.video_frame(as_rgba(pixels), timestamp)


def send(name: str, value: Any = None) -> None:
    """Fire the event `name` on the page's `PythonWorker`, with `value` as its `detail`."""
    if not post:
        raise BackendError("there is no page to send to: this Python wasn't started by PythonWorker")
    post(name, outgoing(value))


def answer(function: Callable[..., Any], args: list[Any]) -> Any:
    """The worker's way to call a function of the script. It gives the result, or a task if that has to wait."""
    task = browser.started(_answer(function, args))
    return task.result() if task.done() else task


async def _answer(function: Callable[..., Any], args: list[Any]) -> Any:
    result = function(*incoming(args))
    return outgoing(await result if inspect.isawaitable(result) else result)


def incoming(value: Any) -> Any:
    """A value that the page sent, with arrays for its typed arrays."""
    if isinstance(value, memoryview):
        return np.asarray(value)
    if (
        isinstance(value, dict)
        and value.keys() == {"data", "shape"}
        and isinstance(value["data"], memoryview)
    ):
        if len(value["data"]) != np.prod(value["shape"]):
            raise ShapeError(f"{len(value['data'])} values don't fill the shape {value['shape']}")
        return np.reshape(value["data"], value["shape"])
    return _mapped(incoming, value)


def outgoing(value: Any) -> Any:
    """`value` in the types that Pyodide converts."""
    if hasattr(type(value), "__array__"):
        array = np.asarray(unwrapped(value))
        if not array.ndim or array.dtype.kind not in "biuf":
            return array.tolist()
        data = to_array(array, {"?": "uint8", "e": "float32"}.get(array.dtype.char, array.dtype)).ravel()
        return data if array.ndim == 1 else {"data": data, "shape": array.shape}
    if convert := getattr(type(value), "_asdict", None) or getattr(type(value), "to_dict", None):
        return outgoing(convert(value))
    if not isinstance(value, _PLAIN) and not browser.is_javascript(value):
        raise DTypeError(
            f"a {type(value).__name__} can't go to the page: give numbers, strings, arrays, lists or dicts"
        )
    return _mapped(outgoing, value)


def _mapped(convert: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: convert(item) for key, item in value.items()}
    return [*map(convert, value)] if isinstance(value, list | tuple) else value
