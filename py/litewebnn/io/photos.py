"""Takes Pillow's pictures, and decodes picture files where there is no browser to do it."""

from io import BytesIO
from typing import Any

import numpy as np

from litewebnn.errors import DTypeError, FileError
from litewebnn.graph import Array


def decode(data: bytes) -> Array:
    """uint8 [height, width, 3], upright and over white."""
    return np.asarray(opened(data, "RGB"))


def opened(data: bytes, mode: str) -> Any:
    """Pillow's picture, upright, and as `in_mode` gives it."""
    try:
        from PIL import Image
    except ModuleNotFoundError:
        raise FileError("reading a picture needs PIL: install litewebnn with its extra, [browser]") from None
    try:
        picture = upright(Image.open(BytesIO(data)))
        picture.load()
    except Exception:  # Pillow's parsers let errors of any type through
        raise FileError("this is not a whole picture") from None
    return in_mode(picture, mode)


def is_pillows(value: object) -> bool:
    return hasattr(value, "getbands")


def pixels_of(picture: Any) -> Array:
    """The upright RGB or RGBA pixels of Pillow's picture, whose own numbers may be places in a palette, or inks."""
    return np.asarray(in_mode(upright(picture), "RGBA" if picture.has_transparency_data else "RGB"))


def upright(picture: Any) -> Any:
    """Pillow's picture as its EXIF orientation says to show it. One with no orientation isn't copied."""
    from PIL import ExifTags, ImageOps

    is_turned = picture.getexif().get(ExifTags.Base.Orientation, 1) != 1
    return ImageOps.exif_transpose(picture) if is_turned else picture


def in_mode(picture: Any, mode: str) -> Any:
    """Pillow's picture in one of its modes. It is laid over white, unless that is "RGBA"."""
    from PIL import Image

    if picture.mode in ("I", "F"):
        raise DTypeError("its pixels are numbers with no set white: save it with 8 bits")
    if picture.mode.startswith("I;16"):  # 16-bit grey, which `convert` would clip
        picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
    if mode != "RGBA" and picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    return picture.convert(mode)
