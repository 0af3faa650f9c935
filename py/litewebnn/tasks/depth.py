"""Tells how far each part of a picture is, by a model of depth."""

from typing import Any

from litewebnn import ops
from litewebnn.errors import ShapeError
from litewebnn.io.ultralytics import record_in
from litewebnn.model import Model
from litewebnn.tasks.depth_maps import Depth
from litewebnn.tasks.feeds import PictureFeed
from litewebnn.tasks.feeds.picture import Fit
from litewebnn.tasks.forms import AsTensor
from litewebnn.tasks.parts import Parts
from litewebnn.tasks.pictures import Picture
from litewebnn.tasks.pipeline import Tracer
from litewebnn.tasks.ports import is_real, summary
from litewebnn.tasks.regions import Region
from litewebnn.tasks.segmentation import map_of
from litewebnn.tasks.spec import Basis, Fact, Reading
from litewebnn.tasks.task import Task

_INVERSE_NAMES = "midas", "disp", "inverse", "inv_depth"
"""An output with one of these in its name is a disparity, which grows as things come nearer."""


class DepthEstimator(Task):
    kind = "depth"

    def __init__(self, parts: Parts, reading: Reading):
        super().__init__(parts, reading)
        self._output, self._is_planar, channels = map_of(self.model) or (0, False, 0)
        if channels != 1 or not is_real(self.model.outputs[self._output]):
            raise ShapeError(
                f"{summary(self.model)} doesn't give one real number for each part of its picture"
            )
        is_ultralytics = record_in(self.model.files).get("task") == "depth"
        self._feed = PictureFeed(
            self.model, parts.range, fit=Fit(sampling="centre") if is_ultralytics else None
        )
        self._feed.settle(self.spec)
        for name, fact in zip(("units", "nearer"), _meaning(self.model, self._output, is_ultralytics)):
            self.spec.settle(name, fact)
        self._models = [self._feed.model]

    async def __call__(self, given: Any, /) -> Depth:
        found: Depth = await self._answer(given, {})
        return found

    def _trace(self, tracer: Tracer) -> dict[str, Any]:
        output, size = self._feed.run(tracer)[0][self._output], Region.whole(tracer).size
        depth = output.reshape(output.shape[2:] if self._is_planar else output.shape[1:3])
        sides = {"width": ops.item(size, 0), "height": ops.item(size, 1)}
        return {"kind": self.kind, **sides, "depth": AsTensor(depth), "nearer": self.spec["nearer"]}

    def _result(self, plain: dict[str, Any], medium: Picture) -> Depth:
        return Depth(plain["depth"], plain["nearer"], medium)


def _meaning(model: Model, output: int, is_ultralytics: bool) -> tuple[Fact, Fact]:
    """The units of the map, and which way is nearer. A name such as "depth" tells neither: it is used for both ways."""
    if is_ultralytics:
        evidence = "as in Ultralytics' models of depth"
        return Fact("metres", Basis.METADATA, evidence), Fact("smaller", Basis.METADATA, evidence)
    units = Fact("relative", Basis.DEFAULT, "the file tells none, so compare numbers only within one picture")
    if word := next((word for word in _INVERSE_NAMES if word in model.outputs[output].name.lower()), None):
        return units, Fact(
            "larger", Basis.GRAPH, f'the output has "{word}" in its name, so it is an inverse depth'
        )
    return units, Fact("unknown", Basis.DEFAULT, "the file doesn't tell a distance from its inverse")
