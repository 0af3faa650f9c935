"""Names what a picture shows, or what a sound is."""

from typing import Any

from litewebnn.errors import ShapeError
from litewebnn.io.numbering import fitted
from litewebnn.io.tensors import TensorInfo
from litewebnn.model import Model
from litewebnn.tasks import clues
from litewebnn.tasks.averaging import AveragingTask
from litewebnn.tasks.calibration import settle_probabilities
from litewebnn.tasks.feeds import SoundFeed
from litewebnn.tasks.labels import settle_labels
from litewebnn.tasks.parts import Parts
from litewebnn.tasks.pipeline import Tracer
from litewebnn.tasks.ports import is_feature_count, is_real, picture_size, size_of, summary
from litewebnn.tasks.ranking import USUAL_COUNT, ranked
from litewebnn.tasks.results import Class, Ranking
from litewebnn.tasks.spec import Basis, Reading

_IMAGENET_CLASSES = 1000, 1001
_FACE_POINTS = 68, 98, 106, 468
"""How many points the usual models of a face's landmarks give."""


class Classifier(AveragingTask):
    kind = "classification"

    def __init__(self, parts: Parts, reading: Reading):
        super().__init__(parts, reading)
        outputs = self.model.outputs
        vectors = [info for info in outputs if _is_vector(info)]
        if not vectors:
            raise ShapeError(f"no output of {summary(self.model)} is a score for each class")
        info = max(
            vectors, key=lambda info: (bool(fitted(parts.labels or (), size_of(info))), bool(info.labels))
        )
        self._output, self._count = [*map(id, outputs)].index(id(info)), size_of(info)
        is_binary = self._count == 1 and len(parts.labels or info.labels or ()) != 1
        self.labels = settle_labels(self.spec, parts.labels, info.labels, 2 if is_binary else self._count)
        self._choose_feed(parts)
        self._probabilities = settle_probabilities(self.spec, parts, self._output, self._count)

    @classmethod
    def readings(cls, parts: Parts) -> list[Reading]:
        model = parts.model
        vectors = [info for info in model.outputs if _is_vector(info)]
        if not vectors or not (_takes_photo(model) or SoundFeed.fits(parts)):
            return []
        is_labelled = bool(parts.labels or model.labels)
        if len(model.outputs) > 1:  # a detector's scores and a hand's side have labels too
            return [Reading(cls.kind, None, Basis.DEFAULT, "its labelled scores are ranked")] * is_labelled
        if clues.is_unit_vector(clues.operand_of(model, 0)):
            return [Reading("embedding", None, Basis.GRAPH, "its output is scaled to a length of 1")]
        if is_labelled or parts.scores:
            return [Reading(cls.kind, None, Basis.METADATA, "its output is the scores of classes")]
        return _unlabelled(model)

    async def __call__(
        self, given: Any, /, sample_rate: int | None = None, *, count: int | None = USUAL_COUNT
    ) -> Ranking:
        """The `count` best classes, or with None all. A long sound's scores are the mean of its parts'.

        `sample_rate` is that of an array of samples, by default the model's own.
        """
        ranking: Ranking = await self._answer(given, {"count": count}, sample_rate=sample_rate)
        return ranking

    def _trace(self, tracer: Tracer) -> dict[str, Any]:
        scores = self._mean(tracer, self._output, self._count, self._probabilities)
        return ranked(tracer, scores, self.labels, self.spec.get("threshold"))

    def _result(self, plain: dict[str, Any], medium: Any) -> Ranking:
        return Ranking(Class(**each) for each in plain["found"])


def _unlabelled(model: Model) -> list[Reading]:
    """The readings of a model whose one output is a vector with no labels."""
    (info,), bounds = model.outputs, clues.bounds_of(model, 0)
    size, kind = size_of(info), Classifier.kind
    operand = clues.operand_of(model, 0)
    if clues.ends_in_softmax(operand) or clues.ends_in_log_softmax(operand):
        return [Reading(kind, None, Basis.GRAPH, "its output comes from a softmax")]
    scores = Reading(kind, None, Basis.SHAPES, f"its {size} numbers may be the scores of classes")
    if size in (2 * count for count in _FACE_POINTS):
        return [scores, Reading("points", None, Basis.SHAPES, f"they may be {size // 2} points of a face")]
    if clues.are_probabilities(bounds):
        return [Reading(kind, None, Basis.GRAPH, "its output is probabilities")]
    if size == 1:
        return []
    is_activated = bounds[0] == 0 or clues.ends_in_activation(operand)
    is_named = any(word in info.name.lower() for word in ("embed", "feature", "bottleneck"))
    is_usual = len(info.shape) <= 2 and not is_feature_count(size) and not is_activated and not is_named
    if is_usual or size in _IMAGENET_CLASSES:
        return [scores._replace(evidence=f"its one output is a row of {size} logits")]
    features = Reading("embedding", None, Basis.SHAPES, f"its {size} numbers may be features")
    return [scores, features]


def _takes_photo(model: Model) -> bool:
    """Whether the input is a photo. One channel that isn't square is more likely to be a sound's spectrogram."""
    if not (size := picture_size(model)):
        return False
    return size[0] == size[1] or size_of(model.inputs[0]) > size[0] * size[1] or bool(model.normalization)


def _is_vector(info: TensorInfo) -> bool:
    return is_real(info) and max(info.shape, default=0) == size_of(info)
