"""One pass of a model of landmarks: from a square of the picture to the points of the figure in it."""

from dataclasses import replace
from functools import cached_property
from math import exp

from litewebnn import ops
from litewebnn.graph import Dims, Operand, constant
from litewebnn.model import Model
from litewebnn.runtime.rewiring import Rewired
from litewebnn.tasks import clues
from litewebnn.tasks.boxes import columns
from litewebnn.tasks.feeds import PictureFeed
from litewebnn.tasks.feeds.picture import Fit
from litewebnn.tasks.landmarks import squares
from litewebnn.tasks.landmarks.families import LandmarkFamily, Points
from litewebnn.tasks.landmarks.outputs import settle_outputs
from litewebnn.tasks.landmarks.records import Record
from litewebnn.tasks.parts import Parts
from litewebnn.tasks.pipeline import Tracer
from litewebnn.tasks.regions import axes
from litewebnn.tasks.spec import Basis, Fact, Spec

_LETTERBOX = Fit("letterbox", sampling="centre")
"""How MoveNet's maker fits a picture, with `tf.image.resize_with_pad`."""


class Measurer:
    """A model of landmarks, with all that is settled about how to read it."""

    def __init__(self, spec: Spec, model: Model, family: LandmarkFamily, parts: Parts):
        self.family, named = family, _by_signature(model)
        places = settle_outputs(spec, named, family.roles, parts.outputs)
        self._model = _with_only(named, [*places.values()])
        self._outputs = {role: i for i, role in enumerate(places)}
        scores = [role for role in ("presence", "handedness") if role in self._outputs]
        self._logits = [role for role in scores if self._settle_scale(spec, role) == "logit"]
        spec.settle("threshold", Fact(family.threshold, Basis.DEFAULT, "the family's usual one"))
        self.feed = PictureFeed(self._model, parts.range, family.range, _LETTERBOX)
        self.feed.settle(spec)
        self._span = self.feed.size if self._settle_units(spec) == "pixels" else (1, 1)

    @cached_property
    def shapes(self) -> dict[str, Dims]:
        """The shape of each field that `measure` gives."""
        stand_ins = {
            role: constant(0, "float32").expand(self._model.outputs[i].shape)
            for role, i in self._outputs.items()
        }
        xy, z, visibility = self._read(stand_ins)
        count = min(xy.shape[0], self.family.shown)
        shapes: dict[str, Dims] = {"score": (), "square": (4,), "points": (count, 2)}
        shapes |= {name: (count,) for name, x in (("visibility", visibility), ("depth", z)) if x}
        extras: dict[str, Dims] = {"world": (count, 3), "handedness": ()}
        return shapes | {role: shape for role, shape in extras.items() if role in self._outputs}

    def measure(self, tracer: Tracer, square: Operand) -> Record:
        """The figure in a square, or in all of the picture if the family wants none.

        Its "points" and "depth" are in the picture's pixels, and its "square" is the one that they ask for next.
        Its "score" is the probability that it is there, and its "handedness" that it is a right hand.
        """
        if self.family.around_points:
            region = squares.region_of(square)
            results = self.feed.run_on(tracer, region.crop(tracer, self.feed.size, None, "corner"))
        else:
            results, region = self.feed.run(tracer)
        outputs = {role: results[place] for role, place in self._outputs.items()}
        outputs |= {role: outputs[role].sigmoid() for role in self._logits}
        xy, z, visibility = self._read(outputs)
        points = region.place(xy)
        found = {"points": points, "square": (self.family.around_points or (lambda _: square))(points)}
        if visibility:  # MoveNet has no other score
            found |= {"visibility": visibility, "score": visibility.reduce_mean()}
        if z:
            found["depth"] = z * ops.item(region.size, 0)
        if "presence" in outputs:
            found["score"] = outputs["presence"]
        if "handedness" in outputs:
            found["handedness"] = outputs["handedness"]
        if "world" in outputs and region.angle:
            world = outputs["world"].reshape([xy.shape[0], 3])
            found["world"] = ops.concat([columns(world, 0, 2) @ axes(region.angle), columns(world, 2, 1)], 1)
        return {name: _fitted(found[name], shape) for name, shape in self.shapes.items()}

    def best_score(self) -> float:
        """The highest presence that the model's quantization allows."""
        place = self._outputs["presence"]
        if "presence" in self._logits:
            _, logit = clues.bounds_of(self._model, place)
        else:
            logit = clues.highest_logit(clues.operand_of(self._model, place))
        return 1 / (1 + exp(-logit))

    def _read(self, outputs: dict[str, Operand]) -> Points:
        return self.family.read(outputs, constant(self._span, "float32"))

    def _settle_units(self, spec: Spec) -> str:
        """Whether the points are in "pixels" or in "fractions" of the input."""
        usual = Fact(self.family.units, Basis.DEFAULT, "as in its maker's model")
        is_small = clues.are_fractions(clues.bounds_of(self._model, self._outputs["points"]))
        shown = Fact("fractions", Basis.GRAPH, "the output can't hold numbers as large as pixels")
        return str(spec.settle("points", usual, shown if is_small else None))

    def _settle_scale(self, spec: Spec, role: str) -> str:
        """Whether the score of this role is a "logit" or a "probability"."""
        usual = Fact(
            "logit" if self.family.has_logit else "probability", Basis.DEFAULT, "as in MediaPipe's model"
        )
        operator = clues.operator_of(clues.operand_of(self._model, self._outputs[role]))
        scale = "logit" if operator in clues.LAYERS else "probability" if operator == "sigmoid" else None
        return str(spec.settle(role, usual, Fact(scale, Basis.GRAPH, "its last operator") if scale else None))


def _fitted(x: Operand, shape: Dims) -> Operand:
    """`x` in that shape, without the rows of the points that aren't for the caller."""
    return ops.reshape_to(ops.cut(x, 0, 0, shape[0]) if shape and x.shape[0] > shape[0] else x, shape)


def _by_signature(model: Model) -> Model:
    """The model entered by its one signature, if it has one: that has the names that its author gave the outputs."""
    programs = [*model.signatures.values()]
    return Model(programs[0], files=model.files) if len(programs) == 1 else model


def _with_only(model: Model, places: list[int]) -> Model:
    """The model with just these outputs, in this order. A pose's mask, which nothing reads, is then not computed."""
    program = model.program()
    outputs = tuple(program.stated_outputs[place] for place in places)
    function = Rewired(program.function, None, places)
    return Model(replace(program, function=function, stated_outputs=outputs), files=model.files)
