"""Pictures into arrays, and arrays onto the screen."""

import base64
import struct
import zlib
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from litewebnn.browser import pictures
from litewebnn.display.markup import svg, tag
from litewebnn.errors import DTypeError, ShapeError, located
from litewebnn.files import AnyPath, read_bytes
from litewebnn.graph import Array, constant
from litewebnn.io.pixels import over_white

_COLOR_TYPES = {1: 0, 3: 2, 4: 6}
"""PNG's number for each count of channels."""
_SHOWN_SIDES = 128, 512
_MARK = "#3dffcb"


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

    `boxes` are left, top, right and bottom, and `points` are x and y, in pixels.
    """

    def __init__(
        self, pixels: ArrayLike, boxes: Iterable[Sequence[float]] = (), points: Iterable[Sequence[float]] = ()
    ):
        array = np.asarray(pixels)
        array = np.atleast_3d(array[0] if array.ndim == 4 and len(array) == 1 else array)
        if np.ndim(pixels) < 2 or array.ndim != 3 or array.shape[2] not in _COLOR_TYPES or not array.size:
            raise ShapeError(f"{list(np.shape(pixels))} is not the shape of a picture")
        white = 1 if array.dtype.kind in "fb" else 255
        if not -1e-3 <= array.min() <= array.max() <= white + 1e-3:
            raise DTypeError(
                f"{array.dtype} pixels go from 0 to {white}, not {array.min():g} to {array.max():g}"
            )
        self.pixels = np.rint(array * (255 / white)).astype(np.uint8)
        self._boxes, self._points = ([[*map(float, mark)] for mark in marks] for marks in (boxes, points))

    def png(self) -> bytes:
        """The pixels as a PNG file."""

        def chunk(kind: bytes, data: bytes) -> bytes:
            return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

        height, width, channels = self.pixels.shape
        header = struct.pack(">2I5B", width, height, 8, _COLOR_TYPES[channels], 0, 0, 0)
        rows = np.pad(
            self.pixels.reshape(height, -1), [(0, 0), (1, 0)]
        )  # each starts with its filter, which is none
        return (
            b"\x89PNG\r\n\x1a\n"
            + chunk(b"IHDR", header)
            + chunk(b"IDAT", zlib.compress(rows.tobytes()))
            + chunk(b"IEND", b"")
        )

    def _repr_svg_(self) -> str:
        height, width, _ = self.pixels.shape
        zoom = float(np.clip(max(height, width), *_SHOWN_SIDES)) / max(height, width)
        url = f"data:image/png;base64,{base64.b64encode(self.png()).decode()}"
        rendering = f"image-rendering: {'pixelated' if zoom > 1 else 'auto'}"
        marks = [tag("image", href=url, width=width, height=height, style=rendering)]
        for x, y, right, bottom in self._boxes:
            marks.append(tag("rect", x=x, y=y, width=right - x, height=bottom - y, fill="none", stroke=_MARK))
        marks += [tag("circle", cx=x, cy=y, r=2.5 / zoom, fill=_MARK) for x, y in self._points]
        return svg(
            width * zoom, height * zoom, tag("g", *marks, transform=f"scale({zoom})", stroke_width=2 / zoom)
        )

    def __repr__(self) -> str:
        return f"<Image of {self.pixels.shape[1]} by {self.pixels.shape[0]}>"
