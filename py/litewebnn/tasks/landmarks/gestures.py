"""A hand's gesture. One model embeds its points, and one or two more classify that embedding."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

from litewebnn import ops
from litewebnn.errors import ShapeError
from litewebnn.graph import Dims, Operand
from litewebnn.model import Model
from litewebnn.tasks.boxes import columns
from litewebnn.tasks.forms import Name
from litewebnn.tasks.landmarks.records import Record
from litewebnn.tasks.pipeline import Tracer
from litewebnn.tasks.ports import size_of
from litewebnn.tasks.regions import Region
from litewebnn.tasks.spec import Basis, Fact, Spec

_NONE = "None"
_CANNED = _NONE, "Closed_Fist", "Open_Palm", "Pointing_Up", "Thumb_Down", "Thumb_Up", "Victory", "ILoveYou"
"""The gestures of the classifier that MediaPipe puts in every bundle. Model Maker's copy of it has no labels."""
_EMBEDDED = [(1, 21, 3), (1, 1), (1, 21, 3)]
"""The embedder's inputs: the points, the handedness, and the points in the world."""


class Gestures:
    shapes: ClassVar[dict[str, Dims]] = {"gesture": (), "gesture_score": ()}
    reads_smooth_points = False
    """As in MediaPipe. A gesture is then not late either."""

    def __init__(self, embedder: Model, classifiers: Sequence[Model]):
        """A custom classifier has the first say, as in MediaPipe."""
        self.models = [embedder, *sorted(classifiers, key=lambda model: _labels_of(model) == _CANNED)]
        self._labels = (*dict.fromkeys([_NONE, *(x for each in self.models[1:] for x in _labels_of(each))]),)

    @classmethod
    def among(cls, spec: Spec, models: Sequence[Model], measured: dict[str, Dims]) -> Self | None:
        """The reader, if the models have an embedder of hands."""
        embedder = next((model for model in models if [x.shape for x in model.inputs] == _EMBEDDED), None)
        if not embedder or measured["points"][0] != _EMBEDDED[0][1]:
            return None
        embedding = [x.shape for x in embedder.outputs]
        classifiers = [x for x in models if [y.shape for y in x.inputs] == embedding and len(x.outputs) == 1]
        if not (classifiers and {"handedness", "world"} <= measured.keys()):
            raise ShapeError(
                "the bundle has an embedder of gestures, which needs a classifier of its embedding, and a model of"
                " hands that gives handedness and points in the world"
            )
        reader = cls(embedder, classifiers)
        spec.settle("gestures", Fact(reader._labels, Basis.SHAPES, "models with it classify a hand's points"))
        return reader

    def read(self, tracer: Tracer, hand: Record) -> Record:
        embedder, *classifiers = self.models
        # MediaPipe counts x and y in the picture's longer side here, and z in its width.
        size = Region.whole(tracer).size
        depth = hand["depth"].reshape([21, 1]) * (size.reduce_max() / ops.item(size, 0))
        points, world = map(_normalized, (ops.concat([hand["points"], depth], 1), hand["world"]))
        (embedding,) = tracer.run(embedder, points, hand["handedness"].reshape([1, 1]), world)
        # Each classifier's best class is a row of its rank, its number and its score. A gesture outranks "None".
        choices = [size.like([[0, 0, 0]])]
        for model in classifiers:
            (scores,), labels = tracer.run(model, embedding), _labels_of(model)
            rows = size.like([[1 if label == _NONE else 2, self._labels.index(label)] for label in labels])
            score = scores.reshape([1, scores.size]).reduce_max(axes=[1], keep_dimensions=True)
            best = ops.concat([rows.gather(scores.reshape([1, scores.size]).arg_max(1)), score], 1)
            least = model.outputs[0].scoring.threshold
            choices.append(
                best if least is None else ops.only(score.greater_or_equal(score.like(least)), best)
            )
        table = ops.concat(choices, 0)
        _, number, score = ops.split(table.gather(columns(table, 0, 1).arg_max(0)), 3, axis=1)
        return {"gesture": number, "gesture_score": score}

    def answer(self, hands: Record) -> dict[str, Any]:
        return {"gesture": Name(hands["gesture"], self._labels), "gesture_score": hands["gesture_score"]}


def _labels_of(classifier: Model) -> tuple[str, ...]:
    count = size_of(classifier.outputs[0])
    if classifier.labels and len(classifier.labels) == count:
        return tuple(classifier.labels)
    return _CANNED if count == len(_CANNED) else tuple(map(str, range(count)))


def _normalized(points: Operand) -> Operand:
    """A hand's points from its wrist, in units of the longer side of their box."""
    flat = columns(points, 0, 2)
    side = (flat.reduce_max(axes=[0]) - flat.reduce_min(axes=[0])).reduce_max() + 1e-5
    return ((points - ops.item(points, 0)) / side).reshape([1, *points.shape])
