"""What the demos do with pictures, and with the guesses of MediaPipe's detectors."""

from typing import Any

import js
import numpy as np

import litewebnn as lw
from litewebnn.browser.pictures import ready_to_shrink
from litewebnn.io.ranges import Range
from runner import Array, Runner, Settings

MIN_SCORE = 0.5
MIN_OVERLAP = 0.3
RANGES: dict[str, Range] = {"unit": (0, 1), "signed": (-1, 1), "bytes": (0, 255), "imagenet": "imagenet"}
"""By the names in range.html. Its other choice leaves it to the model's file."""


def crop(picture: Any, centre: Array, side: float, size: int, angle: float = 0) -> Any:
    """A square of the picture, turned upright from `angle`, on a canvas of `size`. Outside the picture it is black."""
    context = js.OffscreenCanvas.new(size, size).getContext("2d", alpha=False, willReadFrequently=True)
    context.imageSmoothingQuality = "medium"
    context.translate(size / 2, size / 2)
    context.rotate(-float(angle))
    context.scale(size / float(side), size / float(side))
    whole = lw.page.size(picture)
    source = ready_to_shrink(picture, *(round(length * size / side) for length in whole))
    context.drawImage(source, *(-centre).tolist(), *whole)
    return context.canvas


class Detector(Runner):
    """A model that makes a few guesses for each cell of some `grids`: a box, some points and a score."""

    def __init__(self, file: str, range: tuple[float, float], grids: list[tuple[int, int]]):
        super().__init__(lw.load(file).with_pixel_input(range=range))
        centres = ((np.mgrid[:cells, :cells][::-1].reshape(2, -1).T + 0.5) / cells for cells, _ in grids)
        self.anchors = np.concatenate(
            [xy.repeat(guesses, axis=0) for xy, (_, guesses) in zip(centres, grids)]
        )[:, None]

    async def find(self, settings: Settings, picture: Any) -> list[Array]:
        """For each thing found, points in the picture's pixels: two corners of its box, and then its features."""
        side, size = max(lw.page.size(picture)), self.model.inputs[0].shape[0]
        centre = np.array(lw.page.size(picture)) / 2
        offsets, logits = await self(settings, crop(picture, centre, side, size))
        points = offsets.reshape(len(self.anchors), -1, 2) / size
        middles, halves = points[:, :1] + self.anchors, points[:, 1:2] / 2
        guesses = np.concatenate([middles - halves, middles + halves, points[:, 2:] + self.anchors], axis=1)
        return merged((guesses - 0.5) * side + centre, 1 / (1 + np.exp(-logits.ravel().clip(-80, 80))))


def merged(guesses: Array, scores: Array) -> list[Array]:
    """One for each group of guesses whose boxes overlap: their mean, weighted by score."""
    keep = (scores >= MIN_SCORE) & (guesses[:, 1] > guesses[:, 0]).all(axis=1)
    guesses, scores, found = guesses[keep], scores[keep], []
    while scores.size:
        best, low, high = scores.argmax(), guesses[:, 0], guesses[:, 1]
        areas = (high - low).prod(axis=1)
        shared = (np.minimum(high, high[best]) - np.maximum(low, low[best])).clip(0).prod(axis=1)
        same = shared / (areas + areas[best] - shared) > MIN_OVERLAP
        found.append(np.average(guesses[same], axis=0, weights=scores[same]))
        guesses, scores = guesses[~same], scores[~same]
    return found
