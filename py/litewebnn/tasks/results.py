"""What tasks give. Each prints as text, draws itself in a notebook, and goes to a page as its `to_dict`."""

from collections.abc import Iterable
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from litewebnn.markup import tag
from litewebnn.tasks import drawing
from litewebnn.tasks.drawing import Mark, Scene
from litewebnn.tasks.pictures import Picture, Thumbnail

BoundingBox = tuple[float, float, float, float]


class Class(NamedTuple):
    """`number` is the class's place in the model's output. With no labels, `label` spells it."""

    label: str
    score: float
    number: int


class Detection(NamedTuple):
    """`box` is left, top, right and bottom. `points` are the x and y of its features, if the model gives any."""

    label: str
    score: float
    box: BoundingBox
    number: int = 0
    points: tuple[tuple[float, float], ...] = ()


class Entity(NamedTuple):
    """A name in a text, such as a person's. Its `text` is the whole text's `[start:end]`."""

    label: str
    score: float
    text: str
    start: int
    end: int


class Entities(list[Entity]):
    """The entities in `text`, in the order in which they stand there."""

    def __init__(self, found: Iterable[Entity], text: str):
        super().__init__(found)
        self.text = text

    def to_dict(self) -> dict[str, Any]:
        return {"kind": "entities", "found": [each._asdict() for each in self]}

    def pieces(self) -> list[tuple[str, str, str]]:
        """All the text in pieces, each with its label and that label's colour. Between entities those are empty."""
        labels, pieces, at = sorted({each.label for each in self}), list[tuple[str, str, str]](), 0
        for each in self:
            color = drawing.color(labels.index(each.label) + 1)
            pieces += [(self.text[at : each.start], "", ""), (each.text, each.label, color)]
            at = each.end
        return [*pieces, (self.text[at:], "", "")]

    def _repr_html_(self) -> str:
        parts = (
            tag("mark", text, tag("sub", f" {label}"), style=f"background: {color}; color: black")
            if color
            else text
            for text, label, color in self.pieces()
        )
        return tag("p", *parts, style="white-space: pre-wrap")

    def __str__(self) -> str:
        lines = (f"{x.score:.3f}  {x.label} {x.text!r} at {x.start} to {x.end}" for x in self)
        return "\n".join(lines) or "nothing found"


class Ranking(list[Class]):
    """Classes, best first."""

    picture: Picture | None = None
    """The picture for `scene`, if the caller sets it. A ranking shows itself as bars, and so keeps none."""

    def to_dict(self) -> dict[str, Any]:
        return {"kind": "classification", "found": [each._asdict() for each in self]}

    def scene(self) -> Scene | None:
        marks = [Mark(drawing.color(1), f"{name_of(each)} {each.score:.2f}") for each in self]
        return Scene(self.picture, marks) if self.picture else None

    def _repr_html_(self) -> str:
        return drawing.bars((name_of(each), each.score) for each in self)

    def __str__(self) -> str:
        return "\n".join(f"{each.score:.3f}  {name_of(each)}" for each in self)


class _Thing(Protocol):
    @property
    def label(self) -> str: ...
    @property
    def score(self) -> float: ...
    @property
    def box(self) -> BoundingBox: ...


T = TypeVar("T", bound=_Thing)


class Located(list[T], Generic[T]):
    """Things that have their places in a picture."""

    kind: str

    def __init__(self, found: Iterable[T], picture: Picture):
        super().__init__(found)
        self.picture = Thumbnail(picture)

    def to_dict(self) -> dict[str, Any]:
        found = [*map(self._plain, self)]
        return {"kind": self.kind, "width": self.picture.width, "height": self.picture.height, "found": found}

    def _plain(self, thing: T) -> dict[str, Any]:
        raise NotImplementedError

    def scene(self) -> Scene:
        raise NotImplementedError

    def _repr_svg_(self) -> str:
        return self.scene().svg()

    def __str__(self) -> str:
        def line(each: T) -> str:
            box = ", ".join(str(round(edge)) for edge in each.box)
            count = len(getattr(each, "points", ()))
            points = f", with {count} points" if count else ""
            return f"{each.score:.3f}  {name_of(each)} at ({box}){points}"

        return "\n".join(map(line, self)) or "nothing found"


class Detections(Located[Detection]):
    """The things in a picture, best first."""

    kind = "detection"

    def _plain(self, thing: Detection) -> dict[str, Any]:
        return thing._asdict() | {"points": np.asarray(thing.points).tolist()}

    def scene(self) -> Scene:
        marks = [
            Mark(
                drawing.color(each.number + 1),
                f"{name_of(each)} {each.score:.2f}",
                each.box,
                each.points,
            )
            for each in self
        ]
        return Scene(self.picture, marks)


def name_of(found: Class | _Thing) -> str:
    """The label to show, which is "class 3" if the class has only its number."""
    return f"class {found.label}" if found.label == str(getattr(found, "number", None)) else found.label
