"""What the commands and the playground do with a model's arrays: read them, make them up, and sum them up."""

import sys
from collections.abc import Sequence
from io import BytesIO

import numpy as np

from litewebnn.errors import (
    FileError,
    LimitError,
    LiteRtError,
    RangeError,
    ShapeError,
    UnsupportedError,
    on_error,
)
from litewebnn.graph import Array
from litewebnn.io.archives import Unpacker
from litewebnn.io.tensors import TensorInfo

_SHOWN_WHOLE = 32


def read_arrays(data: bytes) -> Array | dict[str, Array]:
    """The array of a .npy file, or those of a .npz file by name."""
    try:
        if not data.startswith(b"PK"):
            return np.lib.format.read_array(BytesIO(data))
        if not (files := Unpacker(len(data)).unzip(data)):
            raise ValueError("the archive is empty or cut short")
        return {
            name.removesuffix(".npy"): np.lib.format.read_array(BytesIO(file)) for name, file in files.items()
        }
    except LimitError:
        raise
    except Exception as error:  # NumPy lets those of Python's tokenizer through
        raise FileError("this is not a whole NumPy file of plain arrays") from error


def sample_inputs(inputs: Sequence[TensorInfo]) -> list[Array]:
    """Stand-ins for real inputs: seeded floats from 0 to 1, and zeros elsewhere, which are valid indices.

    A mask is ones, so that it hides nothing.
    """
    random = np.random.default_rng(0)
    return [
        info.quantize(random.random(info.shape))
        if info.dtype.kind == "f" or info.quantization
        else np.full(info.shape, b"" if info.dtype == object else "mask" in info.name, info.dtype)
        for info in inputs
    ]


def standing_in(inputs: Sequence[TensorInfo], advice: str) -> on_error:
    """Around runs in which these inputs are samples. No integer suits every model: 0 is no divisor, and 1 no index."""

    def advise(error: BaseException) -> None:
        is_of_values = isinstance(error, RangeError | ShapeError | LiteRtError)
        if not inputs or not is_of_values or isinstance(error, UnsupportedError):
            return
        suspects = [info for info in inputs if info.dtype.kind != "f" and not info.quantization] or inputs
        names = ", ".join(repr(info.name) for info in suspects)
        raise type(error)(f"{error}. The values of {names} were made up: {advice}") from None

    return on_error(advise)


def summary(array: Array) -> str:
    if array.size <= _SHOWN_WHOLE or array.dtype.kind not in "biuf":
        return np.array2string(array.ravel(), max_line_width=sys.maxsize, precision=5, threshold=_SHOWN_WHOLE)
    peak = [int(index) for index in np.unravel_index(array.argmax(), array.shape)]
    return f"min {array.min():.5g}, mean {array.mean():.5g}, max {array.max():.5g} at {peak}"
