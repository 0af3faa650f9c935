"""Each family of landmark models: how to know it, how to read it, and which square of a picture it wants."""

from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import NamedTuple

from litewebnn import ops
from litewebnn.graph import Operand
from litewebnn.io.ranges import Range
from litewebnn.model import Model
from litewebnn.tasks.boxes import columns
from litewebnn.tasks.landmarks import refinement, squares
from litewebnn.tasks.landmarks.outputs import Role
from litewebnn.tasks.ports import picture_size


class Points(NamedTuple):
    """`xy` goes from 0 to 1 across the model's input. `z` is a column, in widths of the input."""

    xy: Operand
    z: Operand | None = None
    visibility: Operand | None = None


class LandmarkFamily(NamedTuple):
    name: str
    label: str
    roles: Mapping[str, Role]
    read: Callable[[Mapping[str, Operand], Operand], Points]
    """A function of the outputs by role, and of the input's width and height in their units."""
    shown: int
    """The most points that are for the caller."""
    lines: tuple[tuple[int, int], ...] = ()
    around_points: Callable[[Operand], Operand] | None = None
    """The square that the model wants, from its own points. With none, it takes all of a picture."""
    subject: str | None = None
    around_candidates: Callable[[Operand], Operand] | None = None
    """The squares that the model wants, from the numbers of a detector of `subject`."""
    range: Range = (0, 1)
    units: str = "pixels"
    threshold: float = 0.5
    """The least score of a figure, and the least visibility of a point that isn't hidden."""
    overlap: float = 0.5
    """The overlap above which the detector's boxes are taken for one."""
    has_logit: bool = False
    """Whether the presence that the maker's own model gives is a logit, and not a probability."""
    is_sized_by_square: bool = False
    """Whether smoothing measures speeds by the side of the figure's square, and not by the bounds of its points."""
    overconfident_size: tuple[int, int] | None = None
    """The input size of an early version that is sure of figures in wrong places, and so needs a detector."""


def family_of(model: Model) -> LandmarkFamily | None:
    if not picture_size(model):
        return None
    if any(info.shape == (1, 1, 17, 3) for info in model.outputs):
        return _MOVENET
    for family in _FACE, _HAND, _POSE:
        if all(role.candidates(model) for role in family.roles.values() if role.need == "required"):
            return family
    return None


_HAND_DEPTH = 0.4
"""What MediaPipe divides a hand's z by."""


def _face(outputs: Mapping[str, Operand], span: Operand) -> Points:
    xy, z = _xy_and_rest(outputs["points"], 3)
    xy, z = refinement.by_attention(xy, z, outputs)
    return Points(xy / span, z / ops.item(span, 0))


def _hand(outputs: Mapping[str, Operand], span: Operand) -> Points:
    xy, z = _xy_and_rest(outputs["points"], 3)
    return Points(xy / span, z / (ops.item(span, 0) * _HAND_DEPTH))


def _pose(outputs: Mapping[str, Operand], span: Operand) -> Points:
    xy, rest = _xy_and_rest(outputs["points"], 5)
    xy = refinement.by_heatmap(xy / span, outputs["heatmap"]) if "heatmap" in outputs else xy / span
    return Points(xy, columns(rest, 0, 1) / ops.item(span, 0), columns(rest, 1, 1).sigmoid())


def _joints(outputs: Mapping[str, Operand], span: Operand) -> Points:
    yx, scores = _xy_and_rest(outputs["points"], 3)
    return Points(yx.reverse(axes=[1]), visibility=scores)


def _xy_and_rest(output: Operand, width: int) -> list[Operand]:
    """The first two columns of an output that has `width` numbers for each point, and the others."""
    return ops.split(output.reshape([output.size // width, width]), [2, width - 2], axis=1)


def _paths(*paths: list[int]) -> tuple[tuple[int, int], ...]:
    return tuple(pair for path in paths for pair in pairwise(path))


_POINTS = r"^(?!.*world).*(landmark|xyz|ld_|point|joint|mesh)"
_PRESENCE = r"^(?!.*(handed|left|right|tongue)).*(presen|flag|score|conf)"
"""Words that converted models have in the names of these outputs, and those of the outputs that have their sizes."""

_FACE = LandmarkFamily(
    "mediapipe_face",
    "face",
    {
        "points": Role((468 * 3, 478 * 3), 0, _POINTS),
        "presence": Role((1,), 1, _PRESENCE),
        "lips": Role((80 * 2,), 1, "lips", "refining"),
        "left_eye": Role((71 * 2,), 2, "left", "refining"),
        "right_eye": Role((71 * 2,), 3, "right", "refining"),
        "left_iris": Role((5 * 2,), 4, "left", "refining"),
        "right_iris": Role((5 * 2,), 5, "right", "refining"),
    },
    _face,
    478,
    (),
    squares.around_face,
    "face",
    squares.around_detected_face,
    has_logit=True,
)
_HAND = LandmarkFamily(
    "mediapipe_hand",
    "hand",
    {
        "points": Role((21 * 3,), 0, _POINTS),
        "presence": Role((1,), 1, _PRESENCE),
        "handedness": Role((1,), 2, "handed|right", "extra"),
        "world": Role((21 * 3,), 3, "world", "extra"),
    },
    _hand,
    21,
    _paths([1, 0, 5, 9, 13, 17, 0], *([*range(i, i + 4)] for i in range(1, 21, 4))),
    squares.around_hand,
    "palm",
    squares.around_detected_palm,
    overlap=0.3,
    overconfident_size=(256, 256),
)
_POSE = LandmarkFamily(
    "mediapipe_pose",
    "person",
    {
        "points": Role((39 * 5,), 0, _POINTS),
        "presence": Role((1,), 1, _PRESENCE),
        "heatmap": Role((64 * 64 * 39,), 3, "heat", "refining"),
        "world": Role((39 * 3,), 4, "world", "extra"),
    },
    _pose,
    33,
    _paths([19, 15, 13, 11, 12, 14, 16, 20], [11, 23, 25, 27, 31], [12, 24, 26, 28, 32], [23, 24]),
    squares.around_body,
    "person",
    squares.around_detected_body,
    is_sized_by_square=True,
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
