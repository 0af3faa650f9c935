"""Makes a model's input of pixels, in graph operators."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from litewebnn import ops
from litewebnn.browser import pictures
from litewebnn.errors import DTypeError, ShapeError
from litewebnn.graph import Array, Dims, Operand
from litewebnn.io import photos, ranges
from litewebnn.io.description import Description
from litewebnn.io.ranges import Range

_LUMA = [[0.299], [0.587], [0.114]]


def picture_axes(info: Description) -> dict[str, int]:
    """The input's sizes, in order, by what each axis is to a picture: n, h, w or c."""
    if sizes := axes_of(info.shape):
        return sizes
    raise ShapeError(f"the input {info} doesn't have the shape of a picture")


def axes_of(shape: Dims) -> dict[str, int]:
    """The size of each axis of a picture's shape by its letter, or nothing for any other shape."""
    for axes in "nhwc", "nchw", "hwc", "nhw", "chw", "hw":
        sizes = dict(zip(axes, shape))
        fits = len(axes) == len(shape) and sizes.get("n", 1) == 1 and sizes.get("c", 1) in (1, 3, 4)
        if fits and (axes != "hw" or min(shape) > 1):
            return sizes
    return {}


def input_of(picture: Any, info: Description, ends: Range | None) -> Array:
    sizes = picture_axes(info)
    rgba = (
        pictures.read_picture(picture, sizes["w"], sizes["h"])
        if pictures.is_picture(picture)
        else as_rgba(picture)
    )
    return np.ascontiguousarray(from_rgba(Operand.of(rgba), info, ends).evaluate())


def checked_pixels(pixels: ArrayLike) -> Array:
    """uint8 grey, RGB or RGBA pixels, or Pillow's picture, as [height, width, channels]."""
    if photos.is_pillows(pixels):
        return photos.pixels_of(pixels)
    array = np.atleast_3d(pixels)
    if array.dtype != np.uint8:
        raise DTypeError(f"pixels must be uint8, not {array.dtype}")
    if np.ndim(pixels) not in (2, 3) or array.shape[2] not in (1, 3, 4) or not array.size:
        raise ShapeError(
            f"pixels must be [height, width] or [height, width, 1, 3 or 4], not {list(np.shape(pixels))}"
        )
    return array


def as_rgba(pixels: ArrayLike) -> Array:
    array = checked_pixels(pixels)
    rgba = np.full((*array.shape[:2], 4), 255, np.uint8)
    rgba[..., : max(3, array.shape[2])] = array
    return rgba


def over_white(rgba: Operand) -> Operand:
    """Float RGBA as the RGB that it shows on a white page."""
    color, alpha = ops.cut(rgba, rgba.rank - 1, 0, 3), ops.cut(rgba, rgba.rank - 1, 3, 1)
    result: Operand = color + (255 - color) * (255 - alpha) / 255
    return result


def halvings(size: Dims, wanted: Dims) -> Iterator[Dims]:
    """The sizes on the way to one that is at most twice `wanted`.

    A linear filter reads two pixels each way, so in a longer step it would skip some, and fine detail would alias.
    """
    while any(side > 2 * least for side, least in zip(size, wanted)):
        size = tuple(map(_halved, size, wanted))
        yield size


def _halved(side: int, wanted: int) -> int:
    """The next size of a side that shrinks.

    Only an exact half weighs all pixels alike, so an odd side goes to one that halves evenly from there on.
    """
    if side <= 2 * wanted:
        return side
    return wanted << (side // wanted // 2).bit_length() if side % 2 else side // 2


def from_rgba(rgba: Operand, info: Description, ends: Range | None) -> Operand:
    """uint8 [height, width, 4] as the input wants it: resized, with its channels, values and layout."""
    sizes = picture_axes(info)
    image = ops.cast(ops.reshape(rgba, (1, *rgba.shape)), "float32")
    image = image if sizes.get("c") == 4 else over_white(image)
    size = sizes["h"], sizes["w"]
    for step in *halvings((rgba.shape[0], rgba.shape[1]), size), size:
        image = ops.resample2d(image, mode="linear", sizes=step, axes=(1, 2))
    return from_pixels(image @ _LUMA if sizes.get("c", 1) == 1 else image, info, ends)


def from_pixels(image: Operand, info: Description, ends: Range | None) -> Operand:
    """float32 [1, height, width, channels], from 0 to 255, with the input's values and layout."""
    if normalization := ranges.chosen(info, ends):
        channels = image.shape[3]
        mean, std = (np.resize(x if channels > 1 else np.mean(x), channels) for x in normalization)
        stored = _stored((image - mean) / std, info)
    else:
        stored = ops.cast(ops.round_even(image - 128 if info.dtype == np.int8 else image), info.dtype)
    axes, sizes = "".join(picture_axes(info)), dict(zip("nhwc", image.shape))
    stored = ops.transpose(stored, permutation=(0, 3, 1, 2)) if axes.endswith("chw") else stored
    return ops.reshape(stored, [sizes[axis] for axis in axes])


def _stored(real: Operand, info: Description) -> Operand:
    if info.quantization:
        return info.quantization.quantize(real, info.dtype)
    return ops.cast_to(real if info.dtype.kind == "f" else ops.round_even(real), info.dtype)
