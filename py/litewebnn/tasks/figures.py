"""Each family of landmark models: how to know it, how to read it, and which region of a picture it wants."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from litewebnn.graph import Array
from litewebnn.io.ranges import Range
from litewebnn.model import Model
from litewebnn.tasks.pictures import Region
from litewebnn.tasks.ports import picture_size, size_of
from litewebnn.tasks.scores import sigmoid

Size = tuple[int, int]


class Family(NamedTuple):
    label: str
    read: Callable[[list[Array], Size], tuple[Array, float]]
    """From the outputs, the points from 0 to 1 across the input, and the chance that there is a figure."""
    shown: int
    """How many of those points are for the caller."""
    lines: tuple[tuple[int, int], ...] = ()
    around_points: Callable[[Array], Region] | None = None
    """The region that the model wants, from its own points. With none, it takes all of a picture."""
    subject: str | None = None
    around_guess: Callable[[Array], Region] | None = None
    """That region from the points of a detector of `subject`."""
    range: Range = (0, 1)
    threshold: float = 0.5


def family_of(model: Model) -> Family | None:
    sizes = [size_of(info) for info in model.outputs] if picture_size(model) else []
    if sizes and model.outputs[0].shape == (1, 1, 17, 3):
        return _MOVENET
    return next((family for size, family in _MEDIAPIPE.items() if size in sizes and 1 in sizes), None)


def _first(outputs: list[Array], *sizes: int) -> Array:
    return next(array.ravel() for array in outputs if array.size in sizes)


def _face(outputs: list[Array], size: Size) -> tuple[Array, float]:
    """The model with attention gives its irises apart from the mesh."""
    mesh = _first(outputs, 468 * 3, 478 * 3).reshape(-1, 3)[:, :2]
    irises = [array.reshape(5, 2) for array in outputs if array.size == 10]
    return np.concatenate([mesh, *irises]) / size, sigmoid(_first(outputs, 1)).item()


def _hand(outputs: list[Array], size: Size) -> tuple[Array, float]:
    return _first(outputs, 63).reshape(-1, 3)[:, :2] / size, _first(outputs, 1).item()


def _pose(outputs: list[Array], size: Size) -> tuple[Array, float]:
    return _first(outputs, 195).reshape(-1, 5)[:, :2] / size, _first(outputs, 1).item()


def _joints(outputs: list[Array], size: Size) -> tuple[Array, float]:
    rows = outputs[0].reshape(17, 3)
    return rows[:, 1::-1], float(rows[:, 2].mean())


def _tilt(left: Array, right: Array) -> float:
    """The angle of a figure in which these two points are level."""
    return float(np.arctan2(*(right - left)[::-1]))


def _lean(below: Array, above: Array) -> float:
    """That of one in which the second is straight above the first."""
    return _tilt(below, above) + np.pi / 2


def _square(centre: Array, sides: Array, angle: float, scale: float, rise: float = 0) -> Region:
    """A box made `scale` times as large, and moved toward its own top by so much of its height."""
    x, y = centre - Region(0, 0, 1, 1, angle).axes[1] * sides[1] * rise
    return Region(x, y, scale * sides.max(), scale * sides.max(), angle)


def _around_box(corners: Array, angle: float, scale: float, rise: float = 0) -> Region:
    return _square(corners.mean(axis=0), corners[1] - corners[0], angle, scale, rise)


def bounds(points: Array) -> Array:
    return np.stack([points.min(axis=0), points.max(axis=0)])


def _around_hand(points: Array) -> Region:
    angle = _lean(points[0], np.average(points[[5, 9, 13]], axis=0, weights=[1, 2, 1]))
    axes = Region(0, 0, 1, 1, angle).axes
    low, high = bounds(points[[0, 1, 2, 3, 5, 6, 9, 10, 13, 14, 17, 18]] @ axes.T)  # the tips move too much
    return _square((low + high) / 2 @ axes, high - low, angle, 2, 0.1)


def _around_body(hips: Array, top: Array) -> Region:
    return _square(hips, np.full(2, 2 * np.linalg.norm(top - hips)), _lean(hips, top), 1.25)


def _paths(*paths: list[int]) -> tuple[tuple[int, int], ...]:
    return tuple(pair for path in paths for pair in pairwise(path))


_FACE = Family(
    "face",
    _face,
    478,
    (),
    lambda points: _around_box(bounds(points), _tilt(points[33], points[263]), 1.5),
    "face",
    lambda guess: _around_box(guess[:2], _tilt(guess[2], guess[3]), 1.5),
)
_HAND = Family(
    "hand",
    _hand,
    21,
    _paths([1, 0, 5, 9, 13, 17, 0], *([*range(i, i + 4)] for i in range(1, 21, 4))),
    _around_hand,
    "palm",
    lambda guess: _around_box(guess[:2], _lean(guess[2], guess[4]), 2.6, 0.5),
)
_POSE = Family(
    "person",
    _pose,
    33,
    _paths([19, 15, 13, 11, 12, 14, 16, 20], [11, 23, 25, 27, 31], [12, 24, 26, 28, 32], [23, 24]),
    lambda points: _around_body(points[33], points[34]),
    "person",
    lambda guess: _around_body(guess[2], guess[3]),
)
_MEDIAPIPE = {468 * 3: _FACE, 478 * 3: _FACE, 21 * 3: _HAND, 39 * 5: _POSE}
"""By the size of the output that has the points."""
_MOVENET = Family(
    "person",
    _joints,
    17,
    _paths([9, 7, 5, 6, 8, 10], [5, 11, 13, 15], [6, 12, 14, 16], [11, 12]),
    range=(0, 255),
    threshold=0.2,
)
