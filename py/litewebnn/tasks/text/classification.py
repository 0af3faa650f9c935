"""Names what a text is about, or scores how well two texts go together."""

from typing import Any

import numpy as np

from litewebnn.errors import ArgumentError
from litewebnn.graph import Array, constant
from litewebnn.tasks.calibration import settle_probabilities
from litewebnn.tasks.labels import settle_labels
from litewebnn.tasks.parts import Parts
from litewebnn.tasks.results import Ranking
from litewebnn.tasks.spec import Basis, Fact, Reading
from litewebnn.tasks.task import checked_count
from litewebnn.tasks.text.outputs import with_given_files
from litewebnn.tasks.text.task import TextTask, is_list

_LEAST_PROBABILITY = 1e-12
"""What stands for a probability of 0, which has no logarithm."""


class TextClassifier(TextTask):
    kind = "classification"

    def __init__(self, parts: Parts, reading: Reading):
        super().__init__(parts := with_given_files(parts), reading)
        output = self._scores_in(parts, is_per_token=False)
        is_reranker = reading.family == "reranker"
        is_binary = output.size == 1 and not is_reranker and len(parts.labels or output.labels or ()) != 1
        self.labels = settle_labels(self.spec, parts.labels, output.labels, 2 if is_binary else output.size)
        self._probabilities = settle_probabilities(self.spec, parts, output.number, output.size)
        is_sigmoid = "sigmoid" in (self.spec.get("scores"), output.operator)
        if is_sigmoid and not is_binary:
            windows = Fact("max", Basis.DEFAULT, "a label applies to a text if it applies to any part")
        else:
            windows = Fact(
                "mean", Basis.DEFAULT, "the classes exclude each other, so their logits are averaged"
            )
        self._takes_max = self.spec.settle("windows", windows) == "max"

    async def __call__(
        self, given: Any, /, pair: Any = None, *, count: int | None = 5, truncate: bool = False
    ) -> Any:
        """The `count` best classes of a text, or of a text and its `pair`. With None, all the classes.

        If either is a list, so is the answer, in the same order. With `truncate`, only the first window counts.
        """
        checked_count(count)
        sides = [given] if pair is None else [given, pair]
        lengths = {len(side) for side in sides if is_list(side)}
        if len(lengths) > 1:
            raise ArgumentError(f"there are {len(given)} texts, but pair= has {len(pair)}")
        if not lengths:
            return await self._ranking(sides, count, truncate)
        columns = [side if is_list(side) else [side] * max(lengths) for side in sides]
        return [await self._ranking([*texts], count, truncate) for texts in zip(*columns)]

    async def _ranking(self, texts: list[str], count: int | None, truncate: bool) -> Ranking:
        values = [(await self._rows(window))[0] for window in self._feed.windows(texts, truncate)]
        rows = self._probabilities(constant(values, "float32")).evaluate()
        scores = rows.max(axis=0) if self._takes_max else _joined(rows)
        return Ranking.of(scores, self.labels, count, self.spec.get("threshold"))


def _joined(rows: Array) -> Array:
    """One row of probabilities for those of all the windows, as if their logits were averaged.

    A window that is sure thus counts for more than one that is in doubt, as a review's verdict does beside its plot.
    """
    if len(rows) > 1:
        both = np.hstack([1 - rows, rows]) if rows.shape[1] == 1 else rows
        means = np.exp(np.log(both.clip(_LEAST_PROBABILITY)).mean(axis=0, keepdims=True))
        rows = (means / means.sum())[:, -rows.shape[1] :]
    joined: Array = rows[0]
    return joined
