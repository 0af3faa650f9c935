"""Gives vectors that are near each other where the meanings are."""

from typing import Any

import numpy as np

from litewebnn.errors import ShapeError
from litewebnn.graph import Array
from litewebnn.tasks.feeds import SoundFeed, TextFeed, feed_for, runs_for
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
        # Where there is both a vector for each token and one for all, the model's own pooling is taken.
        self._output, info = min(real, key=lambda pair: (len(pair[1].shape), -size_of(pair[1])))
        self.size = info.shape[-1]
        self._feed = feed_for(parts)
        if isinstance(self._feed, SoundFeed):
            self.spec.facts |= self._feed.facts
        self.takes, self._models = self._feed.takes, [self._feed.model]

    @classmethod
    def fits(cls, parts: Parts) -> bool:
        """With only ids in, and a row for each out, it may as well be a language model's logits."""
        model = parts.model
        ranks = (2, 3) if len(model.inputs) > 1 else (2,)
        return TextFeed.fits(parts) and all(is_real(x) and len(x.shape) in ranks for x in model.outputs)

    async def __call__(self, given: Any, /, sample_rate: int | None = None) -> Array:
        """float32 [count, size], with a row of length 1 for each text of a list, or for the one that is given."""
        rows = [
            await self._row(x, sample_rate) for x in (given if isinstance(given, list | tuple) else [given])
        ]
        vectors = np.array(rows, np.float32).reshape(-1, self.size)
        units: Array = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-30)
        return units

    async def _row(self, given: Any, sample_rate: int | None) -> Array:
        if isinstance(self._feed, TextFeed):
            inputs, tokens = self._feed.of_text(given)
            mean: Array = (await self._vectors(inputs))[:tokens].mean(axis=0)
            return mean
        total, count = np.zeros(self.size), 0
        async for inputs in runs_for(self._feed, given, sample_rate):
            vectors = await self._vectors(inputs)
            total += vectors.sum(axis=0)
            count += len(vectors)
        return total / count

    async def _vectors(self, inputs: list[Array]) -> Array:
        return (await self._run(inputs))[self._output].reshape(-1, self.size)
