"""Names what a picture shows, what a sound is, or what a text is about."""

from typing import Any

import numpy as np

from litewebnn.errors import ShapeError
from litewebnn.io.tensors import TensorInfo
from litewebnn.model import Model
from litewebnn.tasks.feeds import SoundFeed, TextFeed, feed_for, runs_for
from litewebnn.tasks.labels import settle_labels
from litewebnn.tasks.parts import Parts
from litewebnn.tasks.ports import is_real, picture_size, size_of
from litewebnn.tasks.results import Class, Ranking
from litewebnn.tasks.scores import chances, scale_of
from litewebnn.tasks.spec import Reading
from litewebnn.tasks.task import Task, checked_count

_FEATURES = 64
"""A vector that is a multiple of this long is more likely to be an embedding than scores."""


class Classifier(Task):
    kind = "classification"

    def __init__(self, parts: Parts, reading: Reading):
        super().__init__(parts, reading)
        outputs = self.model.outputs
        vectors = [info for info in outputs if _is_vector(info)]
        if not vectors:
            raise ShapeError(f"no output of {self.model!r:.400} is a score for each class")
        wanted = len(parts.labels or ())
        info = max(vectors, key=lambda info: (size_of(info) == wanted, bool(info.labels)))
        self._output, self._count = [*map(id, outputs)].index(id(info)), size_of(info)
        self._scale = scale_of(self.model, self._output)
        is_binary = self._count == 1 and len(parts.labels or info.labels or ()) != 1
        self.labels = settle_labels(self.spec, parts.labels, info.labels, 2 if is_binary else self._count)
        self._feed = feed_for(parts)
        if isinstance(self._feed, SoundFeed):
            self.spec.facts |= self._feed.facts
        self.takes, self._models = self._feed.takes, [self._feed.model]

    @classmethod
    def fits(cls, parts: Parts) -> bool:
        model = parts.model
        if not (_takes_photo(model) or SoundFeed.fits(parts) or TextFeed.fits(parts)):
            return False
        vectors = [info for info in model.outputs if _is_vector(info)]
        if parts.labels or model.labels:
            return bool(vectors)
        if not len(model.outputs) == len(vectors) == 1:
            return False
        if scale_of(model, 0) == "chances":
            return True
        return len(vectors[0].shape) <= 2 and size_of(vectors[0]) > 1 and size_of(vectors[0]) % _FEATURES > 0

    async def __call__(
        self, given: Any, /, sample_rate: int | None = None, *, count: int | None = 5
    ) -> Ranking:
        """The `count` best classes, or with None all. A long sound's scores are the mean of its parts'.

        `sample_rate` is that of an array of samples, by default the model's own.
        """
        total, row_count = np.zeros(self._count), 0
        async for inputs in runs_for(self._feed, given, sample_rate):
            rows = (await self._run(inputs))[self._output].reshape(-1, self._count)
            total += chances(rows.astype(float), self._scale).sum(axis=0)
            row_count += len(rows)
        scores = total / row_count
        if len(self.labels) > self._count:  # its one score is that of the second class
            scores = np.concatenate([1 - scores, scores])
        best = np.argsort(-scores, kind="stable")[: checked_count(count)].tolist()
        return Ranking(Class(self.labels[i], float(scores[i]), i) for i in best if np.isfinite(scores[i]))


def _takes_photo(model: Model) -> bool:
    """One channel that isn't square is more likely to be a sound's spectrogram."""
    if not (size := picture_size(model)):
        return False
    return size[0] == size[1] or size_of(model.inputs[0]) > size[0] * size[1] or bool(model.normalization)


def _is_vector(info: TensorInfo) -> bool:
    return is_real(info) and max(info.shape, default=0) == size_of(info)
