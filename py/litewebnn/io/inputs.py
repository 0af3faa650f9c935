"""Checks and copies what a caller feeds a model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from litewebnn.browser import pictures
from litewebnn.errors import ArgumentError, DTypeError, ShapeError, located
from litewebnn.graph import Array, Dims
from litewebnn.graph.dtypes import to_array
from litewebnn.io import photos
from litewebnn.io.buffer import Buffer
from litewebnn.io.resident import Resident, Value
from litewebnn.io.tensors import TensorInfo, fits

_LEAST_TAKEN = 256 << 10
"""The fewest bytes that go straight to a device. To copy fewer once more is quicker than a call of the engine."""


def collect(inputs: Sequence[TensorInfo], args: Sequence[Any]) -> list[Array]:
    """Checked copies of the arrays for `inputs`, from arrays in their order or one mapping by name."""
    return [*map(_checked, inputs, _in_order(inputs, args))]


@dataclass
class Intake:
    """Ways to put an input on a device at once, with no copy in Python."""

    picture: Callable[[Any, Dims], Resident | None]
    array: Callable[[Array], Resident] | None = None


def collect_values(inputs: Sequence[TensorInfo], args: Sequence[Any], intake: Intake) -> list[Value]:
    """`collect`, for a run that also takes buffers. What is on a device never changes, and needs no copy."""

    def value(info: TensorInfo, x: Any) -> Value:
        if intake.array and _is_ready(info, x) and x.nbytes >= _LEAST_TAKEN:
            return intake.array(x)
        if isinstance(x, Buffer):
            return _inside(info, x)
        if type(x) is not np.ndarray and _is_rgba(info) and pictures.is_picture(x):
            with located(f"input {info.name!r}"):
                if taken := intake.picture(x, info.shape):
                    return taken
        return _checked(info, x)

    return [*map(value, inputs, _in_order(inputs, args))]


def _is_rgba(info: TensorInfo) -> bool:
    return info.dtype == np.uint8 and info.shape[2:] == (4,)


def _inside(info: TensorInfo, buffer: Buffer) -> Value:
    if buffer.dtype != info.dtype:
        raise DTypeError(f"input {info.name!r} must be {info.dtype}, not a buffer of {buffer.dtype}")
    if not fits(info, buffer.shape):
        raise ShapeError(
            f"input {info.name!r} must have the shape {list(info.shape_signature)}, not {buffer}"
        )
    return buffer.value if isinstance(buffer.value, Resident) else buffer.value.copy()


def _in_order(inputs: Sequence[TensorInfo], args: Sequence[Any]) -> Sequence[Any]:
    if len(args) == len(inputs) and args and type(args[0]) is np.ndarray:
        return args
    names = [info.name for info in inputs]
    if len(args) == 1 and isinstance(args[0], Mapping):
        given = args[0]
        if given.keys() == {*names}:
            return [given[name] for name in names]
        if unknown := [name for name in given if name not in names]:
            raise ArgumentError(f"the model has no input {unknown[0]!r}; its inputs are {names}")
        missing = next(name for name in names if name not in given)
        raise ArgumentError(f"the input {missing!r} is missing; the model's inputs are {names}")
    if len(args) != len(inputs):
        raise ArgumentError(f"the model's inputs are {names}, but {len(args)} arrays were given")
    return args


def _is_ready(info: TensorInfo, value: Any) -> bool:
    is_array = type(value) is np.ndarray and not info.dtype.hasobject
    return is_array and value.shape == info.shape and value.dtype == info.dtype


def _checked(info: TensorInfo, value: Any) -> Array:
    if _is_ready(info, value):
        return np.array(value, order="C")
    with located(f"input {info.name!r}"):
        if pictures.is_picture(value):
            if not _is_rgba(info):
                raise DTypeError("it isn't RGBA pixels; compile model.with_pixel_input() to run on a picture")
            return pictures.read_picture(value, info.shape[1], info.shape[0])
        if photos.is_pillows(value):
            value = np.asarray(photos.upright(value))
        if info.dtype == object:
            value = as_strings(value)
        elif not hasattr(value, "dtype"):
            has_floats = info.quantization and any(
                isinstance(x, float | np.floating) for x in np.array(value, object).flat
            )
            value = to_array(value, "float64" if has_floats else info.dtype)
    array = np.asarray(value)
    if array.dtype == np.uint8 and array.ndim == 3 and len(info.shape) == 4 and array.shape != info.shape[1:]:
        raise ShapeError(
            f"input {info} isn't pixels {list(array.shape)}: make it with the input's from_picture method"
        )
    if array.dtype.newbyteorder("=") != info.dtype:
        way = "the input's quantize method" if info.quantization and array.dtype.kind == "f" else "astype"
        raise DTypeError(
            f"input {info.name!r} must be {info.dtype}, not {array.dtype}: convert it with {way}"
        )
    if not fits(info, array.shape):
        hint = ": add a batch axis, as in array[None]" if (1, *array.shape) == info.shape else ""
        raise ShapeError(
            f"input {info.name!r} must have the shape {list(info.shape_signature)}, not {list(array.shape)}{hint}"
        )
    return np.array(array, info.dtype, order="C")


def as_strings(texts: Any) -> Array:
    """Strings as a graph holds them: `bytes` in an object array."""
    return np.asarray(np.vectorize(_as_bytes, [object])(np.array(texts, object)), object)


def _as_bytes(text: object) -> bytes:
    if not isinstance(text, str | bytes):
        raise DTypeError(f"expected strings, not {text!r:.60}")
    return text.encode() if isinstance(text, str) else text
