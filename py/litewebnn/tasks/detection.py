"""Finds things in a picture, and boxes them."""

from numbers import Real
from typing import Any

import numpy as np

from litewebnn.errors import ArgumentError, ShapeError
from litewebnn.io.options import for_tensors
from litewebnn.io.scoring import Scoring
from litewebnn.tasks import decoders
from litewebnn.tasks.boxes import Candidates, suppressed
from litewebnn.tasks.calibration import settle_calibration, stated_threshold
from litewebnn.tasks.feeds import PictureFeed
from litewebnn.tasks.labels import name_of, settle_labels
from litewebnn.tasks.parts import Parts
from litewebnn.tasks.pictures import Picture
from litewebnn.tasks.results import Detection, Detections
from litewebnn.tasks.spec import Basis, Fact, Reading
from litewebnn.tasks.task import Task, checked_count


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
        threshold: float | None = None,
        overlap: float | None = None,
        count: int | None = None,
    ) -> Detections:
        """The things with a score of `threshold` or more; at most `count`.

        Of boxes whose intersection is more than `overlap` of their union, only the best is kept. The spec has the
        defaults of both.
        """
        picture = await Picture.of(given)
        found = []
        for points, score, number in zip(*await self.candidates(picture, threshold, overlap)):
            left, top, right, bottom = points[:2].clip(0, picture.size).ravel().tolist()
            i, features = int(np.rint(number)), tuple((x, y) for x, y in points[2:].tolist())
            label = name_of(self.labels, i)
            if left < right and top < bottom:  # or else it is all in the padding
                found.append(Detection(label, float(score), (left, top, right, bottom), i, features))
        return Detections(found[: checked_count(count)], picture)

    async def candidates(
        self, picture: Picture, threshold: float | None = None, overlap: float | None = None
    ) -> Candidates:
        """The candidates after suppression, in the picture's pixels, with boxes that may reach beyond it."""
        threshold, overlap = self._fraction("threshold", threshold), self._fraction("overlap", overlap)
        inputs, region = self._feed.of_picture(picture)
        candidates = self._decoder.read(await self._run(inputs), -np.inf if self._calibrate else threshold)
        if self._calibrate:
            candidates = candidates._replace(
                scores=self._calibrate(candidates.scores, candidates.classes)
            ).best(threshold)
        if overlap < 1:
            candidates = suppressed(candidates, overlap, self.spec["suppression"])
        return candidates._replace(points=region.place(candidates.points))

    def _fraction(self, name: str, given: float | None) -> float:
        """A call's option from 0 to 1, or else the spec's."""
        if given is not None and not (isinstance(given, Real) and 0 <= given <= 1):
            raise ArgumentError(f"{name} must be a number from 0 to 1, not {given!r:.60}")
        return float(self.spec[name] if given is None else given)
