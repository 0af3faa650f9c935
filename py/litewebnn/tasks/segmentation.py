"""Gives each pixel of a picture a class."""

from typing import Any

import numpy as np

from litewebnn.errors import ShapeError
from litewebnn.io.pixels import axes_of
from litewebnn.model import Model
from litewebnn.tasks.feeds import PictureFeed
from litewebnn.tasks.labels import classes_of_map, name_of, settle_labels
from litewebnn.tasks.parts import Parts
from litewebnn.tasks.pictures import Picture
from litewebnn.tasks.ports import is_real, picture_size
from litewebnn.tasks.results import Segmentation
from litewebnn.tasks.scores import chances
from litewebnn.tasks.spec import Reading
from litewebnn.tasks.task import Task

_COARSEST = 16
"""The most pixels across that one of a map's may stand for."""


class Segmenter(Task):
    kind = "segmentation"

    def __init__(self, parts: Parts, reading: Reading):
        super().__init__(parts, reading)
        # A fourth channel is the last frame's mask, in MediaPipe's models of video.
        self._has_memory = axes_of(self.model.inputs[0].shape).get("c") == 4 if self.model.inputs else False
        self._feed = PictureFeed(self.model, parts.range, (0, 1) if self._has_memory else None)
        if not (found := _map_of(self.model)):
            raise ShapeError(f"no output of {self.model!r:.400} is a map of its picture")
        self._output, self._is_planar, channels = found
        info = self.model.outputs[self._output]
        self._has_scores = channels > 1 or is_real(info)
        count = max(channels, 2) if self._has_scores else classes_of_map(self.model, self._output)
        family = "foreground" if self._has_scores and channels == 1 else None
        self.labels = settle_labels(self.spec, parts.labels, info.labels, count, family=family)
        self._models = [self._feed.model]

    @classmethod
    def fits(cls, parts: Parts) -> bool:
        """Three channels with no labels may as well be a picture."""
        found = len(parts.model.outputs) == 1 and _map_of(parts.model)
        return bool(found and (found[2] != 3 or parts.labels or parts.model.labels))

    async def __call__(self, given: Any, /) -> Segmentation:
        picture = await Picture.of(given)
        rgba = picture.crop(picture.whole, *self._feed.size)
        if self._has_memory:
            rgba[..., 3] = 0
        output = np.atleast_3d((await self._run(self._feed.of_rgba(rgba)))[self._output][0])
        output = output.transpose(1, 2, 0) if self._is_planar else output
        if self._has_scores:
            return Segmentation(chances(output), self.labels, picture)
        labels = tuple(name_of(self.labels, i) for i in range(max(len(self.labels), int(output.max()) + 1)))
        return Segmentation(output[..., 0].clip(0), labels, picture)


def _map_of(model: Model) -> tuple[int, bool, int] | None:
    """The first output that has the picture's proportions, whether its channels come first, and how many."""
    width, height = picture_size(model) or (0, 0)

    def is_map(rows: int, columns: int) -> bool:
        is_alike = abs(rows * width - columns * height) <= max(width, height)
        return is_alike and min(rows, columns) > 1 and rows * _COARSEST >= height > 0

    for i, info in enumerate(model.outputs):
        shape = (*info.shape, 1) if len(info.shape) == 3 else info.shape
        if len(shape) == 4 and shape[0] == 1:
            is_last, is_first = is_map(*shape[1:3]), is_map(*shape[2:])
            if is_first and not (is_last and shape[1] >= shape[3]):
                return i, True, shape[1]
            if is_last:
                return i, False, shape[3]
    return None
