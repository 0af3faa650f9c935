"""An answer as marks over its picture, and those as SVG."""

import base64
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from litewebnn.display.colors import color as color
from litewebnn.display.colors import colored
from litewebnn.display.image import Image
from litewebnn.graph import Array
from litewebnn.markup import GREEN, INK, Markup, svg, table, tag
from litewebnn.tasks.pictures import Picture, Thumbnail

_SHOWN_SIDE = 512
_ROW, _LETTER = 18, 7
"""The height of a line of text, and about the width of a letter."""


class Mark(NamedTuple):
    """A text goes at the corner of its box, or with none into the legend."""

    color: str
    text: str = ""
    box: Sequence[float] = ()
    points: Sequence[Sequence[float]] = ()
    lines: Sequence[Sequence[int]] = ()

    @property
    def radius(self) -> float:
        """The radius of each point, where lines are 2 wide."""
        return 1 if len(self.points) > 100 else 2.5


class Scene(NamedTuple):
    """A picture with its marks and its mask, in the picture's pixels."""

    picture: Picture | Thumbnail
    marks: Sequence[Mark]
    mask: Array | None = None

    def backdrop(self, zoom: float = 1) -> Array:
        """The picture's RGB pixels, tinted by the mask."""
        width, height = (max(1, round(side * zoom)) for side in self.picture.size)
        rgb = self.picture.shown(width, height)
        if self.mask is not None:
            rows, columns = (np.arange(n) * side // n for n, side in zip((height, width), self.mask.shape))
            mask = self.mask[np.ix_(rows, columns)]
            rgb = np.where(mask[..., None] > 0, rgb // 2 + colored(mask) // 2, rgb)
        return rgb

    def placed(self, zoom: float, row: float) -> Iterator[tuple[Mark, float, float]]:
        """Each mark at that zoom, with the top left corner of its text, which is `row` high."""
        legend = 0
        for mark in self.marks:
            box, points = (np.multiply(part, zoom).round(1).tolist() for part in (mark.box, mark.points))
            x, y = (box[0], max(box[1] - row, 0)) if box else (0, legend * row)
            legend += not box
            yield mark._replace(box=box, points=points), x, y

    def svg(self) -> str:
        zoom = _SHOWN_SIDE / max(self.picture.size)
        width, height = (side * zoom for side in self.picture.size)
        png = base64.b64encode(Image(self.backdrop(min(zoom, 1))).png()).decode()
        image = tag("image", href=f"data:image/png;base64,{png}", width=width, height=height)
        return svg(
            width, height, image, *(part for each in self.placed(zoom, _ROW) for part in _drawn(*each))
        )


def _drawn(mark: Mark, x: float, y: float) -> Iterator[Markup]:
    stroke = {"stroke": mark.color, "stroke_width": 2, "fill": "none"}
    if mark.box:
        left, top, right, bottom = mark.box
        yield tag("rect", x=left, y=top, width=right - left, height=bottom - top, **stroke)
    for (x1, y1), (x2, y2) in ((mark.points[a], mark.points[b]) for a, b in mark.lines):
        yield tag("line", x1=x1, y1=y1, x2=x2, y2=y2, **stroke)
    for cx, cy in mark.points:
        yield tag("circle", cx=cx, cy=cy, r=mark.radius, fill=mark.color)
    if mark.text:
        yield tag("rect", x=x, y=y, width=_LETTER * len(mark.text) + 8, height=_ROW, fill=mark.color)
        yield tag("text", mark.text, x=x + 4, y=y + _ROW - 5, fill=INK)


def bars(scores: Iterable[tuple[str, float]]) -> str:
    """An HTML table of scores from 0 to 1."""

    def bar(score: float) -> Markup:
        return tag("div", style=f"width: {10 * score:.2f}em; height: 0.8em; background: {GREEN}")

    return table((label, f"{score:.3f}", bar(score)) for label, score in scores)
