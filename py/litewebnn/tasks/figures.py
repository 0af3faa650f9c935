"""The answer of a task of landmarks."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from litewebnn import ops
from litewebnn.graph import Array, Operand
from litewebnn.tasks import drawing
from litewebnn.tasks.drawing import Mark, Scene
from litewebnn.tasks.forms import Chosen
from litewebnn.tasks.results import BoundingBox, Located


class Figure(NamedTuple):
    """A face, a hand or a person. `points` is [count, 2], of x and y, and `lines` are the pairs that join.

    The later fields are None unless the model gives them. `hidden` has the numbers of the points whose `visibility` is
    low or that are outside the picture: no line reaches those, nor a `box` but a YOLO's. `depth` is each point's z in
    pixels, and `world` is [count, 3], in metres. A tracker gives a figure the same `id` while it follows it.
    """

    label: str
    score: float
    box: BoundingBox
    points: Array
    lines: tuple[tuple[int, int], ...] = ()
    visibility: Array | None = None
    hidden: tuple[int, ...] | None = None
    depth: Array | None = None
    world: Array | None = None
    handedness: str | None = None
    handedness_score: float | None = None
    gesture: str | None = None
    gesture_score: float | None = None
    blend_shapes: dict[str, float] | None = None
    id: int | None = None

    @classmethod
    def of(cls, plain: dict[str, Any]) -> Self:
        """The figure that a pipeline gives in its plain form."""
        tuples: dict[str, Any] = {"box": tuple(plain["box"].tolist())}
        if "hidden" in plain:
            tuples |= {"hidden": tuple(plain["hidden"]), "lines": tuple(plain["lines"])}
        return cls(**plain | tuples)

    def to_dict(self) -> dict[str, Any]:
        """The fields that aren't None, with lists for arrays."""
        known = {name: value for name, value in self._asdict().items() if value is not None}
        return {name: x.tolist() if isinstance(x, np.ndarray) else x for name, x in known.items()}


class Landmarks(Located[Figure]):
    """The faces, hands or people in a picture, best first. A tracker gives them in the order of their ids."""

    kind = "landmarks"

    def _plain(self, thing: Figure) -> dict[str, Any]:
        return thing.to_dict()

    def scene(self) -> Scene:
        return Scene(self.picture, [_mark(each, each.id or i + 1) for i, each in enumerate(self)])

    def __str__(self) -> str:
        lines = super().__str__().splitlines()
        for i, each in enumerate(self):
            lines[i] += f": {caption}" if (caption := _caption(each)) else ""
        return "\n".join(lines)


def without_hidden(
    points: Operand, visibility: Operand, lines: Sequence[tuple[int, int]], threshold: float, size: Operand
) -> dict[str, Any]:
    """Some figures' hidden points, and the box and the lines of the others. The clearest point is never hidden.

    A model may call a point visible that lies beyond the picture's `size`, since nothing covers it. It is hidden too.
    """
    is_inside = ops.min(points, size - points).reduce_min(axes=[2]).greater_or_equal(size.like(0))
    visibility = ops.only(is_inside, visibility)
    least = visibility.reduce_max(axes=[1], keep_dimensions=True).clamp(max_value=threshold)
    is_seen, (rows, count) = visibility.greater_or_equal(least), visibility.shape
    seen = ops.where(is_seen.reshape([rows, count, 1]), ops.concat([points, -points], 2), points.like(np.inf))
    fields: dict[str, Any] = {
        "box": seen.reduce_min(axes=[1]) * [1, 1, -1, -1],
        "hidden": Chosen(is_seen.logical_not(), [*range(count)]),
    }
    if lines:
        starts, ends = (is_seen.gather(side, axis=1) for side in zip(*lines))
        fields["lines"] = Chosen(starts.logical_and(ends), lines)
    return fields


def _caption(figure: Figure) -> str:
    return ", ".join(filter(None, [figure.handedness, figure.gesture]))


def _mark(figure: Figure, color: int) -> Mark:
    """The points that aren't hidden, with their lines."""
    shown = sorted({*range(len(figure.points))} - {*(figure.hidden or ())})
    lines = [(shown.index(a), shown.index(b)) for a, b in figure.lines]
    text = _caption(figure) if figure.gesture else ""
    return Mark(drawing.color(color), text, figure.box if text else (), figure.points[shown].tolist(), lines)
