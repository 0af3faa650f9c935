"""Names what a text is about, or scores how well two texts go together."""

from typing import Any

import numpy as np

from litewebnn import ops
from litewebnn.errors import ArgumentError
from litewebnn.graph import Operand, constant
from litewebnn.tasks.calibration import settle_probabilities
from litewebnn.tasks.labels import settle_labels
from litewebnn.tasks.parts import Parts
from litewebnn.tasks.pipeline import Reader, Tracer
from litewebnn.tasks.ranking import USUAL_COUNT, ranked
from litewebnn.tasks.results import Class, Ranking
from litewebnn.tasks.spec import Basis, Fact, Reading
from litewebnn.tasks.text.feed import TextWindow, checked_text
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
        self, given: Any, /, pair: Any = None, *, count: int | None = USUAL_COUNT, truncate: bool = False
    ) -> Any:
        """The `count` best classes of a text, or of a text and its `pair`. With None, all the classes.

        If either is a list, so is the answer, in the same order. With `truncate`, only the first window counts.
        """
        options = {"count": count, "truncate": bool(truncate)}
        lengths = {len(side) for side in (given, pair) if is_list(side)}
        if len(lengths) > 1:
            raise ArgumentError(f"there are {len(given)} texts, but pair= has {len(pair)}")
        if not lengths:
            return await self._answer(given, options, pair=pair)
        if is_list(pair):
            pair = [*map(checked_text, pair)]
        texts, pairs = (side if is_list(side) else [side] * max(lengths) for side in (given, pair))
        return await self._answers(texts, options, pairs)

    def _trace(self, tracer: Tracer) -> dict[str, Any]:
        size = self._output.size

        def add(window: TextWindow, highest: Operand, logs: Operand) -> list[Operand]:
            row = self._probabilities(self._feed.run(tracer, window, self._output)).reshape([size])
            both = ops.concat([1 - row, row], 0) if size == 1 else row
            return [ops.max(highest, row), logs + both.clamp(min_value=_LEAST_PROBABILITY).log()]

        start = [constant(np.full(size, -np.inf), "float32"), constant(np.zeros(max(size, 2)), "float32")]
        count, (scores, logs) = self._feed.each_window(tracer, add, start, may_be_pair=True)
        if not self._takes_max:
            # As if the logits were averaged. A window that is sure thus counts for more than one that is in doubt, as
            # a review's verdict does beside its plot.
            joined = ops.cut((logs / count.cast("float32")).softmax(0), 0, logs.size - size, size)
            scores = ops.where(count.greater(count.like(1)), joined, scores)
        return ranked(tracer, scores, self.labels, self.spec.get("threshold"))

    def _result(self, plain: dict[str, Any], medium: Any) -> Ranking:
        return Ranking(Class(**each) for each in plain["found"])

    def _reader(self) -> Reader:
        return super()._reader()._replace(options={"pair": "string"} if self._feed.takes_pair else {})
