"""Places the points of faces, hands and bodies."""

from collections.abc import Iterator
from itertools import product
from typing import Any, Self

import numpy as np

from litewebnn.errors import ArgumentError, ShapeError
from litewebnn.graph import Array
from litewebnn.runtime.report import Report
from litewebnn.tasks import boxes
from litewebnn.tasks.decoders import decoder_for
from litewebnn.tasks.detection import Detector
from litewebnn.tasks.feeds import PictureFeed
from litewebnn.tasks.figures import bounds, family_of
from litewebnn.tasks.parts import Parts
from litewebnn.tasks.pictures import Picture, Region
from litewebnn.tasks.results import Figure, Landmarks
from litewebnn.tasks.spec import Reading
from litewebnn.tasks.task import Task, checked_count

_SEARCHED = (1, 0), (1, 0.25), (1, -0.25), (1, 0.5), (2, 0), (3, 0)
"""With no detector, the windows to try for a figure: how many times smaller than the picture, and their turn."""
_SURE = 0.95
"""The score that it then needs in its last two looks: the model is fairly sure of some wrong ones, but not for long."""
_SAME = 0.5
"""Two figures whose boxes overlap more than this are one."""


class Landmarker(Task):
    kind = "landmarks"

    def __init__(self, parts: Parts, reading: Reading):
        super().__init__(parts, reading)
        found = next(((model, family) for model in parts.models if (family := family_of(model))), None)
        if not found:
            raise ShapeError(
                f"{self.model!r:.400} is not shaped as a model of landmarks that is known here: one of"
                " MediaPipe's for a face, a hand or a pose, or MoveNet"
            )
        self.model, self._family = found
        self._feed = PictureFeed(self.model, parts.range, self._family.range)
        self._models = [self._feed.model]
        detectors = {decoder.subject: model for model in parts.models if (decoder := decoder_for(model))}
        detector = self._family.subject and detectors.get(self._family.subject)
        if len(parts.models) > 1 and not detector:
            raise ArgumentError(f"no model that is given with it finds a {self._family.label} for this one")
        self._detector = _detector_of(Parts((detector,), {})) if detector else None

    @classmethod
    def fits(cls, parts: Parts) -> bool:
        return any(map(family_of, parts.models))

    async def compile(self, **options: Any) -> Self:
        if self._detector:
            await self._detector.compile(**options)
        return await super().compile(**options)

    @property
    def report(self) -> Report:
        return Report.total([self._detector.report, super().report]) if self._detector else super().report

    async def close(self) -> None:
        if self._detector:
            await self._detector.close()
        await super().close()

    async def __call__(self, given: Any, /, *, count: int | None = None) -> Landmarks:
        """The figures in a picture; at most `count`."""
        picture, family, most = await Picture.of(given), self._family, checked_count(count)
        if self._detector and family.around_guess:
            guesses = (await self._detector.guesses(picture)).points[:most]
            found = [await self._look(picture, family.around_guess(guess)) for guess in guesses]
        else:
            found = await self._search(picture)
        found = sorted((each for each in found if each[1] >= family.threshold), key=lambda each: -each[1])
        corners = np.array([bounds(points[: family.shown]) for points, _ in found]).reshape(-1, 2, 2)
        figures = []
        for i in boxes.firsts(boxes.Guesses(corners, *np.zeros((2, len(found)))), _SAME)[:most]:
            (points, score), box = found[i], tuple(corners[i].clip(0, picture.size).ravel().tolist())
            figures.append(Figure(family.label, score, box, points[: family.shown], family.lines))
        return Landmarks(figures, picture)

    async def _look(self, picture: Picture, region: Region) -> tuple[Array, float]:
        rgba = picture.crop(region, *self._feed.size, smooth=not self._family.subject)
        outputs = await self._run(self._feed.of_rgba(rgba))
        points, score = self._family.read(outputs, self._feed.size)
        return region.place(points), score

    async def _search(self, picture: Picture) -> list[tuple[Array, float]]:
        """A first look needs only to be near: the next ones are at the region that its points ask for."""
        around, threshold = self._family.around_points, self._family.threshold
        if not around:
            return [await self._look(picture, picture.letterboxed(*self._feed.size))]
        for times, turns in _SEARCHED:
            found = []
            for window in _windows(picture, max(picture.size) / times):
                points, score = await self._look(picture, window._replace(angle=turns * 2 * np.pi))
                scores = [score]
                while len(scores) < 4 and score >= threshold and around(points).width >= 1:
                    points, score = await self._look(picture, around(points))
                    scores.append(score)
                found += [(points, score)] if min(scores[-2:]) >= _SURE else []
            if found:
                return [max(found, key=lambda each: each[1])]
        return []


def _detector_of(parts: Parts) -> Detector:
    return Detector(parts, *Detector.readings(parts))


def _windows(picture: Picture, side: float) -> Iterator[Region]:
    """Squares that cover the picture, each half over the next."""

    def centres(length: int) -> list[float]:
        steps = int(np.ceil(2 * (length - side) / side - 1e-6))
        return [*np.linspace(side / 2, length - side / 2, steps + 1)] if steps > 0 else [length / 2]

    return (Region(x, y, side, side) for x, y in product(*map(centres, picture.size)))
