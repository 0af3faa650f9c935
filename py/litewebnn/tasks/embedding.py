"""Gives vectors that are near each other where pictures or sounds are alike."""

from typing import Any

import numpy as np

from litewebnn.errors import ShapeError
from litewebnn.graph import Array
from litewebnn.tasks.feeds import feed_for, runs_for
from litewebnn.tasks.parts import Parts
from litewebnn.tasks.ports import is_real, size_of
from litewebnn.tasks.spec import Reading
from litewebnn.tasks.task import Task


class Embedder(Task):
    kind = "embedding"

    def __init__(self, parts: Parts, reading: Reading):
        super().__init__(parts, reading)
        real = [(i, info) for i, info in enumerate(self.model.outputs) if is_real(info) and info.shape]
        if not real:
            raise ShapeError(f"no output of {self.model!r:.400} is a vector")
        # Where there is both a vector for each frame and one for all, the model's own pooling is taken.
        self._output, info = min(real, key=lambda pair: (len(pair[1].shape), -size_of(pair[1])))
        self.size = info.shape[-1]
        self._feed = feed_for(parts)
        self._feed.settle(self.spec)
        self.takes, self._models = self._feed.takes, [self._feed.model]

    @classmethod
    def readings(cls, parts: Parts) -> list[Reading]:
        """A vector may be scores or features, so `Classifier` gives both readings."""
        return []

    async def __call__(self, given: Any, /, sample_rate: int | None = None) -> Array:
        """float32 [count, size], with a row of length 1 for each of a list, or for the one that is given."""
        rows = [
            await self._row(x, sample_rate) for x in (given if isinstance(given, list | tuple) else [given])
        ]
        return unit_rows(np.reshape(rows, (-1, self.size)))

    async def _row(self, given: Any, sample_rate: int | None) -> Array:
        total, count = np.zeros(self.size), 0
        async for inputs in runs_for(self._feed, given, sample_rate):
            vectors = (await self._run(inputs))[self._output].reshape(-1, self.size)
            total += vectors.sum(axis=0)
            count += len(vectors)
        return total / count


def unit_rows(vectors: Array) -> Array:
    """The rows scaled to a length of 1, as float32."""
    units: Array = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-30)
    return units.astype(np.float32)
