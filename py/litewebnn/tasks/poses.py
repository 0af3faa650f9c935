"""Reads a YOLO that gives each thing's keypoints with its box. To a caller it is a task of landmarks."""

from itertools import pairwise
from math import prod
from typing import Any

from litewebnn.errors import ShapeError
from litewebnn.graph import Operand
from litewebnn.io.ultralytics import record_in
from litewebnn.tasks import boxes, clues, yolos
from litewebnn.tasks.detection import BoxTask, Threshold
from litewebnn.tasks.figures import Figure, Landmarks, without_hidden
from litewebnn.tasks.forms import Name, Rows
from litewebnn.tasks.landmarks.matching import followed
from litewebnn.tasks.parts import Parts
from litewebnn.tasks.pictures import Picture
from litewebnn.tasks.pipeline import Tracer
from litewebnn.tasks.ports import summary
from litewebnn.tasks.regions import Region
from litewebnn.tasks.scores import as_probabilities
from litewebnn.tasks.spec import Basis, Fact, Reading

_MOST_FOUND, _MOST_FOLLOWED = 100, 32
"""The most figures in a picture, and in a tracker's frame."""
_LEAST_VISIBLE = 0.5
_COCO_PATHS = [3, 1, 0, 2, 4], [9, 7, 5, 6, 8, 10], [5, 11, 13, 15], [6, 12, 14, 16], [11, 12]
"""From ear to ear, from wrist to wrist, down each side, and across the hips."""


class PoseDetector(BoxTask):
    kind = "landmarks"

    def __init__(self, parts: Parts, reading: Reading):
        head = yolos.Head.with_extras(parts)
        if not head or not (keypoints := _keypoints(parts, head)):
            raise ShapeError(f"{summary(parts.model)} doesn't show how many keypoints it gives")
        super().__init__(parts, reading, yolos.decoder(parts, head, extras=prod(keypoints.value)))
        self._head = head
        self.spec.settle("head", Fact(head.family, reading.basis, reading.evidence))
        self._count, self._each = self.spec.settle("keypoints", keypoints)
        self.spec.settle("points", self._units())
        is_coco = self._count == yolos.COCO_KEYPOINTS[0]
        self._lines = tuple(line for path in _COCO_PATHS for line in pairwise(path)) if is_coco else ()
        if is_coco and self.spec.facts["labels"].basis == Basis.DEFAULT and len(self.labels) <= 1:
            self.labels = self.spec.settle(
                "labels", Fact(("person",), Basis.DEFAULT, "it has COCO's 17 keypoints")
            )

    def _units(self) -> Fact:
        """Whether the points are in "pixels" or in "fractions". Some exports have other units for the boxes."""
        rest, first = self._head.rest, -self._count * self._each
        if rest is None or not (reach := float(rest[first :: self._each].max())):
            return Fact(self.spec["boxes"], Basis.DEFAULT, "as its boxes are")
        units = "fractions" if clues.are_fractions((0, reach)) else "pixels"
        return Fact(units, Basis.GRAPH, f"its keypoints' grid reaches {reach:.3g}")

    async def __call__(
        self,
        given: Any,
        /,
        *,
        threshold: Threshold = None,
        overlap: float | None = None,
        count: int | None = None,
    ) -> Landmarks:
        """The figures in a picture. The options are those of a detector."""
        found: Landmarks = await self._answer(
            given, {"threshold": threshold, "overlap": overlap, "count": count}
        )
        return found

    def _trace(self, tracer: Tracer) -> dict[str, Any]:
        used, thing, measured = self._figures(tracer, _MOST_FOUND)
        return self._form(tracer, Rows(used, self._item(tracer, thing | measured)))

    def _trace_frame(self, tracer: Tracer) -> dict[str, Any]:
        used, thing, measured = self._figures(tracer, _MOST_FOLLOWED)
        own = {"score": thing["score"], "box": thing["box"], "number": thing["number"].cast("float32")}
        figures = followed(tracer, own | measured, used)
        ids, label = figures["id"].cast("int32"), Name(figures["number"].cast("int32"), self.labels)
        return self._form(tracer, Rows(ids, self._item(tracer, figures | {"id": ids, "label": label})))

    def _figures(self, tracer: Tracer, most: int) -> tuple[Operand, dict[str, Any], dict[str, Operand]]:
        """Which rows are used, what a detector would tell of each, and their points with any visibility."""
        found, places, outputs, region = self._pass(tracer, Region.whole(tracer), *self._limits(tracer), most)
        rows, count, each = places.size, self._count, self._each
        numbers = self._head.extras(outputs, places, count * each).reshape([rows * count, each])
        points = boxes.columns(numbers, 0, 2) / (self._feed.size if self.spec["points"] == "pixels" else 1)
        measured = {"points": region.place(points).reshape([rows, count, 2])}
        if each == 3:
            visibility = boxes.columns(numbers, 2, 1).reshape([rows, count])
            measured["visibility"] = as_probabilities(visibility, self.spec["scores"])
        return *self._things(tracer, found), measured

    def _item(self, tracer: Tracer, figures: dict[str, Any]) -> dict[str, Any]:
        """A figure's fields, in the order of `Figure`. Its box stays the model's own."""
        item: dict[str, Any] = {"lines": self._lines}
        if "visibility" in figures:
            size = Region.whole(tracer).size
            item |= without_hidden(
                figures["points"], figures["visibility"], self._lines, _LEAST_VISIBLE, size
            )
        item |= figures
        return {name: item[name] for name in Figure._fields if name in item}

    def _result(self, plain: dict[str, Any], medium: Picture) -> Landmarks:
        return Landmarks(map(Figure.of, plain["found"]), medium)


def _keypoints(parts: Parts, head: yolos.Head) -> Fact | None:
    """How many keypoints a thing has, and how many numbers each has."""
    match record_in(parts.model.files).get("kpt_shape"):
        case [int(count), 2 | 3 as each] if count > 0:
            return Fact((count, int(each)), Basis.METADATA, "Ultralytics' record in the file says so")
    first = 6 if head.family == "end_to_end" else 4 + max(head.sigmoids, 1)
    if head.rest is not None and head.width > first and (shape := yolos.keypoints_at_rest(head.rest[first:])):
        return Fact(shape, Basis.GRAPH, "its head puts that many on its grid")
    if head.width - first == prod(yolos.COCO_KEYPOINTS):
        return Fact(yolos.COCO_KEYPOINTS, Basis.SHAPES, "its numbers are as many as COCO's keypoints need")
    return None
