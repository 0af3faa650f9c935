"""Finds things in a picture, and boxes them."""

from numbers import Real
from typing import Any

import numpy as np

from litewebnn.errors import ArgumentError, ShapeError
from litewebnn.tasks.boxes import Guesses
from litewebnn.tasks.decoders import decoder_for
from litewebnn.tasks.feeds import PictureFeed
from litewebnn.tasks.labels import name_of, settle_labels
from litewebnn.tasks.parts import Parts
from litewebnn.tasks.pictures import Picture
from litewebnn.tasks.results import Detection, Detections
from litewebnn.tasks.spec import Reading
from litewebnn.tasks.task import Task, checked_count
from litewebnn.tflite.anchors import classes_of_ssd


class Detector(Task):
    kind = "detection"

    def __init__(self, parts: Parts, reading: Reading):
        super().__init__(parts, reading)
        decoder = decoder_for(self.model)
        if not decoder:
            raise ShapeError(
                f"{self.model!r:.400} is not shaped as a detector that is known here: an SSD,"
                " one of MediaPipe's, or an Ultralytics YOLO. Run any other for its tensors, with lw.load and compile"
            )
        self._decoder, self._feed = decoder, PictureFeed(self.model, parts.range, decoder.range)
        own = (decoder.subject,) if decoder.subject else self.model.labels
        classes = decoder.classes or (classes_of_ssd(self.model.file) if self.model.file else None)
        family = "yolo" if decoder.is_gapless else "ssd"
        self.labels = settle_labels(self.spec, parts.labels, own, classes, family=family)
        self._models = [self._feed.model]

    @classmethod
    def fits(cls, parts: Parts) -> bool:
        return decoder_for(parts.model) is not None

    async def __call__(
        self, given: Any, /, *, threshold: float | None = None, count: int | None = None
    ) -> Detections:
        """The things with a score of `threshold` or more, by default the family's usual one; at most `count`."""
        picture = await Picture.of(given)
        found = []
        for points, score, number in zip(*await self.guesses(picture, threshold)):
            left, top, right, bottom = points[:2].clip(0, picture.size).ravel().tolist()
            i, features = int(np.rint(number)), tuple((x, y) for x, y in points[2:].tolist())
            label = name_of(self.labels, i)
            if left < right and top < bottom:  # or else it is all in the padding
                found.append(Detection(label, float(score), (left, top, right, bottom), i, features))
        return Detections(found[: checked_count(count)], picture)

    async def guesses(self, picture: Picture, threshold: float | None = None) -> Guesses:
        """In the picture's pixels, with boxes that may reach beyond it."""
        decoder, feed = self._decoder, self._feed
        if threshold is not None and not (isinstance(threshold, Real) and 0 <= threshold <= 1):
            raise ArgumentError(f"threshold must be a number from 0 to 1, not {threshold!r:.60}")
        region = picture.whole if decoder.padding is None else picture.letterboxed(*feed.size)
        rgba = picture.crop(region, *feed.size, decoder.padding or 0, decoder.is_smooth)
        outputs = await self._run(feed.of_rgba(rgba))
        guesses = decoder.read(outputs, decoder.threshold if threshold is None else threshold)
        return guesses._replace(points=region.place(guesses.points))
