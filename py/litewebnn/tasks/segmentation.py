"""Gives each pixel of a picture a class."""

from typing import Any

import numpy as np

from litewebnn.errors import ShapeError
from litewebnn.graph import Array
from litewebnn.io.pixels import axes_of
from litewebnn.model import Model
from litewebnn.tasks.feeds import PictureFeed, is_real, picture_size
from litewebnn.tasks.parts import Parts
from litewebnn.tasks.pictures import Picture, mixed, neighbours
from litewebnn.tasks.results import Segmentation
from litewebnn.tasks.scores import chances
from litewebnn.tasks.task import Task

_COARSEST = 16
"""The most pixels across that one of a map's may stand for."""
_FINEST = 1024
"""The longest side at which classes are decided. A larger mask repeats them."""


class Segmenter(Task):
    kind = "segmentation"

    def __init__(self, parts: Parts):
        super().__init__(parts)
        # A fourth channel is the last frame's mask, in MediaPipe's models of video.
        self._has_memory = axes_of(self.model.inputs[0].shape).get("c") == 4 if self.model.inputs else False
        self._feed = PictureFeed(self.model, parts.range, (0, 1) if self._has_memory else None)
        if not (found := _map_of(self.model)):
            raise ShapeError(f"no output of {self.model!r:.400} is a map of its picture")
        self._output, self._is_planar, channels = found
        info = self.model.outputs[self._output]
        self._has_scores = channels > 1 or is_real(info)
        labels = parts.labels or info.labels or ()
        if self._has_scores and channels == 1:
            labels = ("background", *labels) if len(labels) == 1 else labels or ("background", "foreground")
        if self._has_scores and parts.labels and len(labels) < channels:
            raise ShapeError(f"there are {len(labels)} labels, but the model has {channels} classes")
        self.labels = _filled(labels, channels)[: max(channels, 2)] if self._has_scores else labels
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
        scores = chances(output) if self._has_scores else None
        labels = self.labels if self._has_scores else _filled(self.labels, int(output.max()) + 1)

        def make_mask() -> Array:
            classes = output[..., 0].clip(0) if scores is None else _classes(scores, picture)
            mask = classes.astype(np.min_scalar_type(len(labels) - 1))
            for axis, side in (1, picture.width), (0, picture.height):
                mask = mask.take((2 * np.arange(side) + 1) * mask.shape[axis] // (2 * side), axis)
            return mask

        return Segmentation(make_mask, labels, scores, picture)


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


def _classes(scores: Array, picture: Picture) -> Array:
    """Decided after the scores are scaled up, so that edges are smooth. Only classes that win somewhere contend."""
    is_single = scores.shape[2] == 1
    present = np.flatnonzero(np.bincount(scores.argmax(axis=2).ravel()))
    planes = np.ascontiguousarray(scores.transpose(2, 0, 1)[present], np.float32)
    zoom = min(_FINEST / max(picture.size), 1)
    for axis, side in (2, picture.width), (1, picture.height):
        count, own = max(round(side * zoom), 1), planes.shape[axis]
        first, second, weight = neighbours((np.arange(count) + 0.5) * own / count, own)
        planes = mixed(
            planes.take(first, axis), planes.take(second, axis), weight if axis == 2 else weight[:, None]
        )
    classes: Array = planes[0] > 0.5 if is_single else present[planes.argmax(axis=0)]
    return classes


def _filled(labels: tuple[str, ...], count: int) -> tuple[str, ...]:
    return (*labels, *map(str, range(len(labels), count)))
