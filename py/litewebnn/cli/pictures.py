"""Makes a model's input of a picture."""

from io import BytesIO

import numpy as np

from litewebnn.cli.hosting import extra
from litewebnn.errors import FileError, ShapeError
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
    values = _scaled(values, info, pixels)
    values = values.transpose(2, 0, 1) if axes.endswith("chw") else values
    sizes |= {"n": 1, "h": height, "w": width}
    return values.reshape([sizes[axis] for axis in axes])


def _axes(info: TensorInfo) -> str:
    """What each axis of the input is to a picture."""
    for axes in "nhwc", "nchw", "hwc", "nhw", "chw", "hw":
        sizes = dict(zip(axes, info.shape))
        fits = len(axes) == len(info.shape) and sizes.get("n", 1) == 1 and sizes.get("c", 1) in _MODES
        if fits and (axes != "hw" or min(info.shape) > 1):
            return axes
    raise ShapeError(f"the input {info} doesn't have the shape of a picture")


def _scaled(pixels: Array, info: TensorInfo, ends: Range | None) -> Array:
    """Pixels with their channels last, as the input wants them: by `ends`, else by the model's metadata."""
    if ends:
        return info.quantize(ends[0] + pixels * ((ends[1] - ends[0]) / 255))
    if info.dtype == np.uint8:  # by convention, the pixels themselves
        return pixels
    if info.normalization and (info.quantization or info.dtype.kind == "f"):
        mean, std = (np.resize(values, pixels.shape[-1]) for values in info.normalization)
        return info.quantize((pixels - mean) / std)
    if info.dtype == np.int8:
        return (pixels ^ 0x80).view(np.int8)
    return info.quantize(pixels / 255 if info.quantization or info.dtype.kind == "f" else pixels)
