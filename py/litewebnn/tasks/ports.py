"""What the shapes and types of a model's inputs and outputs show."""

import numpy as np

from litewebnn.io.pixels import axes_of
from litewebnn.io.tensors import TensorInfo
from litewebnn.model import Model


def picture_size(model: Model) -> tuple[int, int] | None:
    """The width and the height, if all that the model takes is a picture."""
    sizes = axes_of(model.inputs[0].shape) if len(model.inputs) == 1 else {}
    is_picture = len(sizes) > 2 and min(sizes["w"], sizes["h"]) > 1 and model.inputs[0].dtype.kind in "fiu"
    return (sizes["w"], sizes["h"]) if is_picture else None


def is_real(info: TensorInfo) -> bool:
    return info.dtype.kind == "f" or info.quantization is not None


def size_of(info: TensorInfo) -> int:
    return int(np.prod(info.shape))
