"""An answer as marks over its picture, and those as SVG."""

import base64
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol
from unicodedata import east_asian_width

import numpy as np

from litewebnn.display.colors import color as color
from litewebnn.display.colors import colored
from litewebnn.display.image import Image
from litewebnn.graph import Array
from litewebnn.markup import GREEN, INK, Markup, svg, table, tag

_SHOWN_SIDE = 512
_ROW, _MARGIN = 18, 4
"""The height of a label, and the space on each side of its text, where lines are 2 wide."""
_MOST_LABELS = 200
_MOST_HIDDEN = 0.3
"""The share of a box that a label may cover."""
_SMALL_BOX = 40
"""Marks are drawn thinner where the usual box is fewer units long than this."""


class Mark(NamedTuple):
    """A text goes beside its box, or with none into the legend."""

    color: str
    text: str = ""
    box: Sequence[float] = ()
    points: Sequence[Sequence[float]] = ()
    lines: Sequence[Sequence[int]] = ()

    @property
    def radius(self) -> float:
        """The radius of each point, where lines are 2 wide."""
        return 1 if len(self.points) > 100 else 2.5


class Label(NamedTuple):
    """A mark's text on a plate of its colour. `box` is the plate's, and the text's baseline begins at `start`."""

    color: str
    text: str
    box: tuple[float, float, float, float]
    start: tuple[float, float]


class Backdrop(Protocol):
    """What a scene is drawn over, such as a picture."""

    @property
    def size(self) -> tuple[int, int]: ...

    def shown(self, width: int, height: int) -> Array:
        """Its RGB pixels at that size."""


class Scene(NamedTuple):
    """A picture with its marks, strongest first, and its mask, in the picture's pixels."""

    picture: Backdrop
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

    @property
    def unit(self) -> float:
        """How many times larger than in a notebook the lines and labels are, in a drawing of the picture's size."""
        sides = [max(x.box[2] - x.box[0], x.box[3] - x.box[1]) for x in self.marks if x.box] or [np.inf]
        return max(min(max(self.picture.size) / _SHOWN_SIDE, float(np.median(sides)) / _SMALL_BOX), 1)

    def shapes(self, zoom: float = 1) -> list[Mark]:
        """The marks at that zoom, in the order of painting: the strongest is last, and so on top."""

        def zoomed(numbers: Sequence[Any]) -> Any:
            return np.multiply(numbers, zoom).round(1).tolist()

        return [each._replace(box=zoomed(each.box), points=zoomed(each.points)) for each in self.marks[::-1]]

    def labels(self, zoom: float, unit: float, width_of: Callable[[str], float]) -> list[Label]:
        """The marks' labels, each inside the picture, clear of the stronger ones, and hiding no small box.

        One that has no room is left out. `unit` scales the plates, and `width_of` measures a text in the font.
        """
        width, height = (side * zoom for side in self.picture.size)
        row, margin, labels = _ROW * unit, _MARGIN * unit, list[Label]()
        marks = self.shapes(zoom)[::-1][:_MOST_LABELS]
        boxes = np.reshape([mark.box for mark in marks if mark.box], (-1, 4))

        def is_clear(plate: Sequence[float]) -> bool:
            plates = np.reshape([label.box for label in labels], (-1, 4))
            is_inside = plate[1] >= 0 and plate[3] <= height
            return is_inside and _covered(plates, plate) < 1e-6 and _covered(boxes, plate) <= _MOST_HIDDEN

        for mark in marks:
            text = _shortened(mark.text, width - 2 * margin, width_of)
            length = width_of(text) + 2 * margin
            spots = ((max(min(x, width - length), 0), y) for x, y in _spots(mark.box, length, row, height))
            if text and (
                plate := next(filter(is_clear, ((x, y, x + length, y + row) for x, y in spots)), None)
            ):
                labels.append(Label(mark.color, text, plate, (plate[0] + margin, plate[3] - 5 * unit)))
        return labels

    def svg(self) -> str:
        zoom = _SHOWN_SIDE / max(self.picture.size)
        width, height = (side * zoom for side in self.picture.size)
        png = base64.b64encode(Image(self.backdrop(min(zoom, 1))).png()).decode()
        image = tag("image", href=f"data:image/png;base64,{png}", width=width, height=height)
        shapes = (part for mark in self.shapes(zoom) for part in _drawn(mark))
        labels = (part for label in self.labels(zoom, 1, _usual_width) for part in _written(label))
        return svg(width, height, image, *shapes, *labels)


def _shortened(text: str, room: float, width_of: Callable[[str], float]) -> str:
    """The text on one line that fits the room. What must go is taken from its middle, since a score ends it."""
    text = " ".join(text.split())
    if width_of(text) <= room:
        return text
    shorter = (
        f"{text[: kept - kept // 3]}…{text[-(kept // 3) :]}" for kept in range(min(len(text), 200), 2, -1)
    )
    return next((each for each in shorter if width_of(each) <= room), "")


def _spots(box: Sequence[float], length: float, row: float, height: float) -> Iterator[tuple[float, float]]:
    """Top left corners for a label, best first: above its box, down the inside, and below. A legend runs down."""
    left, top, right, bottom = box or (0, 0, length, height)
    top = max(top, 0)
    for y in top - row, *(top + row * i for i in range(int((min(bottom, height) - top) / row))), bottom:
        yield from ((left, y), (right - length, y))


def _covered(boxes: Array, plate: Sequence[float]) -> float:
    """The largest share of any of the boxes that a plate covers."""
    shared = (np.minimum(boxes[:, 2:], plate[2:]) - np.maximum(boxes[:, :2], plate[:2])).clip(0).prod(axis=1)
    return float((shared / (boxes[:, 2:] - boxes[:, :2]).prod(axis=1).clip(1e-9)).max(initial=0))


def _usual_width(text: str) -> float:
    """About how wide a text is in an SVG, whose font is the reader's."""
    return sum(12 if east_asian_width(letter) in "WF" else 8 if letter.isupper() else 6.3 for letter in text)


def _rectangle(box: Sequence[float], **style: object) -> Markup:
    left, top, right, bottom = box
    return tag("rect", x=left, y=top, width=right - left, height=bottom - top, **style)


def _drawn(mark: Mark) -> Iterator[Markup]:
    stroke = {"stroke": mark.color, "stroke_width": 2, "fill": "none"}
    if mark.box:
        yield _rectangle(mark.box, **stroke)
    for (x1, y1), (x2, y2) in ((mark.points[a], mark.points[b]) for a, b in mark.lines):
        yield tag("line", x1=x1, y1=y1, x2=x2, y2=y2, **stroke)
    for cx, cy in mark.points:
        yield tag("circle", cx=cx, cy=cy, r=mark.radius, fill=mark.color)


def _written(label: Label) -> Iterator[Markup]:
    (x, y), fitted = label.start, {"textLength": _usual_width(label.text), "lengthAdjust": "spacingAndGlyphs"}
    yield _rectangle(label.box, fill=label.color)
    yield tag("text", label.text, x=x, y=y, fill=INK, **fitted)


def bars(scores: Iterable[tuple[str, float]]) -> str:
    """An HTML table of scores from 0 to 1."""

    def bar(score: float) -> Markup:
        return tag("div", style=f"width: {10 * score:.2f}em; height: 0.8em; background: {GREEN}")

    return table((label, f"{score:.3f}", bar(score)) for label, score in scores)
