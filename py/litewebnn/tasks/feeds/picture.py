"""Makes a model's input of a picture."""

from typing import Literal, NamedTuple

from litewebnn import ops
from litewebnn.errors import ShapeError, UnsupportedError
from litewebnn.graph import Operand
from litewebnn.io import pixels, preprocessing, ranges, ultralytics
from litewebnn.io.normalization import ends_of
from litewebnn.io.ranges import Range
from litewebnn.model import Model
from litewebnn.tasks import regions
from litewebnn.tasks.pictures import Sampling
from litewebnn.tasks.pipeline import Tracer
from litewebnn.tasks.ports import picture_size, summary
from litewebnn.tasks.spec import Basis, Fact, Spec, option
from litewebnn.tasks.task import Medium

_ROUNDING = 1e-3
"""More than float32 may fall short of a whole number of pixels."""


class Fit(NamedTuple):
    """How a picture gets the size of a model's input."""

    how: Literal["stretch", "letterbox", "centre crop"] = "stretch"
    padding: int = 0
    """The grey level beyond the picture, as of a letterbox's bars."""
    sampling: Sampling = "area"
    share: float = 1
    """How much of each side of the fitted picture the input shows, around its centre."""


class PictureFeed:
    """`usual` is the range of the model's family, for a file that tells none. `fit` is the family's too."""

    takes: Medium = "picture"

    def __init__(self, model: Model, range: Range | None, usual: Range | None = None, fit: Fit | None = None):
        size = picture_size(model)
        if not size:
            raise ShapeError(f"{summary(model)} doesn't take one picture of a set size")
        self.size, (self._info,) = size, model.inputs
        self._range = usual if range is None and ranges.needs_range(self._info) else range
        self._range_fact = self._fact_of_range(is_passed=range is not None)
        self._fit = _fit_of(model) if fit is None else Fact(fit, Basis.DEFAULT, "as its family's maker does")
        self._is_fused = model.program().is_whole
        self.model = model.with_pixel_input(range=self._range) if self._is_fused else model
        """The model to compile."""

    def run_on(self, tracer: Tracer, rgba: Operand) -> list[Operand]:
        """The real values of the model's outputs, for pixels of its size."""
        return tracer.run(
            self.model, rgba if self._is_fused else pixels.from_rgba(rgba, self._info, self._range)
        )

    def run(self, tracer: Tracer, part: regions.Region | None = None) -> tuple[list[Operand], regions.Region]:
        """The model's outputs for all of the picture or for an upright `part` of it, and the region that it saw."""
        fit: Fit = self._fit.value
        region = _fitted(part or regions.Region.whole(tracer), fit, self.size)
        # The last corners of an enlarged picture lie beyond its last pixels, where there are no bars to mix in.
        outside = None if (fit.how, fit.sampling) == ("stretch", "corner") else fit.padding
        return self.run_on(tracer, region.crop(tracer, self.size, outside, fit.sampling)), region

    def settle(self, spec: Spec) -> None:
        """Note how a picture fits the input, and the values that black and white become."""
        spec.settle("fit", self._fit._replace(value=self._fit.value.how))
        spec.settle("range", self._range_fact)

    def _fact_of_range(self, is_passed: bool) -> Fact | None:
        normalization = ranges.chosen(self._info, self._range)
        ends = tuple(round(x, 3) + 0 for x in ends_of(normalization).tolist()) if normalization else "bytes"
        if is_passed:
            return option("range", ends)
        if self._range is not None:
            return Fact(ends, Basis.DEFAULT, "that of all models of its family")
        if normalization:
            return Fact(ends, Basis.METADATA, "the file tells it")
        return Fact(ends, Basis.GRAPH, "the input takes integers")


def _fit_of(model: Model) -> Fact:
    is_classifier = all(len(info.shape) < 3 for info in model.outputs)
    if is_classifier and ultralytics.record_in(model.files):
        return Fact(Fit("centre crop"), Basis.METADATA, "as Ultralytics does for its classifiers")
    if stated := preprocessing.stated_in(model.files):
        if stated.unfollowed:
            raise UnsupportedError(
                f"{stated.file} asks for {', '.join(stated.unfollowed)}, which no task does"
            )
        return Fact(
            Fit("centre crop" if stated.keeps_aspect else "stretch", share=stated.share),
            Basis.METADATA,
            stated.file,
        )
    return Fact(Fit(), Basis.DEFAULT, "the model sees all of the picture")


def _fitted(part: regions.Region, fit: Fit, size: tuple[int, int]) -> regions.Region:
    """The region that an input of this size shows, when an upright part of a picture is fitted to it."""
    if fit.how == "stretch":
        return part if fit.share == 1 else regions.Region(part.centre, part.size * fit.share)
    sides, wanted = part.size, part.size.like(size)
    if fit.how == "centre crop":  # torchvision's crop is of whole pixels, after resizing
        resized = ops.max((sides / ((sides / wanted).reduce_min() * fit.share) + _ROUNDING).floor(), wanted)
        centre = ((resized - wanted) / 2).round_even() + wanted / 2
    else:
        step = (sides / wanted).reduce_max()
        if fit.sampling != "centre":
            return regions.Region(part.centre, wanted * step)
        # OpenCV resizes the picture to whole pixels. The bars are whole pixels too, and the second takes any odd one.
        resized = (sides / step).round_even().clamp(min_value=1)
        centre = wanted / 2 - ((wanted - resized) / 2).floor()
    steps = sides / resized
    return regions.Region(part.centre - sides / 2 + centre * steps, wanted * steps)
