"""`Decoder`: what a task needs to know of a family of detectors."""

from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

import numpy as np

from litewebnn.graph import Array, Operand
from litewebnn.io.ranges import Range
from litewebnn.tasks.boxes import Candidates, Suppression
from litewebnn.tasks.feeds.picture import Fit
from litewebnn.tasks.spec import Fact, Reading

Size = tuple[int, int]


class Decoder(NamedTuple):
    read: Callable[[list[Operand]], Candidates]
    """A function from the outputs to all the candidates, with coordinates from 0 to 1 across the input."""
    threshold: float
    overlap: float = 1
    """The overlap above which a box is suppressed. It is 1 for a model that gives each thing once."""
    suppression: Suppression = "within a class"
    fit: Fit = Fit(padding=128)
    range: Range | None = None
    classes: int | None = None
    subject: str | None = None
    """The one class, where the family tells it."""
    numbering: Literal["ssd", "yolo"] | None = "ssd"
    """The numbering of its classes, as `settle_labels` takes it. With None, class 0 may be the background."""
    tiles: int = 1
    """How many tiles span a large photo by default."""
    reading: Reading | None = None
    """The evidence for the family, where being able to make the decoder is evidence enough."""
    facts: Mapping[str, Fact] = {}
    """What else was settled about the outputs, for the spec."""


def cell_centres(size: Size, grids: Mapping[int, int]) -> Array:
    """The centres of anchors, from 0 to 1. `grids` has, for each stride, how many anchors there are in a cell."""
    found = []
    for stride, each in grids.items():
        xs, ys = ((np.arange(cells) + 0.5) / cells for cells in (-(-side // stride) for side in size))
        found.append(np.stack(np.meshgrid(xs, ys), axis=2).reshape(-1, 2).repeat(each, axis=0))
    return np.concatenate(found)
