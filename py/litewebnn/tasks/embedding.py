"""Gives vectors that are near each other where pictures or sounds are alike."""

from typing import Any

import numpy as np

from litewebnn.errors import ShapeError
from litewebnn.graph import Array, Operand
from litewebnn.tasks.averaging import AveragingTask
from litewebnn.tasks.forms import AsTensor
from litewebnn.tasks.parts import Parts
from litewebnn.tasks.pipeline import Reader, Tracer
from litewebnn.tasks.ports import is_real, size_of, summary
from litewebnn.tasks.spec import Reading


class Embedder(AveragingTask):
    kind = "embedding"

    def __init__(self, parts: Parts, reading: Reading):
        super().__init__(parts, reading)
        real = [(i, info) for i, info in enumerate(self.model.outputs) if is_real(info) and info.shape]
        if not real:
            raise ShapeError(f"no output of {summary(self.model)} is a vector")
        # Where there is both a vector for each frame and one for all, the model's own pooling is taken.
        self._output, info = min(real, key=lambda pair: (len(pair[1].shape), -size_of(pair[1])))
        self.size = info.shape[-1]
        self._choose_feed(parts)

    @classmethod
    def readings(cls, parts: Parts) -> list[Reading]:
        """A vector may be scores or features, so `Classifier` gives both readings."""
        return []

    async def __call__(self, given: Any, /, sample_rate: int | None = None) -> Array:
        """float32 [count, size], with a row of length 1 for each of a list, or for the one that is given."""
        each = given if isinstance(given, list | tuple) else [given]
        rows = [await self._answer(x, {}, sample_rate=sample_rate) for x in each]
        return np.array(rows, np.float32).reshape(-1, self.size)

    def _trace(self, tracer: Tracer) -> dict[str, Any]:
        return embedded(self._mean(tracer, self._output, self.size))

    def _result(self, plain: dict[str, Any], medium: Any) -> Any:
        return plain["vectors"]

    def _reader(self) -> Reader:
        return super()._reader()._replace(lists="stacked")


def embedded(vector: Operand) -> dict[str, Any]:
    """An embedder's answer: the vector as one row of length 1."""
    unit = vector / vector.reduce_l2().clamp(min_value=1e-30)
    return {"kind": "embedding", "vectors": AsTensor(unit.reshape([1, vector.size]))}
