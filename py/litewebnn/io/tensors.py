"""The inputs and outputs of a model, and the checks on what a caller feeds it."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from litewebnn.browser import pictures
from litewebnn.errors import ArgumentError, DTypeError, ShapeError, located
from litewebnn.graph import Array, Dims, DType, constant
from litewebnn.graph.dtypes import to_array
from litewebnn.io import pixels
from litewebnn.io.normalization import Normalization as Normalization
from litewebnn.io.quantization import Quantization
from litewebnn.io.ranges import Range


class TensorInfo(NamedTuple):
    """An input or an output. `shape_signature` is `shape`, with -1 for each dimension that may vary."""

    name: str
    shape: Dims
    dtype: DType
    shape_signature: Dims
    quantization: Quantization | None = None
    normalization: Normalization | None = None
    labels: tuple[str, ...] | None = None

    def quantize(self, real: ArrayLike) -> Array:
        """Real values as this tensor stores them: rounded and clamped to its integers, if it is quantized."""
        if not self.quantization:
            return to_array(real, self.dtype)
        return self.quantization.quantize(constant(to_array(real, "float32")), self.dtype).evaluate()

    def dequantize(self, stored: ArrayLike) -> Array:
        """The real values that this tensor's own stand for."""
        array = to_array(stored, self.dtype)
        return self.quantization.dequantize(constant(array)).evaluate() if self.quantization else array

    def from_picture(self, picture: Any, range: Range | None = None) -> Array:
        """This input, from uint8 pixels or one of the browser's pictures: resized, normalized and laid out.

        `range` is the real values of black and white, "imagenet", or a `Normalization`. It is needed
        where the input has no `normalization` and doesn't take 8-bit integers.
        """
        return pixels.input_of(picture, self, range)

    def top(
        self, scores: Array, labels: Sequence[str] | None = None, count: int = 5
    ) -> list[tuple[str, float]]:
        """The best labels with their real scores, or nothing unless this output is one score for each class.

        With no labels here or in the model, each class is called by its number.
        """
        if scores.shape[-1:] != (scores.size,) or scores.size < 2 or scores.dtype.kind not in "biuf":
            return []
        labels = labels or self.labels
        if labels and len(labels) == scores.size + 1 and labels[0] == "background":
            labels = labels[1:]  # some of ImageNet's classifiers have that class, and some don't
        if labels and len(labels) != scores.size:
            return []
        real = self.dequantize(scores).ravel().astype(float)
        return [
            (labels[i] if labels else str(i), float(real[i]))
            for i in np.argsort(-real, kind="stable")[:count]
            if np.isfinite(real[i])
        ]

    @property
    def notes(self) -> str:
        """Its quantization, normalization and labels, in words."""
        notes = []
        if self.quantization and np.ndim(self.quantization.scale) == 0:
            notes.append(f"scale {self.quantization.scale:.6g}, zero point {self.quantization.zero_point}")
        if self.normalization:
            notes += [
                f"{name} {' '.join(f'{x:g}' for x in values)}"
                for name, values in self.normalization._asdict().items()
            ]
        if self.labels:
            notes.append(f"{len(self.labels)} label{'s' * (len(self.labels) > 1)}")
        return ", ".join(notes)

    def __str__(self) -> str:
        return ", ".join(
            filter(None, [f"{self.name!r}: {self.dtype}{list(self.shape_signature)}", self.notes])
        )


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
    if (
        isinstance(value, np.ndarray)
        and (value.shape, value.dtype) == (info.shape, info.dtype)
        and info.dtype != object
    ):
        return np.array(value, order="C")
    with located(f"input {info.name!r}"):
        if pictures.is_picture(value):
            if info.dtype != np.uint8 or info.shape[2:] != (4,):
                raise DTypeError("it isn't RGBA pixels; compile model.with_pixel_input() to run on a picture")
            return pictures.read_picture(value, info.shape[1], info.shape[0])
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
    wanted = info.shape_signature
    if len(wanted) != array.ndim or any(
        size not in (-1, actual) for size, actual in zip(wanted, array.shape)
    ):
        hint = ": add a batch axis, as in array[None]" if (1, *array.shape) == info.shape else ""
        raise ShapeError(
            f"input {info.name!r} must have the shape {list(wanted)}, not {list(array.shape)}{hint}"
        )
    return np.array(array, info.dtype, order="C")


def as_strings(texts: Any) -> Array:
    """Strings as a graph holds them: `bytes` in an object array."""
    return np.asarray(np.vectorize(_as_bytes, [object])(np.array(texts, object)), object)


def _as_bytes(text: object) -> bytes:
    if not isinstance(text, str | bytes):
        raise DTypeError(f"expected strings, not {text!r:.60}")
    return text.encode() if isinstance(text, str) else text
