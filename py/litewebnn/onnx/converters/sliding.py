"""How a window slides along each axis of an image, for convolution and pooling."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from litewebnn.errors import UnsupportedError
from litewebnn.graph import shapes
from litewebnn.graph.options import integers
from litewebnn.onnx.converters.registry import Ints


class Sliding(NamedTuple):
    """Along one axis of `size` cells. The defaults are for an axis that is added to make two."""

    size: int = 1
    window: int = 1
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0

    @property
    def extent(self) -> int:
        return shapes.extent(self.window, self.dilation)

    @property
    def places(self) -> int:
        """How many places the window takes."""
        padded = self.before + self.size + self.after
        return shapes.positions([padded], [self.window], [self.stride], [self.dilation])[0]


def slidings(
    image: Ints,
    window: Ints,
    *,
    auto_pad: str = "NOTSET",
    dilations: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> list[Sliding]:
    rank = len(image)
    lists = {
        "the window": window,
        "the strides": strides or [1] * rank,
        "the dilations": dilations or [1] * rank,
    }
    found = [
        *map(Sliding, image, *(integers(name, each, least=1, count=rank) for name, each in lists.items()))
    ]
    if auto_pad in ("NOTSET", "VALID", ""):
        ends = integers(
            "the pads", pads if pads and auto_pad != "VALID" else [0] * 2 * rank, least=0, count=2 * rank
        )
        return [axis._replace(before=a, after=b) for axis, a, b in zip(found, ends, ends[rank:])]
    if auto_pad not in ("SAME_UPPER", "SAME_LOWER"):
        raise UnsupportedError(f"auto_pad {auto_pad!r} is not supported")
    same = (shapes.same_padding([x.size], [x.window], [x.stride], [x.dilation]) for x in found)
    ends_of_each = (pair if auto_pad == "SAME_UPPER" else pair[::-1] for pair in same)
    return [axis._replace(before=a, after=b) for axis, (a, b) in zip(found, ends_of_each)]


def options_of(axes: Sequence[Sliding]) -> dict[str, Any]:
    """The options of a graph operator on images, for two axes."""
    down, across = axes
    return {
        "padding": (down.before, down.after, across.before, across.after),
        "strides": (down.stride, across.stride),
        "dilations": (down.dilation, across.dilation),
    }
