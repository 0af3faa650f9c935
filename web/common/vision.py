"""A model of pictures that the visitor may replace, with its labels and the range of its pixels."""

from functools import partial
from typing import Any

import litewebnn as lw
from litewebnn.io import ranges
from runner import Answerer, Settings, check_kind, read, stop, timing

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
        labels = await read(text, lw.parse_labels) if text else None
        if model_file:
            model = await read(model_file, lambda data: self._model_in(data, labels))
            # Nothing would show that the last detector's labels are wrong for this one.
            if self.model and (model.labels or self.kind == "detection"):
                self.labels = None
            self.model = model
        self.labels, self.pixels = labels or self.labels, None
        stop()
        return None if self.model else "Waiting for a model"

    def _model_in(self, data: bytes, labels: tuple[str, ...] | None) -> lw.Model:
        model = lw.load(data)
        any_range = (0, 1) if any(map(ranges.needs_range, model.inputs)) else None
        prepare = partial(lw.tasks.prepare, model, range=any_range)
        # Labels may show a kind where the shapes alone don't.
        check_kind(self.kind, lw.tasks.kind_of(model) or (prepare(labels=labels).kind if labels else None))
        if len(model.inputs[0].shape) < 3 or prepare(kind=self.kind).takes != "picture":
            raise lw.ShapeError("this model takes no picture; try it in the playground")
        return model

    def needs_range(self) -> bool:
        """Whether neither the file nor the model's family tells it."""
        try:
            if self.model:
                lw.tasks.prepare(self.model, kind=self.kind)
        except lw.ArgumentError:
            return True
        return False

    async def look(self, picture: Any, pixels: str, settings: Settings) -> dict[str, Any] | None:
        if not self.model:
            return None
        if pixels != self.pixels:
            if pixels not in RANGES and self.needs_range():
                return {"asks": True}
            prepare = partial(lw.tasks.prepare, self.model, kind=self.kind, range=RANGES.get(pixels))
            try:
                task, self.note = prepare(labels=self.labels), ""
            except lw.ArgumentError as error:
                task, self.note = prepare(), f"The labels go unused: {error}."
            self.answerer, self.pixels = Answerer(task), pixels
        found = await self.answerer(settings, picture)
        return {**found.to_dict(), "note": self.note, "timing": timing(self.answerer)}
