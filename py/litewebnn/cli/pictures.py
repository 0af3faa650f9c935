"""Makes a model's input of a picture file."""

from io import BytesIO

import numpy as np

from litewebnn.errors import DTypeError, FileError
from litewebnn.graph import Array, constant
from litewebnn.hosting import extra
from litewebnn.io.pixels import from_pixels, picture_axes
from litewebnn.io.ranges import Range, needs_range, question
from litewebnn.io.tensors import TensorInfo

_MODES = {1: "L", 3: "RGB", 4: "RGBA"}


def read_picture(data: bytes, info: TensorInfo, ends: Range | None) -> Array:
    """The picture, upright, in the input's size, channels, layout and data type."""
    sizes = picture_axes(info)
    pillow = extra("PIL.Image")
    try:
        picture = extra("PIL.ImageOps").exif_transpose(pillow.open(BytesIO(data)))
        if picture.mode in ("I", "F"):
            raise DTypeError(
                "its pixels are numbers with no set white: save it with 8 bits, or as a .npy file"
            )
        if picture.mode.startswith("I;16"):  # 16-bit grey, which `convert` would clip
            picture = pillow.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
        if sizes.get("c") != 4:
            picture = pillow.alpha_composite(
                pillow.new("RGBA", picture.size, "white"), picture.convert("RGBA")
            )
        picture = picture.convert(_MODES[sizes.get("c", 1)])
    except (OSError, pillow.DecompressionBombError):
        raise FileError("this is not a whole picture, nor a .npy or .npz file") from None
    if ends is None and needs_range(info):
        raise question(info, "--range 0 1", "--range -1 1", "--range 0 255", "--imagenet")
    # A side that may vary and is stored as 1 has no size to offer, so the picture keeps its own.
    stated = dict(zip(sizes, info.shape_signature))
    size = [
        own if (stated[axis], sizes[axis]) == (-1, 1) else sizes[axis]
        for axis, own in zip("wh", picture.size)
    ]
    pixels = np.atleast_3d(np.asarray(picture.resize(size, pillow.Resampling.BILINEAR), np.float32))
    return from_pixels(constant(pixels[None]), info, ends).evaluate()
