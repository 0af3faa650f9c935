"""A segmenter's answer: a mask at the picture's size, and the classes in it."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from litewebnn import ops
from litewebnn.graph import Array, Operand, constant
from litewebnn.io.resampling import Map
from litewebnn.io.resident import Value, read
from litewebnn.runtime.waiting import at_once
from litewebnn.tasks import drawing
from litewebnn.tasks.drawing import Mark, Scene
from litewebnn.tasks.pictures import Picture, Thumbnail, paint
from litewebnn.tasks.results import Class, name_of
from litewebnn.tasks.scores import Scores, as_probabilities


def largest_first(counts: Operand) -> tuple[Operand, Operand]:
    """From the number of pixels of each class: their shares of the picture, largest first, and the class of each."""
    counts, numbers = ops.top_k(counts, counts.size)
    return counts.cast("float32") / counts.reduce_sum().cast("float32").clamp(min_value=1), numbers


class Segmentation:
    """A class for each pixel. Its mask and its scores are worked out when they are first read."""

    def __init__(
        self, output: Value, map: Map, scores: Scores | None, labels: Sequence[str], picture: Picture
    ):
        """`output` is the model's own, which `map` and `scores` describe. It may be in the kernels' memory."""
        self._output, self._map, self._scores = output, map, scores
        self.labels = tuple(labels)
        self.picture = Thumbnail(picture)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_output": self._output_array()}

    def _output_array(self) -> Array:
        return at_once(read([self._output]))[0]

    @cached_property
    def scores(self) -> Array | None:
        """The probabilities as [height, width, channels] at the model's own size, if it gives more than classes."""
        cells = self._output_array().reshape(self._map.height, self._map.width, -1)
        return as_probabilities(constant(cells), self._scores).evaluate() if self._scores else None

    @property
    def mask(self) -> Array:
        """The class numbers, at the picture's size. A video that needs only `scores` doesn't pay for them."""
        return self._painted[0]

    @property
    def classes(self) -> list[Class]:
        """The classes that the mask has, largest first. A score is a share of the picture."""
        shares, numbers = (x.evaluate().tolist() for x in largest_first(constant(self._painted[1])))
        return [Class(self.labels[i], share, i) for share, i in zip(shares, numbers) if share]

    @cached_property
    def _painted(self) -> tuple[Array, Array]:
        return paint(self._output, self._map, *self.picture.size)

    def to_dict(self) -> dict[str, Any]:
        found = [each._asdict() | {"color": drawing.color(each.number)} for each in self.classes]
        height, width = self.mask.shape
        size = {"width": width, "height": height}
        return {"kind": "segmentation", **size, "found": found, "mask": self.mask, "labels": self.labels}

    def scene(self) -> Scene:
        legend = [Mark(drawing.color(x.number), f"{name_of(x)} {x.score:.0%}") for x in self.classes]
        return Scene(self.picture, legend, self.mask)

    def _repr_svg_(self) -> str:
        return self.scene().svg()

    def __str__(self) -> str:
        return "\n".join(f"{each.score:6.1%}  {name_of(each)}" for each in self.classes)

    def __repr__(self) -> str:
        return f"<Segmentation of {', '.join(f'{x.score:.0%} {name_of(x)}' for x in self.classes)}>"
