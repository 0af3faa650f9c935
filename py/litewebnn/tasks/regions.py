"""Regions of a picture, in graph operators: which one a model sees, and where its points lie in the picture."""

from typing import NamedTuple, Self

from litewebnn import ops
from litewebnn.graph import Operand, constant
from litewebnn.tasks.pictures import Sampling
from litewebnn.tasks.pipeline import Tracer


class Region(NamedTuple):
    """A rectangle in a picture's pixels: the x and y of its `centre`, and its width and height.

    It is rotated clockwise about its centre by `angle`, in radians, if it has one.
    """

    centre: Operand
    size: Operand
    angle: Operand | None = None

    @classmethod
    def whole(cls, tracer: Tracer) -> Self:
        """All of the call's picture."""
        size = tracer.input("size", (2,))
        return cls(size / 2, size)

    def place(self, points: Operand) -> Operand:
        """Where in the picture these x and y are, which go from 0 to 1 across the region."""
        offsets = (points - 0.5) * self.size
        return (offsets if self.angle is None else offsets @ axes(self.angle)) + self.centre

    def crop(
        self, tracer: Tracer, size: tuple[int, int], outside: int | None = 0, sampling: Sampling = "area"
    ) -> Operand:
        """The region as opaque RGBA of that size. Beyond the picture is the grey `outside`, or with None its edge."""
        angle = constant([0], "float32") if self.angle is None else self.angle.reshape([1])
        (width, height), numbers = size, ops.concat([self.centre, self.size, angle], 0)
        settings = {"width": width, "height": height, "outside": outside, "sampling": sampling}
        return tracer.call("crop", [numbers], [((height, width, 4), "uint8")], **settings)[0]


def axes(angle: Operand) -> Operand:
    """The right and the down of a region at this angle, as rows of length 1."""
    cos, sin = angle.reshape([1]).cos(), angle.reshape([1]).sin()
    return ops.concat([cos, sin, -sin, cos], 0).reshape([2, 2])
