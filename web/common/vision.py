"""A model of pictures that the visitor may replace, with its labels and the range of its pixels."""

from contextlib import suppress
from typing import Any

import litewebnn as lw
from litewebnn.errors import located
from litewebnn.io import ranges
from litewebnn.io.pixels import axes_of
from litewebnn.tasks.decoders import decoder_for
from litewebnn.tasks.kinds import readings_of
from litewebnn.tasks.labels import labels_in
from litewebnn.tasks.landmarks.families import family_of
from litewebnn.tasks.parts import opened
from litewebnn.tasks.results import name_of
from runner import Answerer, Settings, check_kind, read, stop, timing

RANGES: dict[str, ranges.Range] = {
    "unit": (0, 1),
    "signed": (-1, 1),
    "bytes": (0, 255),
    "imagenet": "imagenet",
}
"""The ranges by their names in range.html. Its other choice leaves it to the model's file."""
_IMAGENET = 1000
"""ImageNet's count of classes."""


def usual_range(model: lw.Model) -> ranges.Range | None:
    """The range of all the models of this one's family."""
    family = family_of(model) or decoder_for(model)
    return family.range if family else None


def range_source(model: lw.Model) -> str:
    """What tells the range of its pixels: "file", "family" or "visitor"."""
    if not any(ranges.needs_range(info) for info in model.inputs if axes_of(info.shape)):
        return "file"
    return "family" if usual_range(model) else "visitor"


def _prepared(model: lw.Model, **options: Any) -> lw.tasks.Task:
    """A task to check a model by, before the visitor has chosen a range."""
    any_range = (0, 1) if any(map(ranges.needs_range, model.inputs)) else None
    return lw.tasks.prepare(model, range=any_range, **options)


class Viewer:
    answerer: Answerer

    def __init__(self, kind: str):
        self.kind = kind
        self.model: lw.Model | None = None
        self.labels: tuple[str, ...] | None = None
        self.pixels: str | None = None
        """The choice that `answerer` was made for."""

    async def load(self, model_file: Any, text: Any) -> str | None:
        """Take a model, its labels or both. A wrong file changes nothing. Gives what is still missing."""
        labels = await read(text, labels_in) if text else None
        model = (
            await read(model_file, lambda data: self._model_in(data, labels)) if model_file else self.model
        )
        if model and labels:
            with located(text if isinstance(text, str) else text.name):
                _prepared(model, kind=self.kind, labels=labels)
        elif model and self.labels:
            labels = self._inherited(model, self.labels)
        self.model, self.labels, self.pixels = model, labels, None
        stop()
        return None if self.model else "Waiting for a model"

    def _inherited(self, model: lw.Model, labels: tuple[str, ...]) -> tuple[str, ...] | None:
        """Earlier labels go to a new model if they were waiting for it, or are ImageNet's, which many models share."""
        if len(labels) < _IMAGENET:
            return None if self.model else _prepared(model, kind=self.kind, labels=labels).spec.labels
        with suppress(lw.ArgumentError):
            return None if model.labels else _prepared(model, kind=self.kind, labels=labels).spec.labels
        return None

    def _model_in(self, data: bytes, labels: tuple[str, ...] | None) -> lw.Model:
        model = lw.load(data)
        kind = lw.tasks.kind_of(model)
        if not kind and (labels or readings_of(opened(model))):
            # Labels may show the kind. Or else the error says what the model may be.
            kind = _prepared(model, labels=labels).kind
        check_kind(self.kind, kind)
        if len(model.inputs[0].shape) < 3 or _prepared(model, kind=self.kind).takes != "picture":
            raise lw.ShapeError("this model takes no picture; try it in the playground")
        return model

    def facts(self) -> dict[str, Any]:
        """What the page's controls start from: the source of the model's range, and its own threshold."""
        assert self.model
        spec = _prepared(self.model, kind=self.kind, labels=self.labels).spec
        return {"range": range_source(self.model), "threshold": spec.get("threshold")}

    async def answer(
        self, picture: Any, pixels: str, options: dict[str, Any], settings: Settings
    ) -> dict[str, Any] | None:
        if not self.model:
            return None
        if pixels != self.pixels:
            if pixels not in RANGES and range_source(self.model) == "visitor":
                return {"asks": True}
            task = lw.tasks.prepare(self.model, kind=self.kind, labels=self.labels, range=RANGES.get(pixels))
            self.answerer, self.pixels = Answerer(task), pixels
        found = await self.answerer(settings, picture, **options)
        shown = [each._asdict() | {"label": name_of(each)} for each in found]
        return {"found": shown, "timing": timing(self.answerer)}
