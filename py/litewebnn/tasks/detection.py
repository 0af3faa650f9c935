"""Finds things in a picture, and boxes them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from litewebnn import ops
from litewebnn.errors import ShapeError
from litewebnn.graph import Array, Operand
from litewebnn.io.options import for_tensors
from litewebnn.io.scoring import Scoring
from litewebnn.tasks import boxes, decoders, options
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
    ) -> Detections:
        """The things with a score of `threshold` or more; at most `count`.

        `threshold` may be a mapping from labels to least scores. Labels that it leaves out keep the default.
        Of boxes whose intersection is more than `overlap` of their union, only the best is kept. The spec has the
        defaults of both.
        """
        found: Detections = await self._answer(
            given, {"threshold": threshold, "overlap": overlap, "count": count}
        )
        return found

    def candidates(
        self, tracer: Tracer, threshold: Operand, overlap: Operand, most: int = boxes.MOST_SURVIVORS
    ) -> Candidates:
        """The candidates after suppression, in the picture's pixels, with boxes that may reach beyond it."""
        outputs, region = self._feed.run(tracer)
        found = self._decoder.read(outputs)
        if self._calibrate:
            found = found._replace(scores=self._calibrate(found.scores, found.classes)).only(found.used)
        found = boxes.suppressed(tracer, found.reaching(threshold), overlap, self.spec["suppression"], most)
        points = region.place(found.numbers.reshape([found.numbers.size // 2, 2]))
        return found._replace(numbers=points.reshape(found.numbers.shape))

    def _trace(self, tracer: Tracer) -> dict[str, Any]:
        threshold = tracer.option(options.fraction("threshold", self.spec["threshold"], self.labels))
        overlap = tracer.option(options.fraction("overlap", self.spec["overlap"]))
        found, size = self.candidates(tracer, threshold, overlap), Region.whole(tracer).size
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
