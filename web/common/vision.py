"""A model of pictures that the visitor may replace, with its labels and the range of its pixels."""

from functools import partial
from typing import Any

import litewebnn as lw
from litewebnn.io import ranges
from runner import Answerer, Settings, model_of, read, stop, timing

RANGES: dict[str, ranges.Range] = {
    "unit": (0, 1),
    "signed": (-1, 1),
    "bytes": (0, 255),
    "imagenet": "imagenet",
}
"""By the names in range.html. Its other choice leaves it to the model's file."""


class Viewer:
    answerer: Answerer

    def __init__(self, kind: str):
        self.kind = kind
        self.model: lw.Model | None = None
        self.labels: tuple[str, ...] | None = None
        self.pixels: str | None = None
        """The choice that `answerer` was made for."""
        self.note = ""

    async def load(self, model_file: Any, text: Any) -> str | None:
        """Take a model, its labels or both. A wrong file changes nothing. Gives what is still missing."""
        model = await read(model_file, self._model_in) if model_file else self.model
        # One model's labels would misname the classes of the next.
        kept = None if model_file and self.model else self.labels
        self.labels = await read(text, lw.parse_labels) if text else kept
        self.model, self.pixels = model, None
        stop()
        return None if model else "Waiting for a model"

    def _model_in(self, data: bytes) -> lw.Model:
        task = lw.tasks.prepare(model := model_of(self.kind, data), range=(0, 1))
        if task.takes != "picture":
            raise lw.ShapeError(f"this model takes {task.takes}, not a picture; try it in the playground")
        return model

    def needs_range(self) -> bool:
        return bool(self.model and ranges.needs_range(self.model.inputs[0]))

    async def look(self, picture: Any, pixels: str, settings: Settings) -> dict[str, Any] | None:
        if not self.model:
            return None
        if self.needs_range() and pixels not in RANGES:
            return {"asks": True}
        if pixels != self.pixels:
            prepare = partial(lw.tasks.prepare, self.model, range=RANGES.get(pixels))
            try:
                task, self.note = prepare(labels=self.labels), ""
            except lw.ArgumentError as error:
                task, self.note = prepare(), f"The labels go unused: {error}."
            self.answerer, self.pixels = Answerer(task), pixels
        found = await self.answerer(settings, picture)
        return found.to_dict() | {"note": self.note, "timing": timing(self.answerer)}
