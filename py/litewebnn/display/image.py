"""Pictures into arrays, and arrays onto the screen."""

import base64
import struct
import zlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from litewebnn.autograd.unwrapping import unwrapped
from litewebnn.browser import pictures
from litewebnn.display.colors import color, colored
from litewebnn.errors import DTypeError, ShapeError, located
from litewebnn.files import AnyPath, read_bytes
from litewebnn.graph import Array, constant
from litewebnn.io import photos
from litewebnn.io.pixels import over_white
from litewebnn.markup import svg, tag

_COLOR_TYPES = {1: 0, 3: 2, 4: 6}
"""PNG's number for each count of channels."""
_SHOWN_SIDES = 128, 512
_MARK = "#3dffcb"
_OUTLINED = "stroke: black; stroke-width: 3px; paint-order: stroke"
_DARKEST_WHITES = 32, 200
"""Integers that all stay below this are taken for classes: for bytes, and for wider ones, as argmax gives."""
_ROW, _MOST_IN_LEGEND = 18, 20


async def read_image(source: AnyPath | bytes, width: int | None = None, height: int | None = None) -> Array:
    """A picture file as uint8 [height, width, 3], upright and over white, by default at its own size.

    The browser decodes it.
    """
    name, data = (
        ("the bytes", bytes(source))
        if isinstance(source, bytes | bytearray | memoryview)
        else (str(source), read_bytes(source))
    )
    with located(name):
        rgba = await pictures.decode_picture(data, width, height)
    if rgba[..., 3].min() < 255:
        rgba[..., :3] = np.rint(over_white(constant(rgba, "float32")).evaluate())
    return rgba[..., :3].copy()


class Image:
    """Shows [height, width] or [height, width, 1, 3 or 4]: integers from 0 to 255, or floats from 0 to 1.

    The pictures of a batch stand side by side. `boxes` are left, top, right and bottom, and `points` are x and y, in
    pixels. Either may be a task's answer, whose boxes are drawn with their labels.

    A map of class numbers is shown in colours, with a legend. `classes` is their names, or says whether this
    is one: by default, one channel of integers is, unless some are large enough to be the greys of a picture.
    """

    def __init__(
        self,
        pixels: ArrayLike,
        boxes: Iterable[Any] = (),
        points: Iterable[Any] = (),
        *,
        classes: Sequence[str] | bool | None = None,
    ):
        shown = photos.upright(pixels) if photos.is_pillows(pixels) else unwrapped(pixels)
        array = _one_picture(np.asarray(shown))
        self._boxes = [
            (_numbers(getattr(each, "box", each), "a box", "left", "top", "right", "bottom"), _caption(each))
            for each in boxes
        ]
        self._points = [_numbers(point, "a point", "x", "y") for each in points for point in _points_of(each)]
        self._legend: dict[int, str] = {}
        if classes is None:
            classes = _are_numbers(array) and bool(array.max() < _DARKEST_WHITES[array.itemsize > 1])
        if classes is False:
            self.pixels = _as_bytes(array)
            return
        if not _are_numbers(array):
            raise DTypeError("a map of classes is one channel of integers from 0 up: take the scores' argmax")
        self.pixels, names = colored(array[..., 0]), {} if classes is True else dict(enumerate(classes))
        numbers, counts = np.unique(array, return_counts=True)
        for number in numbers[np.argsort(-counts, kind="stable")[:_MOST_IN_LEGEND]].tolist():
            self._legend[number] = names.get(number, f"class {number}")

    def png(self) -> bytes:
        """The pixels as a PNG file."""
        return _png(self.pixels)

    def _repr_svg_(self) -> str:
        height, width, _ = self.pixels.shape
        zoom = float(np.clip(max(height, width), *_SHOWN_SIDES)) / max(height, width)
        shown = _shrunk(self.pixels, zoom, mixes=not self._legend) if zoom < 1 else self.pixels
        url = f"data:image/png;base64,{base64.b64encode(_png(shown)).decode()}"
        rendering = f"image-rendering: {'pixelated' if zoom > 1 else 'auto'}"
        marks = [
            tag("image", href=url, width=width, height=height, style=rendering, preserveAspectRatio="none")
        ]
        for (x, y, right, bottom), _ in self._boxes:
            marks.append(tag("rect", x=x, y=y, width=right - x, height=bottom - y, fill="none", stroke=_MARK))
        marks += [tag("circle", cx=x, cy=y, r=2.5 / zoom, fill=_MARK) for x, y in self._points]
        parts, left = [tag("g", *marks, transform=f"scale({zoom})", stroke_width=2 / zoom)], width * zoom
        parts += [
            tag("text", caption, x=max(x, 0) * zoom + 4, y=max(y, 0) * zoom + 14, fill=_MARK, style=_OUTLINED)
            for (x, y, _, _), caption in self._boxes
            if caption
        ]
        for row, (number, name) in enumerate(self._legend.items()):
            parts.append(tag("rect", x=left + 10, y=row * _ROW + 6, width=12, height=12, fill=color(number)))
            parts.append(tag("text", name, x=left + 28, y=row * _ROW + 16))
        room = max((36 + 7 * len(name) for name in self._legend.values()), default=0)
        return svg(left + room, max(height * zoom, len(self._legend) * _ROW + 6), *parts)

    def __repr__(self) -> str:
        return f"<Image of {self.pixels.shape[1]} by {self.pixels.shape[0]}>"


def _numbers(mark: Any, what: str, *names: str) -> list[float]:
    try:
        return [float(value) for value, _ in zip(mark, names, strict=True)]
    except (TypeError, ValueError):
        raise ShapeError(f"{what} is the numbers {', '.join(names)}, not {mark!r:.60}") from None


def _caption(found: Any) -> str:
    return f"{found.label} {found.score:.2f}" if hasattr(found, "label") else ""


def _points_of(found: Any) -> list[Any]:
    """The visible points of a thing that a task has found. Anything else is itself a point."""
    hidden = getattr(found, "hidden", None) or ()
    return [point for i, point in enumerate(getattr(found, "points", [found])) if i not in hidden]


def _one_picture(given: Array) -> Array:
    """The picture as [height, width, channels]."""
    is_plane = given.ndim == 2 or (given.ndim == 3 and len(given) == 1 and given.shape[2] not in _COLOR_TYPES)
    array = given[..., None] if is_plane else given
    if array.ndim not in (3, 4) or array.shape[-1] not in _COLOR_TYPES or not array.size:
        raise ShapeError(f"{list(given.shape)} is not the shape of a picture")
    return np.concatenate(array, axis=1) if array.ndim == 4 else array


def _are_numbers(array: Array) -> bool:
    return array.shape[2] == 1 and array.dtype.kind in "iu" and bool(array.min() >= 0)


def _as_bytes(array: Array) -> Array:
    if array.dtype == np.uint8:
        return array.copy()
    white = 1 if array.dtype.kind in "fb" else 255
    if not -1e-3 <= array.min() <= array.max() <= white + 1e-3:
        raise DTypeError(f"{array.dtype} pixels go from 0 to {white}, not {array.min():g} to {array.max():g}")
    return np.rint(array * (255 / white)).astype(np.uint8)


def _shrunk(pixels: Array, zoom: float, mixes: bool) -> Array:
    """A smaller picture.

    Each pixel is the mean of those that it covers, or else their middle one: a mix of two classes is neither.
    """
    for axis in 0, 1:
        side = pixels.shape[axis]
        count = max(1, round(side * zoom))
        bands = np.split(pixels, np.arange(1, count) * side // count, axis)
        lines = [x.mean(axis, np.float32) if mixes else x.take(x.shape[axis] // 2, axis) for x in bands]
        pixels = np.stack(lines, axis)
    return np.rint(pixels).astype(np.uint8)


def _png(pixels: Array) -> bytes:
    def chunk(kind: bytes, data: bytes) -> bytes:
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    height, width, channels = pixels.shape
    header = struct.pack(">2I5B", width, height, 8, _COLOR_TYPES[channels], 0, 0, 0)
    rows = np.pad(pixels.reshape(height, -1), [(0, 0), (1, 0)])  # each starts with its filter, which is none
    body = chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(rows.tobytes())) + chunk(b"IEND", b"")
    return b"\x89PNG\r\n\x1a\n" + body
