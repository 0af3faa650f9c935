"""The rotated squares that models of landmarks look at, and the rules by which MediaPipe chooses them.

A square is a row of four: the x and y of its centre, its side, and its clockwise angle. A point is a row of two.
The functions take and give a row for each of any number of figures, unless they say otherwise.
"""

import numpy as np

from litewebnn import ops
from litewebnn.graph import Operand
from litewebnn.tasks import boxes
from litewebnn.tasks.boxes import columns
from litewebnn.tasks.regions import Region, axes

_PALM_ROTATION = 90
"""The rotation of a hand's crop in radians, so 27 degrees past upright.

MediaPipe's tasks rotate a hand so, and its points move by 1% if we don't.
"""
_PALM = [0, 1, 2, 3, 5, 6, 9, 10, 13, 14, 17, 18]
"""The points of a hand that its next square is fitted to. The tips move too much."""


def region_of(square: Operand) -> Region:
    """The region of one square."""
    centre, side, angle = ops.split(square.reshape([4]), [2, 1, 1])
    return Region(centre, side.tile([2]), angle)


def upright(squares: Operand) -> Operand:
    """The boxes that the squares would be without their angles."""
    return boxes.corners(columns(squares, 0, 2), side_of(squares))


def side_of(squares: Operand) -> Operand:
    return columns(squares, 2, 1)


def bounds(points: Operand) -> list[Operand]:
    """The top left and the bottom right corner of one figure's points."""
    return [reduce(points, axes=[0], keep_dimensions=True) for reduce in (ops.reduce_min, ops.reduce_max)]


def around_detected_face(candidates: Operand) -> Operand:
    low, high, right_eye, left_eye = _first_points(candidates, 4)
    return _around_box(low, high, _angle_of(left_eye - right_eye), 1.5)


def around_detected_palm(candidates: Operand) -> Operand:
    low, high, wrist, _, knuckle = _first_points(candidates, 5)
    return _around_box(low, high, _angle_of(knuckle - wrist) + _PALM_ROTATION, 2.6, 0.5)


def around_detected_body(candidates: Operand) -> Operand:
    return _around_hips(*_first_points(candidates, 4)[2:])


def around_face(points: Operand) -> Operand:
    """The square for one face's points."""
    low, high = bounds(points)
    return _around_box(low, high, _angle_of(points.gather([263]) - points.gather([33])), 1.5)


def around_hand(points: Operand) -> Operand:
    """The square for one hand's points."""
    up = points.like([[-1, 0.25, 0.5, 0.25]]) @ points.gather([0, 5, 9, 13])  # from the wrist to the knuckles
    angle = _angle_of(up) + np.pi / 2
    rotation = axes(angle)
    low, high = bounds(points.gather(_PALM) @ rotation.transpose())
    return _square((low + high) / 2 @ rotation, high - low, angle, 2, 0.1)


def around_body(points: Operand) -> Operand:
    """The square for one person's points. The model gives two more of them just for this."""
    return _around_hips(points.gather([33]), points.gather([34]))


def _first_points(candidates: Operand, count: int) -> list[Operand]:
    """The two corners of a detector's boxes, and then its features."""
    return [columns(candidates, 2 * i, 2) for i in range(count)]


def _length_of(vectors: Operand) -> Operand:
    return vectors.reduce_l2(axes=[1], keep_dimensions=True)


def _angle_of(vectors: Operand) -> Operand:
    """atan2(y, x), which no graph operator gives. The first guess is within 0.34, and each step cubes the error."""
    x, y = ops.split(vectors / _length_of(vectors).clamp(min_value=1e-12), 2, axis=1)
    angle = (1 - x) * ops.where(y.lesser(y.like(0)), y.like(-np.pi / 2), y.like(np.pi / 2))
    for _ in range(2):
        angle = angle + y * angle.cos() - x * angle.sin()
    return angle


def _square(centre: Operand, sides: Operand, angle: Operand, scale: float, rise: float = 0) -> Operand:
    """A box made `scale` times as large, and moved toward its own top by `rise` times its height."""
    if rise:
        centre = centre + ops.concat([angle.sin(), -angle.cos()], 1) * (columns(sides, 1, 1) * rise)
    return ops.concat([centre, sides.reduce_max(axes=[1], keep_dimensions=True) * scale, angle], 1)


def _around_box(low: Operand, high: Operand, angle: Operand, scale: float, rise: float = 0) -> Operand:
    return _square((low + high) / 2, high - low, angle, scale, rise)


def _around_hips(hips: Operand, top: Operand) -> Operand:
    up = top - hips
    return ops.concat([hips, _length_of(up) * 2.5, _angle_of(up) + np.pi / 2], 1)
