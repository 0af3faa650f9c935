"""Makes a model's input of a picture file."""

import numpy as np

from litewebnn.errors import DTypeError, FileError
from litewebnn.graph import Array, constant
from litewebnn.hosting import extra
from litewebnn.io import photos
from litewebnn.io.options import as_flags
from litewebnn.io.pixels import from_pixels, picture_axes
from litewebnn.io.ranges import Range
from litewebnn.io.tensors import TensorInfo

_MODES = {1: "L", 3: "RGB", 4: "RGBA"}


def read_picture(data: bytes, info: TensorInfo, ends: Range | None) -> Array:
    """The picture, upright, in the input's size, channels, layout and data type."""
    sizes = picture_axes(info)
    try:
        picture = photos.opened(data, _MODES[sizes.get("c", 1)])
    except (DTypeError, FileError) as error:
        raise type(error)(f"{error}. Any other values go in a .npy or .npz file") from None
    # A side that may vary and is stored as 1 has no size to offer, so the picture keeps its own.
    stated = dict(zip(sizes, info.shape_signature))
    size = [
        own if (stated[axis], sizes[axis]) == (-1, 1) else sizes[axis]
        for axis, own in zip("wh", picture.size)
    ]
    pixels = np.atleast_3d(
        np.asarray(picture.resize(size, extra("PIL.Image").Resampling.BILINEAR), np.float32)
    )
    with as_flags():
        return from_pixels(constant(pixels[None]), info, ends).evaluate()
