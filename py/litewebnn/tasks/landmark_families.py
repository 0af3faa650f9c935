"""Each family of landmark models: how to know it, how to read it, and which region of a picture it wants."""

from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from litewebnn.graph import Array
from litewebnn.io.ranges import Range
from litewebnn.model import Model
from litewebnn.tasks import refinement
from litewebnn.tasks.decoder import Size
from litewebnn.tasks.landmark_outputs import Role
from litewebnn.tasks.pictures import Region
from litewebnn.tasks.ports import picture_size


class LandmarkFamily(NamedTuple):
    name: str
    label: str
    roles: Mapping[str, Role]
    read: Callable[[dict[str, Array], Size], Array]
    """A function from the outputs by role, and the input's size in their units, to points from 0 to 1 across it."""
    shown: int
    """How many of those points are for the caller."""
    lines: tuple[tuple[int, int], ...] = ()
    around_points: Callable[[Array], Region] | None = None
    """The region that the model wants, from its own points. With none, it takes all of a picture."""
    subject: str | None = None
    around_candidate: Callable[[Array], Region] | None = None
    """The region that the model wants, from the points of a detector of `subject`."""
    range: Range = (0, 1)
    units: str = "pixels"
    threshold: float = 0.5
    overlap: float = 0.5
    """The overlap above which the detector's boxes are taken for one."""
    has_logit: bool = False
    """Whether the presence that the maker's own model gives is a logit, and not a probability."""
    needs_exact_crops: bool = False
    """Whether its points move by many pixels if a crop is rounded otherwise than by MediaPipe."""


def family_of(model: Model) -> LandmarkFamily | None:
    if not picture_size(model):
        return None
    if any(info.shape == (1, 1, 17, 3) for info in model.outputs):
        return _MOVENET
    for family in _FACE, _HAND, _POSE:
        if all(role.candidates(model) for role in family.roles.values() if role.is_needed):
            return family
    return None


def _face(outputs: dict[str, Array], size: Size) -> Array:
    return refinement.by_attention(outputs["points"].reshape(-1, 3)[:, :2], outputs) / size


def _hand(outputs: dict[str, Array], size: Size) -> Array:
    return outputs["points"].reshape(-1, 3)[:, :2] / size


def _pose(outputs: dict[str, Array], size: Size) -> Array:
    points = outputs["points"].reshape(-1, 5)[:, :2] / size
    if "heatmap" not in outputs:
        return points
    logits = outputs["heatmap"].squeeze()
    return refinement.by_heatmap(points, logits.transpose(1, 2, 0) if len(logits) == len(points) else logits)


def _joints(outputs: dict[str, Array], size: Size) -> Array:
    return outputs["points"].reshape(17, 3)[:, 1::-1]


def _tilt(left: Array, right: Array) -> float:
    """The angle of an instance in which these two points are level."""
    return float(np.arctan2(*(right - left)[::-1]))


def _lean(below: Array, above: Array) -> float:
    """The angle of an instance in which the second point is straight above the first."""
    return _tilt(below, above) + np.pi / 2


def _square(centre: Array, sides: Array, angle: float, scale: float, rise: float = 0) -> Region:
    """A box made `scale` times as large, and moved toward its own top by `rise` times its height."""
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


_POINTS = r"^(?!.*world).*(landmark|xyz|ld_|point|joint|mesh)"
_PRESENCE = r"^(?!.*(handed|left|right|tongue)).*(presen|flag|score|conf)"
"""Words that converted models have in the names of these outputs, and those of the outputs that have their sizes."""

_PALM_ROTATION = 90
"""The rotation of a hand's crop in radians, so 27 degrees past upright.

MediaPipe's tasks rotate a hand so, and its points move by 1% if we don't.
"""

_FACE = LandmarkFamily(
    "mediapipe_face",
    "face",
    {
        "points": Role((468 * 3, 478 * 3), 0, _POINTS),
        "presence": Role((1,), 1, _PRESENCE),
        "lips": Role((80 * 2,), 1, "lips", is_needed=False),
        "left_eye": Role((71 * 2,), 2, "left", is_needed=False),
        "right_eye": Role((71 * 2,), 3, "right", is_needed=False),
        "left_iris": Role((5 * 2,), 4, "left", is_needed=False),
        "right_iris": Role((5 * 2,), 5, "right", is_needed=False),
    },
    _face,
    478,
    (),
    lambda points: _around_box(bounds(points), _tilt(points[33], points[263]), 1.5),
    "face",
    lambda candidate: _around_box(candidate[:2], _tilt(candidate[2], candidate[3]), 1.5),
    has_logit=True,
)
_HAND = LandmarkFamily(
    "mediapipe_hand",
    "hand",
    {"points": Role((21 * 3,), 0, _POINTS), "presence": Role((1,), 1, _PRESENCE)},
    _hand,
    21,
    _paths([1, 0, 5, 9, 13, 17, 0], *([*range(i, i + 4)] for i in range(1, 21, 4))),
    _around_hand,
    "palm",
    lambda candidate: _around_box(
        candidate[:2], _tilt(candidate[2], candidate[4]) + _PALM_ROTATION, 2.6, 0.5
    ),
    overlap=0.3,
)
_POSE = LandmarkFamily(
    "mediapipe_pose",
    "person",
    {
        "points": Role((39 * 5,), 0, _POINTS),
        "presence": Role((1,), 1, _PRESENCE),
        "heatmap": Role((64 * 64 * 39,), 3, "heat", is_needed=False),
    },
    _pose,
    33,
    _paths([19, 15, 13, 11, 12, 14, 16, 20], [11, 23, 25, 27, 31], [12, 24, 26, 28, 32], [23, 24]),
    lambda points: _around_body(points[33], points[34]),
    "person",
    lambda candidate: _around_body(candidate[2], candidate[3]),
    needs_exact_crops=True,
)
_MOVENET = LandmarkFamily(
    "movenet",
    "person",
    {"points": Role((17 * 3,), 0, _POINTS)},
    _joints,
    17,
    _paths([9, 7, 5, 6, 8, 10], [5, 11, 13, 15], [6, 12, 14, 16], [11, 12]),
    range=(0, 255),
    units="fractions",
    threshold=0.2,
)
FAMILIES = _FACE, _HAND, _POSE, _MOVENET
