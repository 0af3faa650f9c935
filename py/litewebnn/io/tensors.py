"""`TensorInfo`: one input or output of a model, with the conversions to and from its stored values."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from litewebnn.graph import Array, Dims, DType, TensorType, constant
from litewebnn.graph.dtypes import to_array
from litewebnn.io import pixels
from litewebnn.io.description import Description
from litewebnn.io.numbering import fitted
from litewebnn.io.quantization import storage_type
from litewebnn.io.ranges import Range


class TensorInfo(Description):
    """An input or an output. `shape_signature` is `shape`, with -1 for each dimension that may vary."""

    __slots__ = ()

    def quantize(self, real: ArrayLike) -> Array:
        """Real values as this tensor stores them: rounded and clamped to its integers, if it is quantized."""
        if not self.quantization:
            return to_array(real, self.dtype)
        return self.quantization.quantize(constant(to_array(real, "float32")), self.dtype).evaluate()

    def dequantize(self, stored: ArrayLike) -> Array:
        """The real values that this tensor's own stand for."""
        array = to_array(stored, self.dtype)
        return self.quantization.dequantize(constant(array)).evaluate() if self.quantization else array

    @property
    def storage_type(self) -> DType:
        """The data type that this tensor has inside a graph."""
        return storage_type(self.dtype, self.quantization)

    def of_type(self, type: TensorType) -> Self:
        """This output as tracing has found it."""
        signature = self.shape_signature if type.shape == self.shape else type.shape
        dtype = self.dtype if type.dtype == self.storage_type else type.dtype
        return self._replace(shape=type.shape, dtype=dtype, shape_signature=signature)

    def from_picture(self, picture: Any, range: Range | None = None) -> Array:
        """This input, from uint8 pixels, Pillow's picture or the browser's: resized, normalized and laid out.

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
        if labels and not (labels := fitted(tuple(labels), scores.size)):
            return []
        real = self.dequantize(scores).ravel().astype(float)
        return [
            (labels[i] if labels else str(i), float(real[i]))
            for i in np.argsort(-real, kind="stable")[:count]
            if np.isfinite(real[i])
        ]


def fits(info: TensorInfo, shape: Dims) -> bool:
    wanted = info.shape_signature
    return len(wanted) == len(shape) and all(size in (-1, actual) for size, actual in zip(wanted, shape))


def unique_names(names: Sequence[str], role: str) -> list[str]:
    """The first of a name keeps it, and an empty or repeated one gets a number."""
    stored, result = set(names), dict[str, None]()
    for index, name in enumerate(names):
        unique = name
        while not unique or unique in result or (unique != name and unique in stored):
            unique = f"{unique or role}_{index}"
        result[unique] = None
    return list(result)
