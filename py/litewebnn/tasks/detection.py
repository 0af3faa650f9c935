"""Finds things in a picture, and boxes them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from litewebnn import ops
from litewebnn.errors import ShapeError
from litewebnn.graph import Array, Operand
from litewebnn.io.options import for_tensors
from litewebnn.io.scoring import Scoring
from litewebnn.tasks import boxes, decoders, options, tiles
from litewebnn.tasks.boxes import Candidates
from litewebnn.tasks.calibration import settle_calibration, stated_threshold
from litewebnn.tasks.decoder import Decoder
from litewebnn.tasks.feeds import PictureFeed
from litewebnn.tasks.forms import Name, Rows
from litewebnn.tasks.labels import settle_labels
from litewebnn.tasks.parts import Parts
from litewebnn.tasks.pictures import Picture
from litewebnn.tasks.pipeline import Tracer
from litewebnn.tasks.ports import summary
from litewebnn.tasks.regions import Region
from litewebnn.tasks.results import Detection, Detections
from litewebnn.tasks.spec import Basis, Fact, Reading
from litewebnn.tasks.task import Task

Threshold = float | Mapping[str, float] | None


class Pass(NamedTuple):
    """What one run of a detector has `found`, in the picture's pixels, and where those are among its candidates."""

    found: Candidates
    places: Operand
    outputs: list[Operand]
    region: Region


class BoxTask(Task):
    """What the kinds share whose model scores boxes: detection, and a YOLO's poses and masks."""

    def __init__(self, parts: Parts, reading: Reading, decoder: Decoder | None = None):
        """A `decoder` is for a kind whose family doesn't name one."""
        super().__init__(parts, reading)
        decoder = decoder or (decoders.decoder(parts, reading.family) if reading.family else None)
        if not decoder:
            wanted = f'of the family "{reading.family}"' if reading.family else "that is known here"
            raise ShapeError(
                f"{summary(self.model)} is not shaped as a detector {wanted}. Those are SSDs, MediaPipe's, and"
                f" Ultralytics' YOLOs. Run any other for its tensors {for_tensors()}"
            )
        self._decoder = decoder
        self._feed = PictureFeed(self.model, parts.range, decoder.range, decoder.fit)
        self._feed.settle(self.spec)
        for name in "threshold", "overlap", "suppression":
            self.spec.settle(name, Fact(getattr(decoder, name), Basis.DEFAULT, "its family's default"))
        for name, fact in decoder.facts.items():
            self.spec.settle(name, fact)
        own = (decoder.subject,) if decoder.subject else self.model.labels
        classes = decoder.classes or (self.model.source.detector_classes() if self.model.source else None)
        self.labels = settle_labels(self.spec, parts.labels, own, classes, family=decoder.numbering)
        scoring = next((x.scoring for x in self.model.outputs if x.scoring != Scoring()), Scoring())
        self.spec.settle("threshold", stated_threshold(scoring))
        # MediaPipe calibrates only a detector that does its own suppression.
        self._calibrate = (
            settle_calibration(self.spec, scoring, parts.files, None) if reading.family == "ssd" else None
        )
        self._models = [self._feed.model]

    def _limits(self, tracer: Tracer) -> tuple[Operand, Operand]:
        """The call's threshold and overlap."""
        threshold = tracer.option(options.fraction("threshold", self.spec["threshold"], self.labels))
        return threshold, tracer.option(options.fraction("overlap", self.spec["overlap"]))

    def _pass(self, tracer: Tracer, part: Region, threshold: Operand, overlap: Operand, most: int) -> Pass:
        outputs, region = self._feed.run(tracer, part)
        every = self._decoder.read(outputs)
        if self._calibrate:
            every = every._replace(scores=self._calibrate(every.scores, every.classes)).only(every.used)
        found, places = boxes.suppressed(
            tracer, every.reaching(threshold), overlap, self.spec["suppression"], most
        )
        points = region.place(found.numbers.reshape([found.numbers.size // 2, 2]))
        return Pass(found._replace(numbers=points.reshape(found.numbers.shape)), places, outputs, region)

    def _things(self, tracer: Tracer, found: Candidates) -> Rows:
        """The things to give, as many as the call's `count`, with their boxes cut to the picture."""
        inside = boxes.within(found.boxes, Region.whole(tracer).size)
        used = found.used.logical_and(boxes.has_area(inside))  # a box may be all in the padding
        label = Name(found.classes, self.labels)
        thing = {"label": label, "score": found.scores, "box": inside, "number": found.classes}
        return Rows(boxes.first(used, tracer.option(options.count())), thing)

    def _form(self, tracer: Tracer, things: Rows) -> dict[str, Any]:
        size = Region.whole(tracer).size
        return {"kind": self.kind, "width": ops.item(size, 0), "height": ops.item(size, 1), "found": things}


class Detector(BoxTask):
    kind = "detection"
    families = decoders.FAMILIES

    def __init__(self, parts: Parts, reading: Reading):
        super().__init__(parts, reading)
        self.spec.settle(
            "tiles", Fact(self._decoder.tiles, Basis.DEFAULT, "its family's default for a large photo")
        )

    @classmethod
    def readings(cls, parts: Parts) -> list[Reading]:
        return decoders.readings(parts)

    async def __call__(
        self,
        given: Any,
        /,
        *,
        threshold: Threshold = None,
        overlap: float | None = None,
        count: int | None = None,
        tiles: int | None = None,
        afar: bool | Mapping[str, bool] | None = None,
    ) -> Detections:
        """The things with a score of `threshold` or more; at most `count`.

        `threshold` may be a mapping from labels to least scores. Labels that it leaves out keep the default. Of boxes
        whose intersection is more than `overlap` of their union, only the best is kept. To find small things, the
        picture is also searched in parts, of which `tiles` span its longer side. The spec has the defaults, but only a
        large photo is searched in tiles by default. With `afar`, the model also sees a small copy of the picture, to
        find things that fill much of it. That too may be a mapping from labels.
        """
        passed = {"threshold": threshold, "overlap": overlap, "count": count, "tiles": tiles, "afar": afar}
        found: Detections = await self._answer(given, passed)
        return found

    def candidates(
        self,
        tracer: Tracer,
        threshold: Operand,
        overlap: Operand,
        most: int = boxes.MOST_SURVIVORS,
        is_still: bool = False,
        afar: Operand | None = None,
    ) -> Candidates:
        """The candidates after suppression, in the picture's pixels, with boxes that may reach beyond it.

        A still picture's call gets the option `tiles`. A frame of a video has one pass.
        """

        def find(part: Region) -> Candidates:
            return self._pass(tracer, part, threshold, overlap, most).found

        if not is_still:
            return find(Region.whole(tracer))
        across = tiles.chosen(tracer, self.spec["tiles"])
        return tiles.searched(tracer, find, across, threshold, overlap, self.spec["suppression"], most, afar)

    def _trace(self, tracer: Tracer) -> dict[str, Any]:
        limits, afar = self._limits(tracer), tracer.option(options.flag("afar", labels=self.labels))
        return self._with_points(tracer, self.candidates(tracer, *limits, is_still=True, afar=afar))

    def _trace_frame(self, tracer: Tracer) -> dict[str, Any]:
        return self._with_points(tracer, self.candidates(tracer, *self._limits(tracer)))

    def _with_points(self, tracer: Tracer, found: Candidates) -> dict[str, Any]:
        (used, thing), (rows, width) = self._things(tracer, found), found.numbers.shape
        points: Operand | list[Any] = []
        if width > 4:
            points = boxes.columns(found.numbers, 4, width - 4).reshape([rows, width // 2 - 2, 2])
        return self._form(tracer, Rows(used, thing | {"points": points}))

    def _result(self, plain: dict[str, Any], medium: Picture) -> Detections:
        def detection(box: Array, points: Array, **rest: Any) -> Detection:
            features = tuple(map(tuple, points.tolist())) if len(points) else ()
            return Detection(box=tuple(box.tolist()), points=features, **rest)

        return Detections((detection(**each) for each in plain["found"]), medium)
