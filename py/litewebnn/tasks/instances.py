"""Finds things in a picture, and gives each a mask of its own: a YOLO's instance segmentation."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from litewebnn import ops
from litewebnn.errors import ShapeError
from litewebnn.graph import Array, Operand, constant
from litewebnn.io.resampling import Map
from litewebnn.tasks import boxes, yolos
from litewebnn.tasks.detection import BoxTask, Threshold
from litewebnn.tasks.forms import Made, Rows
from litewebnn.tasks.instance_masks import Instance, Instances
from litewebnn.tasks.parts import Parts
from litewebnn.tasks.pictures import Picture, paint
from litewebnn.tasks.pipeline import Tracer
from litewebnn.tasks.ports import summary
from litewebnn.tasks.regions import Region
from litewebnn.tasks.spec import Basis, Fact, Reading

_MOST_FOUND = 300


class _Painter:
    """The medium of a call: its picture, and the masks that it has painted, by row."""

    def __init__(self, picture: Picture):
        self.picture, self.size, self.crop = picture, picture.size, picture.crop
        self.immediate = picture.immediate
        self.masks: dict[int, Array] = {}

    def paint_thing(self, logits: Array, size: Array, row: Array, map: Sequence[int]) -> list[Array]:
        """Make a row's mask of that size, and give how many of its pixels are 0 and 1."""
        self.masks[int(row)], counts = paint(logits, Map(*map), *size.tolist())
        return [counts]


class InstanceSegmenter(BoxTask):
    kind = "instances"

    def __init__(self, parts: Parts, reading: Reading):
        head, prototypes = yolos.Head.with_extras(parts), yolos.prototypes_of(parts.model)
        if not head or not prototypes:
            raise ShapeError(
                f"{summary(parts.model)} doesn't give a YOLO's candidates and prototypes of masks"
            )
        super().__init__(parts, reading, yolos.decoder(parts, head))
        self._head, self._prototypes = head, prototypes
        self.spec.settle("head", Fact(head.family, reading.basis, reading.evidence))
        self.spec.settle(
            "prototypes", Fact(prototypes.channels, Basis.SHAPES, "its second output has that many maps")
        )

    async def __call__(
        self,
        given: Any,
        /,
        *,
        threshold: Threshold = None,
        overlap: float | None = None,
        count: int | None = None,
    ) -> Instances:
        """The things in a picture whose masks have any pixels. The options are those of a detector."""
        found: Instances = await self._answer(
            given, {"threshold": threshold, "overlap": overlap, "count": count}
        )
        return found

    def _trace(self, tracer: Tracer) -> dict[str, Any]:
        found, places, outputs, region = self._pass(
            tracer, Region.whole(tracer), *self._limits(tracer), _MOST_FOUND
        )
        used, thing = self._things(tracer, found)
        output, is_planar, count, width, height = self._prototypes
        weights, corners = self._head.extras(outputs, places, count), thing["box"].ceil()
        maps = outputs[output].reshape([count, height * width] if is_planar else [height * width, count])

        def paint_one(i: Operand, areas: Operand) -> list[Operand]:
            own, (low, high) = weights.gather(i.reshape([1])), ops.split(corners.gather(i), 2)
            logits = (own @ maps if is_planar else maps @ own.reshape([count, 1])).reshape([height, width])
            start = (low - region.centre) / region.size + 0.5
            inputs = [_window(logits, start, (high - low) / region.size), (high - low).cast("int32"), i]
            (counts,) = tracer.call("paint_thing", inputs, [((2,), "int32")], map=Map(width, height, 1, 2))
            return [boxes.with_row(areas, i, ops.item(counts, 1))]

        _, order = ops.top_k(used.cast("int32"), places.size)  # the rows that are used come first
        total = used.cast("int32").reduce_sum()
        (areas,) = tracer.each(
            total, lambda i, areas: paint_one(order.gather(i), areas), [constant([0] * places.size, "int32")]
        )
        thing |= {"mask_box": corners.cast("int32"), "mask": Made("masks")}
        return self._form(tracer, Rows(ops.only(used, areas), thing))

    async def _medium(self, given: Any) -> _Painter:
        return _Painter(await Picture.of(given))

    def _result(self, plain: dict[str, Any], medium: _Painter) -> Instances:
        def instance(box: Array, mask_box: Array, mask: Array, **rest: Any) -> Instance:
            return Instance(
                box=tuple(box.tolist()), mask_box=tuple(mask_box.tolist()), mask=mask.view(bool), **rest
            )

        return Instances((instance(**each) for each in plain["found"]), medium.picture)


def _window(map: Operand, start: Operand, span: Operand) -> Operand:
    """A part of a map, read linearly at as many cells as the map has. Its x and y are shares of the map's sides."""

    def weights(axis: int, cells: int) -> Operand:
        """The weight of each of the map's cells, for each of the window's."""
        centres = ops.item(span, axis) * (np.arange(cells)[:, None] + 0.5) + ops.item(start, axis) * cells
        return (1 - ((centres - 0.5).clamp(min_value=0, max_value=cells - 1) - np.arange(cells)).abs()).relu()

    height, width = map.shape
    return weights(1, height) @ map @ ops.transpose(weights(0, width))
