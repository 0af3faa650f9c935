"""Finds things in a picture, and boxes them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from litewebnn import ops
from litewebnn.errors import ShapeError
from litewebnn.graph import Array, Operand
from litewebnn.io.options import for_tensors
from litewebnn.io.scoring import Scoring
from litewebnn.tasks import boxes, decoders, options, tiles
from litewebnn.tasks.boxes import Candidates
from litewebnn.tasks.calibration import settle_calibration, stated_threshold
from litewebnn.tasks.feeds import PictureFeed
from litewebnn.tasks.forms import Name, Rows
from litewebnn.tasks.labels import settle_labels
from litewebnn.tasks.parts import Parts
from litewebnn.tasks.pictures import Picture
from litewebnn.tasks.pipeline import Tracer
from litewebnn.tasks.regions import Region
from litewebnn.tasks.results import Detection, Detections
from litewebnn.tasks.spec import Basis, Fact, Reading
from litewebnn.tasks.task import Task


class Detector(Task):
    kind = "detection"
    families = decoders.FAMILIES

    def __init__(self, parts: Parts, reading: Reading):
        super().__init__(parts, reading)
        decoder = decoders.decoder(parts, reading.family) if reading.family else None
        if not decoder:
            wanted = f'of the family "{reading.family}"' if reading.family else "that is known here"
            raise ShapeError(
                f"{self.model!r:.400} is not shaped as a detector {wanted}. Those are SSDs, MediaPipe's, and"
                f" Ultralytics' YOLOs. Run any other for its tensors {for_tensors()}"
            )
        self._decoder = decoder
        self._feed = PictureFeed(self.model, parts.range, decoder.range, decoder.fit)
        self._feed.settle(self.spec)
        for name in "threshold", "overlap", "suppression", "tiles":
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

    @classmethod
    def readings(cls, parts: Parts) -> list[Reading]:
        return decoders.readings(parts)

    async def __call__(
        self,
        given: Any,
        /,
        *,
        threshold: float | Mapping[str, float] | None = None,
        overlap: float | None = None,
        count: int | None = None,
        tiles: int | None = None,
    ) -> Detections:
        """The things with a score of `threshold` or more; at most `count`.

        `threshold` may be a mapping from labels to least scores. Labels that it leaves out keep the default. Of boxes
        whose intersection is more than `overlap` of their union, only the best is kept. To find small things, the
        picture is also searched in parts, of which `tiles` span its longer side. The spec has the defaults, but only a
        large photo is searched in tiles by default.
        """
        found: Detections = await self._answer(
            given, {"threshold": threshold, "overlap": overlap, "count": count, "tiles": tiles}
        )
        return found

    def candidates(
        self,
        tracer: Tracer,
        threshold: Operand,
        overlap: Operand,
        most: int = boxes.MOST_SURVIVORS,
        is_still: bool = False,
    ) -> Candidates:
        """The candidates after suppression, in the picture's pixels, with boxes that may reach beyond it.

        A still picture's call gets the option `tiles`. A frame of a video has one pass.
        """
        how = self.spec["suppression"]

        def find(part: Region) -> Candidates:
            outputs, region = self._feed.run(tracer, part)
            found = boxes.suppressed(tracer, self._read(outputs).reaching(threshold), overlap, how, most)
            return found._replace(numbers=_placed(found.numbers, region))

        if not is_still:
            return find(Region.whole(tracer))
        across = tiles.chosen(tracer, self.spec["tiles"])
        return tiles.searched(tracer, find, across, threshold, overlap, how, most)

    def _read(self, outputs: list[Operand]) -> Candidates:
        found = self._decoder.read(outputs)
        if not self._calibrate:
            return found
        return found._replace(scores=self._calibrate(found.scores, found.classes)).only(found.used)

    def _trace(self, tracer: Tracer) -> dict[str, Any]:
        return self._form(tracer, is_still=True)

    def _trace_frame(self, tracer: Tracer) -> dict[str, Any]:
        return self._form(tracer, is_still=False)

    def _form(self, tracer: Tracer, is_still: bool) -> dict[str, Any]:
        threshold = tracer.option(options.fraction("threshold", self.spec["threshold"], self.labels))
        overlap = tracer.option(options.fraction("overlap", self.spec["overlap"]))
        found, size = (
            self.candidates(tracer, threshold, overlap, is_still=is_still),
            Region.whole(tracer).size,
        )
        rows, features = found.numbers.shape[0], found.numbers.shape[1] - 4
        inside = ops.min(found.boxes.relu(), size.tile([2]))
        used = found.used.logical_and(boxes.has_area(inside))  # a box may be all in the padding
        thing = {
            "label": Name(found.classes, self.labels),
            "score": found.scores,
            "box": inside,
            "number": found.classes,
            "points": boxes.columns(found.numbers, 4, features).reshape([rows, features // 2, 2])
            if features
            else [],
        }
        things = Rows(boxes.first(used, tracer.option(options.count())), thing)
        return {"kind": self.kind, "width": ops.item(size, 0), "height": ops.item(size, 1), "found": things}

    def _result(self, plain: dict[str, Any], medium: Picture) -> Detections:
        def detection(box: Array, points: Array, **rest: Any) -> Detection:
            features = tuple((x, y) for x, y in np.asarray(points).tolist())
            return Detection(box=tuple(box.tolist()), points=features, **rest)

        return Detections((detection(**each) for each in plain["found"]), medium)


def _placed(numbers: Operand, region: Region) -> Operand:
    """Rows of x and y in turn, which go from 0 to 1 across a region, in the picture's pixels."""
    return region.place(numbers.reshape([numbers.size // 2, 2])).reshape(numbers.shape)
