"""Makes a model's input of a picture."""

from io import BytesIO

import numpy as np

from litewebnn.cli.hosting import extra
from litewebnn.errors import DTypeError, FileError, ShapeError
from litewebnn.graph import Array
from litewebnn.runtime.tensors import TensorInfo

Range = tuple[float, float]
"""The values that black and white become."""

_MODES = {1: "L", 3: "RGB", 4: "RGBA"}


def read_picture(data: bytes, info: TensorInfo, pixels: Range | None) -> Array:
    """The picture, upright, in the input's size, channels, layout and data type."""
    axes = _axes(info)
    sizes = dict(zip(axes, info.shape))
    pillow = extra("PIL.Image")
    try:
        picture = extra("PIL.ImageOps").exif_transpose(pillow.open(BytesIO(data)))
        if picture.mode.startswith("I"):  # 16-bit grey, which `convert` would clip
            picture = pillow.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
        picture = picture.convert(_MODES[sizes.get("c", 1)])
    except (OSError, pillow.DecompressionBombError):
        raise FileError("this is not a whole picture, nor a .npy or .npz file") from None
    # A side that may vary and is stored as 1 has no size to offer, so the picture keeps its own.
    open_sides = {
        axis for axis, size, stated in zip(axes, info.shape, info.shape_signature) if stated < 0 and size == 1
    }
    width, height = (own if axis in open_sides else sizes[axis] for axis, own in zip("wh", picture.size))
    values = np.atleast_3d(np.asarray(picture.resize((width, height), pillow.Resampling.BILINEAR)))
    values = values.transpose(2, 0, 1) if axes.endswith("chw") else values
    sizes |= {"n": 1, "h": height, "w": width}
    return _scaled(values, info, pixels).reshape([sizes[axis] for axis in axes])


def _axes(info: TensorInfo) -> str:
    """What each axis of the input is to a picture."""
    for axes in "nhwc", "nchw", "hwc", "nhw", "chw", "hw":
        sizes = dict(zip(axes, info.shape))
        fits = len(axes) == len(info.shape) and sizes.get("n", 1) == 1 and sizes.get("c", 1) in _MODES
        if fits and (axes != "hw" or min(info.shape) > 1):
            return axes
    raise ShapeError(f"the input {info} doesn't have the shape of a picture")


def _scaled(values: Array, info: TensorInfo, pixels: Range | None) -> Array:
    if info.dtype.kind == "f":
        black, white = pixels or (0, 1)
        return (black + values * ((white - black) / 255)).astype(info.dtype)
    if not np.can_cast(np.uint8, info.dtype):
        raise DTypeError(f"the input {info} can't hold a picture")
    return values.astype(info.dtype)
