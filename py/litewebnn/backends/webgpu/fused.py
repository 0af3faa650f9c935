"""Operators that only WebGPU has. A rule makes each of a few of the graph's."""

from typing import NamedTuple

from litewebnn.graph import Dims, Node
from litewebnn.passes.fused import Fused
from litewebnn.passes.strides import Axis


class Side(NamedTuple):
    """Where the matrices of one side of a product lie: their loops, and the steps across a sum and along it."""

    start: int
    batches: Axis
    across: int
    along: int


class WindowGeometry(NamedTuple):
    """The geometry of a sliding window. Each field is a pair, for down and across."""

    image: Dims
    places: Dims
    cells: Dims
    strides: Dims
    dilations: Dims
    before: Dims

    @classmethod
    def of(cls, node: Node, cells: Dims) -> "WindowGeometry":
        """The geometry of a convolution or a pool of nhwc images."""
        image, places = node.input.shape[1:3], node.output.shape[1:3]
        return cls(image, places, cells, node["strides"], node["dilations"], node["padding"][::2])


product = Fused("product")
"""Matrix products of `sizes`: batches, rows, depth and columns. With a `window`, rows are pixels and batches groups.

`left` and `right` say where the sides lie. Weights with no `right` are packed, as `rules/products.py` describes.
"""
depthwise = Fused("depthwise")
"""A depthwise convolution. Its `weights` are [cells of the window, channels], of any type, with the offset `zero`."""
blend = Fused("blend")
"""`interpolate`, by a `table` that has each position's cell below and its share of the way to the next."""
finite = Fused("finite")
"""The input, with -inf and what is near it raised to a number of which a few can be summed."""
finite.elementwise, finite.wgsl = True, "finite(x)"
finite_softmax = Fused("finite_softmax")
"""`softmax`, of an input that has no -inf."""
