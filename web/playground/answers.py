"""What a model makes of the visitor's inputs, in words and as a drawing."""

from collections.abc import Sequence
from typing import Any

import litewebnn as lw
from litewebnn.display.colors import color
from litewebnn.io.arrays import are_scores
from litewebnn.io.ranges import Range
from litewebnn.tasks.results import Class, Ranking, Segmentation, name_of
from runner import Array, Settings

MOST_RANKED = 5

Labels = tuple[str, ...] | None
Answer = dict[str, Any]


class Answers:
    """It has one task at a time, since each device holds a copy of the weights."""

    def __init__(self, model: lw.Model):
        self.model = model
        self.task: lw.tasks.Task | None = None
        self.choices: object = None

    async def of_picture(
        self, picture: Any, labels: Labels, range: Range | None, settings: Settings
    ) -> Answer | None:
        """The answer of the model's task, if its kind shows."""
        if (kind := lw.tasks.kind_of(self.model)) is None:
            return None
        if kind == "embedding" and not labels:
            return {"problem": "its output looks like an embedding. If it is scores, give their labels"}
        if self.choices != (choices := (labels, range, settings)):
            if self.task:
                await self.task.close()
            self.task = self.choices = None
            task = lw.tasks.prepare(self.model, labels=labels, range=range)
            if task.takes == "picture":
                self.task = await task.compile(**settings)
            self.choices = choices
        return shown(await self.task(picture)) if self.task else None

    def of_outputs(self, stored: Sequence[Array], labels: Labels) -> Answer | None:
        """A ranking of the first output that looks like the scores of some classes."""
        for info, y in zip(self.model.outputs, stored):
            is_ranked = labels or info.labels or are_scores(y, info, self.model.inputs, len(stored))
            if is_ranked and (best := info.top(y, labels, MOST_RANKED)):
                return {"found": [(name_of(label), score) for label, score in best]}
        if labels:
            raise lw.ArgumentError(f"no output has a score for each of the {len(labels)} labels")
        return None


def shown(result: Any) -> Answer:
    if isinstance(result, Ranking):
        return {"found": scored(result[:MOST_RANKED])}
    drawing = result.scene().svg()
    if isinstance(result, Segmentation):
        legend = [(name_of(label), share, color(number)) for label, share, number in result.classes]
        return {"drawing": str(drawing), "legend": legend}
    return {"drawing": str(drawing), "found": scored(result)}


def scored(found: Sequence[Class]) -> list[tuple[str, float]]:
    return [(name_of(each.label), each.score) for each in found]
