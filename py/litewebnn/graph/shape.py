"""`Shape`: the shape rules for users, with the stricter checks of a declared LiteRT graph."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

from litewebnn.errors import ShapeError, located
from litewebnn.graph import shapes
from litewebnn.graph.options import Conv2dOptions, Pool2dOptions, integers


def check_some_axes(shape: Sequence[int], axes: Sequence[int]) -> None:
    if not len(axes):
        raise ShapeError(f"the list of axes of {list(shape)} is empty")


class Shape(tuple[int, ...]):
    """A tuple of positive dimensions. Its methods give the shape of an operator's result."""

    __slots__ = ()

    def __new__(cls, dims: Iterable[int] = ()) -> Shape:
        return super().__new__(cls, integers("a shape", dims, least=1))

    @property
    def rank(self) -> int:
        return len(self)

    @property
    def numel(self) -> int:
        """The number of elements."""
        return math.prod(self)

    def __str__(self) -> str:
        return str(list(self))

    def __repr__(self) -> str:
        return f"Shape({self})"

    @located("broadcast")
    def broadcast(self, other: Iterable[int]) -> Shape:
        return Shape(shapes.broadcast(self, Shape(other)))

    @located("matmul")
    def matmul(self, other: Iterable[int]) -> Shape:
        return Shape(shapes.matmul(self, Shape(other)))

    @located("concat")
    def concat(self, other: Iterable[int], axis: int) -> Shape:
        return Shape(shapes.concat([self, Shape(other)], axis))

    @located("transpose")
    def transpose(self, permutation: Sequence[int]) -> Shape:
        return Shape(shapes.transpose(self, permutation))

    @located("reduce")
    def reduce(self, axes: Sequence[int], keep_dimensions: bool = False) -> Shape:
        check_some_axes(self, axes)
        return Shape(shapes.reduce(self, axes, keep_dimensions))

    @located("gather")
    def gather(self, indices: Iterable[int], axis: int = 0) -> Shape:
        """`indices` is the shape of the indices."""
        return Shape(shapes.gather(self, Shape(indices), axis))

    @located("slice")
    def slice(self, starts: Sequence[int], sizes: Sequence[int]) -> Shape:
        return Shape(shapes.window(self, starts, sizes))

    @located("layer_normalization")
    def layer_normalization(
        self,
        axes: Sequence[int],
        epsilon: float = 1e-5,
        scale: Iterable[int] | None = None,
        bias: Iterable[int] | None = None,
    ) -> Shape:
        """`scale` and `bias` are the shapes of those operands."""
        check_some_axes(self, axes)
        given = {name: Shape(dims) for name, dims in (("scale", scale), ("bias", bias)) if dims is not None}
        return Shape(shapes.normalization(self, axes, epsilon, **given))

    @located("conv2d")
    def conv2d(self, filter: Iterable[int], options: Conv2dOptions | None = None) -> Shape:
        return Shape(shapes.conv2d(self, Shape(filter), options or Conv2dOptions()))

    @located("pool2d")
    def pool2d(self, options: Pool2dOptions | None = None) -> Shape:
        return Shape(shapes.pool2d(self, options or Pool2dOptions()))
