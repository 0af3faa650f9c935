"""The inputs and outputs of a model, and the checks on what a caller feeds it."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from litewebnn.errors import ArgumentError, DTypeError, ShapeError, located
from litewebnn.graph import Array, Dims, DType
from litewebnn.graph.dtypes import to_array


class TensorInfo(NamedTuple):
    """An input or an output. `shape_signature` is `shape`, with -1 for each dimension that may vary."""

    name: str
    shape: Dims
    dtype: DType
    shape_signature: Dims
    quantization: None = None

    def __str__(self) -> str:
        return f"{self.name!r}: {self.dtype}{list(self.shape_signature)}"


def collect(inputs: Sequence[TensorInfo], args: Sequence[Any]) -> list[Array]:
    """Checked copies of the arrays for `inputs`, from arrays in their order or one mapping by name."""
    names = [info.name for info in inputs]
    if len(args) == 1 and isinstance(args[0], Mapping):
        given = args[0]
        if unknown := [name for name in given if name not in names]:
            raise ArgumentError(f"the model has no input {unknown[0]!r}; its inputs are {names}")
        if missing := [name for name in names if name not in given]:
            raise ArgumentError(f"the input {missing[0]!r} is missing; the model's inputs are {names}")
        args = [given[name] for name in names]
    if len(args) != len(inputs):
        raise ArgumentError(f"the model's inputs are {names}, but {len(args)} arrays were given")
    return [_checked(info, value) for info, value in zip(inputs, args)]


def _checked(info: TensorInfo, value: Any) -> Array:
    if not hasattr(value, "dtype"):
        with located(f"input {info.name!r}"):
            value = to_array(value, info.dtype)
    array = np.asarray(value)
    if array.dtype.newbyteorder("=") != info.dtype:
        raise DTypeError(
            f"input {info.name!r} must be {info.dtype}, not {array.dtype}: convert it with astype"
        )
    wanted = info.shape_signature
    if len(wanted) != array.ndim or any(
        size not in (-1, actual) for size, actual in zip(wanted, array.shape)
    ):
        hint = ": add a batch axis, as in array[None]" if (1, *array.shape) == info.shape else ""
        raise ShapeError(
            f"input {info.name!r} must have the shape {list(wanted)}, not {list(array.shape)}{hint}"
        )
    return np.array(array, info.dtype, order="C")
