"""Gives each pixel of a picture a class."""

from math import inf
from typing import Any

from litewebnn import ops
from litewebnn.display.colors import color
from litewebnn.errors import ShapeError
from litewebnn.graph import Operand, constant
from litewebnn.io import ultralytics
from litewebnn.io.options import spelled
from litewebnn.io.pixels import axes_of
from litewebnn.io.resampling import Map
from litewebnn.model import Model
from litewebnn.tasks import clues, options
from litewebnn.tasks.feeds import PictureFeed
from litewebnn.tasks.forms import Kept, Made, Name, Rows
from litewebnn.tasks.labels import classes_of_map, name_of, settle_labels
from litewebnn.tasks.masks import Segmentation, largest_first
from litewebnn.tasks.parts import Parts
from litewebnn.tasks.pictures import Picture
from litewebnn.tasks.pipeline import Exported, Tracer
from litewebnn.tasks.ports import is_real, picture_size, summary
from litewebnn.tasks.regions import Region
from litewebnn.tasks.scores import as_probabilities, is_measurement, settle_scores
from litewebnn.tasks.spec import Basis, Reading
from litewebnn.tasks.task import Task
from litewebnn.tasks.tracker import ELAPSED

_COARSEST = 16
"""The most pixels across that one of a map's may stand for."""
_COARSE = 3
"""A map whose pixels stand for more than this many across is as coarse as heatmaps and detectors' grids are."""
_KEYPOINTS = 17
"""How many keypoints a person has in COCO."""
_USUAL_CLASSES = 2, 19, 21, 150
"""How many classes the usual segmenters have: a foreground's, and those of Cityscapes, Pascal VOC and ADE20K."""
_UNCOUNTED = 256
"""How many classes an export allows for, if neither the graph nor the labels show more."""
_MASK, _SCORES = options.flag("mask", default=True), options.flag("scores")


class Segmenter(Task):
    kind = "segmentation"

    def __init__(self, parts: Parts, reading: Reading):
        super().__init__(parts, reading)
        # A fourth channel is the last frame's mask, in MediaPipe's models of video.
        self._has_memory = axes_of(self.model.inputs[0].shape).get("c") == 4 if self.model.inputs else False
        self._feed = PictureFeed(self.model, parts.range, (0, 1) if self._has_memory else None)
        if not (found := map_of(self.model)):
            raise ShapeError(f"no output of {summary(self.model)} is a map of its picture")
        self._output, self._is_planar, channels = found
        info = self.model.outputs[self._output]
        has_scores = channels > 1 or not _has_class_numbers(self.model, self._output)
        count = max(channels, 2) if has_scores else classes_of_map(self.model, self._output)
        family = "foreground" if has_scores and channels == 1 else None
        self.labels = settle_labels(self.spec, parts.labels, info.labels, count, family=family)
        self._scores = settle_scores(self.spec, parts, self._output, channels) if has_scores else None
        self._is_counted = count is not None
        height, width = info.shape[2:] if self._is_planar else info.shape[1:3]
        classes, threshold = (
            count or max(len(self.labels), _UNCOUNTED),
            0 if self._scores == "sigmoid" else 0.5,
        )
        self._map = Map(width, height, channels if has_scores else 0, classes, threshold)
        self._feed.settle(self.spec)
        self._models = [self._feed.model]

    @classmethod
    def readings(cls, parts: Parts) -> list[Reading]:
        model = parts.model
        if len(model.outputs) != 1 or not (found := map_of(model)):
            return []
        (info,), (_, is_planar, channels) = model.outputs, found

        def reading(kind: str, basis: Basis, evidence: str) -> list[Reading]:
            return [Reading(kind, None, basis, evidence)]

        if ultralytics.record_in(model.files).get("task") == "depth":
            return reading("depth", Basis.METADATA, "its record says so")
        if channels == 1 and _has_class_numbers(model, 0):
            return reading(cls.kind, Basis.GRAPH, "it gives a class's number for each pixel")
        if parts.scores:
            return reading(cls.kind, Basis.OPTION, f"you passed {spelled('scores')}")
        bounds = clues.bounds_of(model, 0)
        if channels == 1 and is_measurement(bounds):
            return reading("depth", Basis.GRAPH, "its one channel is never negative, and may pass 1")
        if parts.labels or info.labels:
            return reading(cls.kind, Basis.METADATA, "it gives a map, and its classes have labels")
        if channels > 1 and clues.ends_in_softmax(clues.operand_of(model, 0)):
            return reading(cls.kind, Basis.GRAPH, "it gives a softmax for each pixel")
        stride = axes_of(model.inputs[0].shape)["h"] / info.shape[2 if is_planar else 1]
        rivals = _rivals(model, channels, stride, bounds)
        evidence = f"it gives a map of {channels} score{'s' * (channels > 1)} for each pixel"
        return [*reading(cls.kind, Basis.SHAPES, evidence), *rivals]

    async def __call__(self, given: Any, /) -> Segmentation:
        found: Segmentation = await self._answer(given, {})
        return found

    def exported(self) -> Exported:
        """Python's answer makes its mask and its scores when they are read. An export's is plain data, made at once."""
        exported, pipelines = super().exported(), {}
        for name in exported.pipelines:
            tracer = Tracer(self._models)
            if name == "track":
                tracer.option(ELAPSED)
            pipelines[name] = tracer.finish(self._whole_answer(tracer))
        return exported._replace(pipelines=pipelines)

    def _trace(self, tracer: Tracer) -> Operand | Kept:
        """Scores are large, and a mask is painted of them where they lie."""
        return Kept(self._trace_output(tracer)) if self._scores else self._trace_output(tracer)

    def _trace_output(self, tracer: Tracer) -> Operand:
        """The model's output, with each cell's channels side by side."""
        rgba = Region.whole(tracer).crop(tracer, self._feed.size)
        if self._has_memory:
            rgba = rgba * constant([1, 1, 1, 0], "uint8")
        output = self._feed.run_on(tracer, rgba)[self._output]
        output = ops.cast_to(output, "float32") if self._scores else output
        return (
            output.transpose(permutation=[0, 2, 3, 1])
            if self._is_planar and self._map.channels > 1
            else output
        )

    def _result(self, plain: Any, medium: Picture) -> Segmentation:
        count = self._map.classes if self._is_counted else max(len(self.labels), int(plain.max()) + 1)
        labels = [name_of(self.labels, i) for i in range(count)]
        return Segmentation(plain, self._map._replace(classes=count), self._scores, labels, medium)

    def _whole_answer(self, tracer: Tracer) -> dict[str, Any]:
        """What `Segmentation.to_dict` gives, and the scores if a call asks for them."""
        output, map, size = self._trace_output(tracer), self._map, Region.whole(tracer).size
        names = [name_of(self.labels, i) for i in range(map.classes)]
        (counts,) = tracer.call("paint", [output, tracer.option(_MASK)], [((map.classes,), "int32")], map=map)
        shares, numbers = largest_first(counts)
        colors = [color(i) for i in range(map.classes)]
        found = {
            "label": Name(numbers, names),
            "score": shares,
            "number": numbers,
            "color": Name(numbers, colors),
        }
        answer = {"kind": self.kind, "width": ops.item(size, 0), "height": ops.item(size, 1)}
        answer |= {"found": Rows(shares, found), "mask": Made("mask"), "labels": names}
        if not self._is_counted:
            words = (
                "the model gave the class",
                f", and an export knows only {map.classes}: pass the labels of all",
            )
            last = ops.within(
                output.reduce_max().clamp(min_value=len(self.labels) - 1), -1, map.classes - 1, *words
            )
            every = constant(range(map.classes), "int32")
            answer["labels"] = Rows(every.lesser_or_equal(last), Name(every, names))
        if scores := self._scores:
            shape = map.height, map.width, map.channels

            def keep() -> list[Operand]:
                probabilities = as_probabilities(tracer.in_scope(output).reshape(shape), scores)
                return tracer.call("keep", [probabilities], [((), "uint8")], key="scores", shape=shape)

            (is_kept,) = tracer.when(tracer.option(_SCORES).cast("uint8"), keep, [constant(0, "uint8")])
            answer["scores"] = Made("scores", after=is_kept)
        return answer


def _rivals(model: Model, channels: int, stride: float, bounds: clues.Bounds) -> list[Reading]:
    """What else a map with no labels may be. `stride` is how many of the input's pixels one of its own spans."""
    name, is_swish = model.outputs[0].name.lower(), clues.ends_in_swish(clues.operand_of(model, 0))
    is_logits = bounds[0] < -1
    is_coarse = stride > _COARSE and channels > 1 and not (is_logits and channels in _USUAL_CLASSES)
    is_grid = any(channels % anchors == 0 and channels // anchors > 5 for anchors in (3, 5))
    possible = {
        "depth": (channels == 1 and ("depth" in name or "disp" in name), "its output's name suggests that"),
        "picture": (
            channels == 3 or stride < 1 or (bounds[0] < 0 and not is_logits),
            "its output may be a picture's colours",
        ),
        "heatmaps": (
            is_coarse or channels == _KEYPOINTS or "heat" in name,
            f"its {channels} channels may be one for each keypoint",
        ),
        "grid": (
            is_coarse and is_grid and stride > 7,
            "its channels may be boxes and scores for each anchor",
        ),
        "prototypes": (
            is_swish or (is_coarse and channels == 32),
            f"its {channels} channels may be a YOLO's prototypes of masks",
        ),
    }
    return [Reading(kind, None, Basis.SHAPES, why) for kind, (is_so, why) in possible.items() if is_so]


def _has_class_numbers(model: Model, output: int) -> bool:
    """Whether an output holds classes' numbers. Some converters cast those to floats."""
    return (
        not is_real(model.outputs[output]) or clues.operator_of(clues.operand_of(model, output)) == "arg_max"
    )


def map_of(model: Model) -> tuple[int, bool, int] | None:
    """The first output that has the picture's proportions, whether its channels come first, and how many."""
    width, height = picture_size(model) or (0, 0)

    def mismatch(rows: int, columns: int) -> float:
        """How far a map is from the picture's proportions. Rounding may move it by one of its pixels."""
        error = abs(rows * width - columns * height)
        is_map = error <= max(width, height) and min(rows, columns) > 1 and rows * _COARSEST >= height > 0
        return error if is_map else inf

    for i, info in enumerate(model.outputs):
        shape = (*info.shape, 1) if len(info.shape) == 3 else info.shape
        if len(shape) == 4 and shape[0] == 1:
            error, channels, is_planar = min(
                (mismatch(*shape[1:3]), shape[3], False), (mismatch(*shape[2:]), shape[1], True)
            )
            if error < inf:
                return i, is_planar, channels
    return None
