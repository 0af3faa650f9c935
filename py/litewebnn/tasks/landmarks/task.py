"""`Landmarker`: finds where figures may be, measures each, and reads what else its bundle can tell of them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from litewebnn import ops
from litewebnn.errors import ArgumentError, ShapeError
from litewebnn.graph import Dims, Operand, constant
from litewebnn.model import Model
from litewebnn.tasks import boxes, options
from litewebnn.tasks.decoders import decoder_for
from litewebnn.tasks.detection import Detector
from litewebnn.tasks.figures import Figure, Landmarks, without_hidden
from litewebnn.tasks.forms import Name, Rows
from litewebnn.tasks.landmarks import finding, squares
from litewebnn.tasks.landmarks.expressions import BlendShapes
from litewebnn.tasks.landmarks.families import FAMILIES, LandmarkFamily, family_of
from litewebnn.tasks.landmarks.finding import Places
from litewebnn.tasks.landmarks.gestures import Gestures
from litewebnn.tasks.landmarks.measuring import Measurer
from litewebnn.tasks.landmarks.records import Layout, Record
from litewebnn.tasks.landmarks.tracking import Tracks
from litewebnn.tasks.parts import Parts
from litewebnn.tasks.pictures import Picture
from litewebnn.tasks.pipeline import Tracer
from litewebnn.tasks.ports import summary
from litewebnn.tasks.regions import Region
from litewebnn.tasks.spec import Basis, Fact, Reading
from litewebnn.tasks.task import Task

_MOST_FOUND, _MOST_FOLLOWED = 64, 8
"""The most figures in a picture, and in a tracker's frame. Tables of that many rows are copied in each call."""
_SAME = 0.5
"""Two figures whose boxes overlap more than this are one: the one that was measured first."""


class Landmarker(Task):
    kind = "landmarks"
    families = tuple(family.name for family in FAMILIES)

    def __init__(self, parts: Parts, reading: Reading):
        super().__init__(parts, reading)
        known = [each for each in _known(parts) if reading.family in (None, each[1].name)]
        if not known:
            raise ShapeError(
                f"{summary(self.model)} is not shaped as a model of landmarks that is known here: one of"
                " MediaPipe's for a face, a hand or a pose, or MoveNet"
            )
        self.model, self._family = known[0]
        self._measurer = Measurer(self.spec, self.model, self._family, parts)
        self._detector = self._settle_detector(parts)
        readers = (x.among(self.spec, parts.models, self._measurer.shapes) for x in (BlendShapes, Gestures))
        self._readers = [reader for reader in readers if reader]
        """What reads more from a figure's points, by further models of the bundle."""
        self._models = [
            self._measurer.feed.model,
            *(self._detector._models if self._detector else ()),
            *(model for reader in self._readers for model in reader.models),
        ]

    def _settle_detector(self, parts: Parts) -> Detector | None:
        subject = self._family.subject
        detectors = {decoder.subject: model for model in parts.models if (decoder := decoder_for(model))}
        if subject and subject in detectors:
            self.spec.settle("fit", Fact("detector", Basis.SHAPES, f"a model with it finds a {subject}"))
            alone = Parts((detectors[subject],), {})
            return Detector(alone, *Detector.readings(alone))
        if len(parts.models) > 1:
            raise ArgumentError(f"no model that is given with it finds a {self._family.label} for this one")
        if subject:
            finding.check_search(self._measurer)
            self.spec.settle("fit", Fact("search", Basis.DEFAULT, "no detector comes with it"))
        return None

    @classmethod
    def readings(cls, parts: Parts) -> list[Reading]:
        """A reading for each family among the models. Beside others, such a model tells what all of them are for."""
        basis = Basis.SHAPES if len(parts.models) == 1 else Basis.METADATA
        families = {family.name: family for _, family in _known(parts)}
        return [
            Reading(cls.kind, name, basis, f"an output has the size of a {family.label}'s points")
            for name, family in families.items()
        ]

    async def __call__(
        self, given: Any, /, *, count: int | None = None, tiles: int | None = None
    ) -> Landmarks:
        """The faces, hands or people in a picture; at most `count`. `tiles` is an option of their detector."""
        tiled = {"tiles": tiles} if self._detector or tiles is not None else {}
        found: Landmarks = await self._answer(given, {"count": count} | tiled)
        return found

    def _trace(self, tracer: Tracer) -> dict[str, Any]:
        layout, rows = Layout(self._shapes), _MOST_FOUND if self._detector else 1
        wanted = tracer.option(options.count()).clamp(max_value=rows)
        table, count = self._measure_all(
            tracer, self._find(tracer, rows, is_still=True), layout, rows, wanted
        )
        _, best_first = ops.top_k(layout.field(table, "score"), rows)
        return self._form(tracer, layout.unpacked(table.gather(best_first)), count)

    def _trace_frame(self, tracer: Tracer) -> dict[str, Any]:
        rows = _MOST_FOLLOWED if self._detector else 1
        wanted = tracer.option(options.count()).clamp(max_value=rows)
        tracks = Tracks(tracer, self._measurer, self._shapes, rows)
        places = tracks.places(lambda: self._find(tracer, rows), rows, wanted)
        table, count = self._measure_all(tracer, places, tracks.layout, rows, wanted, tracks.continued)
        return self._form(tracer, tracks.layout.unpacked(tracks.remember(table, count)), count)

    def _result(self, plain: dict[str, Any], medium: Picture) -> Landmarks:
        return Landmarks(map(Figure.of, plain["found"]), medium)

    @property
    def _shapes(self) -> dict[str, Dims]:
        """The fields of a figure. Its "bounds" are the box of all its points, hidden or not."""
        read = {name: shape for reader in self._readers for name, shape in reader.shapes.items()}
        return self._measurer.shapes | {"bounds": (4,)} | read

    def _find(self, tracer: Tracer, rows: int, is_still: bool = False) -> Places:
        if self._detector:
            return finding.detected(tracer, self._detector, self._family, rows, is_still)
        return finding.searched(tracer, self._measurer) if self._family.subject else finding.everywhere()

    def _measure_all(
        self,
        tracer: Tracer,
        places: Places,
        layout: Layout,
        rows: int,
        wanted: Operand,
        continued: Callable[[Operand, Record], Record] = lambda _, found: found,
    ) -> list[Operand]:
        """A table of the figures at the places, until there are as many as are `wanted`, and their count."""
        numbers = constant(np.arange(places.used.size), "int32")

        def goes_on(waiting: Operand, _: Operand, count: Operand) -> Operand:
            return waiting.reduce_max().greater(waiting.like(0)).logical_and(count.lesser(wanted))

        def measure_next(waiting: Operand, table: Operand, count: Operand) -> list[Operand]:
            place = waiting.arg_max(0)
            measured = self._measurer.measure(tracer, places.squares.gather(place))
            found = continued(place, measured)
            for reader in self._readers:
                found |= reader.read(tracer, found if reader.reads_smooth_points else measured)
            bounds, score = ops.concat(squares.bounds(found["points"]), 1), found["score"]
            overlap = boxes.overlaps(bounds, layout.field(table, "bounds")).reduce_max()
            is_new = (
                boxes.has_area(bounds).reshape([]).logical_and(overlap.lesser_or_equal(score.like(_SAME)))
            )
            is_kept = is_new.logical_and(score.greater_or_equal(score.like(self._family.threshold)))
            row = ops.only(is_kept, layout.packed(found | {"bounds": bounds}))
            waiting = ops.only(numbers.greater(place), waiting)
            return [waiting, boxes.with_row(table, count, row), count + is_kept.cast("int32")]

        first = [places.used.cast("int32"), layout.zeros(rows), wanted.like(0)]
        return tracer.repeat(goes_on, measure_next, first)[1:]

    def _form(self, tracer: Tracer, figures: Record, count: Operand) -> dict[str, Any]:
        """The answer, in the order of the fields of `Figure`."""
        size = Region.whole(tracer).size
        item: dict[str, Any] = {name: figures[name] for name in Figure._fields if name in figures}
        item |= {"label": self._family.label, "box": figures["bounds"], "lines": self._family.lines}
        if "visibility" in figures:
            item |= without_hidden(
                figures["points"], figures["visibility"], self._family.lines, self._family.threshold, size
            )
        item["box"] = boxes.within(item["box"], size)
        if right := figures.get("handedness"):
            side = Name(right.greater_or_equal(right.like(0.5)), ("Left", "Right"))
            item |= {"handedness": side, "handedness_score": ops.max(right, 1 - right)}
        for reader in self._readers:
            item |= reader.answer(figures)
        if "id" in figures:
            item["id"] = figures["id"].cast("int32")
        used = constant(np.arange(figures["score"].size), "int32").lesser(count)
        found = Rows(used, {name: item[name] for name in Figure._fields if name in item})
        return {"kind": self.kind, "width": ops.item(size, 0), "height": ops.item(size, 1), "found": found}


def _known(parts: Parts) -> list[tuple[Model, LandmarkFamily]]:
    """Each model of landmarks among the parts, with its family."""
    return [(model, family) for model in (parts.model, *parts.models[1:]) if (family := family_of(model))]
