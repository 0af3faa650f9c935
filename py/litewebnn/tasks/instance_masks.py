"""The answer of a task of instances."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from litewebnn.graph import Array
from litewebnn.tasks import drawing
from litewebnn.tasks.drawing import Mark, Scene
from litewebnn.tasks.results import BoundingBox, Located, name_of


class Instance(NamedTuple):
    """A thing with its `mask`, which is True on its pixels. That covers `mask_box`, the whole pixels of its `box`."""

    label: str
    score: float
    box: BoundingBox
    number: int
    mask_box: tuple[int, int, int, int]
    mask: Array


class Instances(Located[Instance]):
    """The things in a picture with their masks, best first."""

    kind = "instances"

    @cached_property
    def mask(self) -> Array:
        """At the picture's size: 0, or 1 plus the place of the pixel's thing in this list. A small one is on top."""
        mask = np.zeros(self.picture.size[::-1], np.min_scalar_type(len(self)))
        for i, each in sorted(enumerate(self), key=lambda pair: -np.count_nonzero(pair[1].mask)):
            left, top, right, bottom = each.mask_box
            mask[top:bottom, left:right][each.mask] = i + 1
        return mask

    def _plain(self, thing: Instance) -> dict[str, Any]:
        return thing._asdict() | {"mask": thing.mask.view(np.uint8)}

    def scene(self) -> Scene:
        marks = [Mark(drawing.color(i + 1), f"{name_of(x)} {x.score:.2f}", x.box) for i, x in enumerate(self)]
        return Scene(self.picture, marks, self.mask)
