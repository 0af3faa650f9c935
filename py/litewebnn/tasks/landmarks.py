"""Places the points of faces, hands and bodies."""

from collections.abc import Callable, Iterator
from itertools import product
from typing import Any, Self

import numpy as np

from litewebnn import ops
from litewebnn.errors import ArgumentError, ShapeError
from litewebnn.graph import Array, constant
from litewebnn.model import Model
from litewebnn.runtime.report import Report
from litewebnn.tasks import clues, options
from litewebnn.tasks.decoders import decoder_for
from litewebnn.tasks.detection import Detector
from litewebnn.tasks.feeds import PictureFeed
from litewebnn.tasks.feeds.picture import Fit
from litewebnn.tasks.figures import Figure, Landmarks
from litewebnn.tasks.forms import Rows
from litewebnn.tasks.landmark_families import FAMILIES, LandmarkFamily, bounds, family_of
from litewebnn.tasks.landmark_outputs import settle_outputs
from litewebnn.tasks.parts import Parts
from litewebnn.tasks.pictures import Picture, Region
from litewebnn.tasks.pipeline import Tracer
from litewebnn.tasks.scores import sigmoid
from litewebnn.tasks.spec import Basis, Fact, Reading
from litewebnn.tasks.task import Task, checked_count

_SEARCHED = (1, 0), (1, 0.25), (1, -0.25), (1, 0.5), (2, 0), (3, 0)
"""The windows to try if there is no detector: how many times smaller than the picture, and their rotation in turns."""
_SURE = 0.95
"""The score that an instance then needs in its last two passes.

The model is fairly sure of some wrong ones, but not for long.
"""
_MOST_FOLLOWED, _STILL = 20, 0.02
"""How many more passes an instance then gets, and the share of its region's width below which a move counts as none."""
_LETTERBOX = Fit("letterbox", sampling="centre")
"""How MoveNet's maker fits a picture, with `tf.image.resize_with_pad`."""
_SAME = 0.5
"""Two instances whose boxes overlap more than this are one: the one that the detector is surer of."""


class Landmarker(Task):
    kind = "landmarks"
    families = tuple(family.name for family in FAMILIES)

    def __init__(self, parts: Parts, reading: Reading):
        super().__init__(parts, reading)
        known = [each for each in _known(parts) if reading.family in (None, each[1].name)]
        if not known:
            raise ShapeError(
                f"{self.model!r:.400} is not shaped as a model of landmarks that is known here: one of"
                " MediaPipe's for a face, a hand or a pose, or MoveNet"
            )
        self.model, family = known[0]
        self._family, named = family, _by_signature(self.model)
        self._outputs = settle_outputs(self.spec, named, family.roles, parts.outputs)
        self._has_logit = "presence" in self._outputs and self._settle_presence(named) == "logit"
        self.spec.settle("threshold", Fact(family.threshold, Basis.DEFAULT, "the family's usual one"))
        self._feed = PictureFeed(named, parts.range, family.range, _LETTERBOX)
        self._feed.settle(self.spec)
        self._span = self._feed.size if self._settle_units(named) == "pixels" else (1, 1)
        self._models = [self._feed.model]
        detectors = {decoder.subject: model for model in parts.models if (decoder := decoder_for(model))}
        detector = family.subject and detectors.get(family.subject)
        if len(parts.models) > 1 and not detector:
            raise ArgumentError(f"no model that is given with it finds a {family.label} for this one")
        self._detector = _detector_of(Parts((detector,), {})) if detector else None
        if detector:
            self.spec.settle(
                "fit", Fact("detector", Basis.SHAPES, f"a model with it finds a {family.subject}")
            )
        elif family.subject:
            self.spec.settle("fit", Fact("search", Basis.DEFAULT, "no detector comes with it"))

    def _settle_units(self, model: Model) -> str:
        """Whether the points are in "pixels" or in "fractions" of the input."""
        usual = Fact(self._family.units, Basis.DEFAULT, "as in its maker's model")
        is_small = clues.are_fractions(clues.bounds_of(model, self._outputs["points"]))
        shown = Fact("fractions", Basis.GRAPH, "the output can't hold numbers as large as pixels")
        return str(self.spec.settle("points", usual, shown if is_small else None))

    def _settle_presence(self, model: Model) -> str:
        """Whether the score of presence is a "logit" or a "probability"."""
        usual = Fact(
            "logit" if self._family.has_logit else "probability", Basis.DEFAULT, "as in MediaPipe's model"
        )
        operator = clues.operator_of(clues.operand_of(model, self._outputs["presence"]))
        scale = "logit" if operator in clues.LAYERS else "probability" if operator == "sigmoid" else None
        shown = Fact(scale, Basis.GRAPH, "its last operator") if scale else None
        return str(self.spec.settle("presence", usual, shown))

    @classmethod
    def readings(cls, parts: Parts) -> list[Reading]:
        """A reading for each family among the models. Beside others, such a model tells what all of them are for."""
        basis = Basis.SHAPES if len(parts.models) == 1 else Basis.METADATA
        families = {family.name: family for _, family in _known(parts)}
        return [
            Reading(cls.kind, name, basis, f"an output has the size of a {family.label}'s points")
            for name, family in families.items()
        ]

    async def compile(self, **options: Any) -> Self:
        if self._detector:
            await self._detector.compile(**options)
        return await super().compile(**options)

    @property
    def report(self) -> Report:
        return Report.total([self._detector.report, super().report]) if self._detector else super().report

    async def close(self) -> None:
        if self._detector:
            await self._detector.close()
        await super().close()

    async def __call__(self, given: Any, /, *, count: int | None = None) -> Landmarks:
        """The faces, hands or people in a picture; at most `count`."""
        picture, family, most = await Picture.of(given), self._family, checked_count(count)
        if self._detector and family.around_candidate:
            source = picture.as_array() if family.needs_exact_crops else picture
            candidates = (await self._detector._answer(source, {"overlap": family.overlap}))[:most]
            found = [
                await self._run_pass(source, family.around_candidate(candidate)) for candidate in candidates
            ]
        else:
            found = await self._search(picture)
        found = [each for each in found if each[1] >= family.threshold]
        corners = np.array([bounds(points[: family.shown]) for points, _ in found]).reshape(-1, 2, 2)
        instances = []
        for i in _distinct(corners)[:most]:
            (points, score), box = found[i], tuple(corners[i].clip(0, picture.size).ravel().tolist())
            instances.append(Figure(family.label, score, box, points[: family.shown], family.lines))
        return Landmarks(sorted(instances, key=lambda each: -each.score), picture)

    async def _run_pass(self, picture: Picture, region: Region) -> tuple[Array, float]:
        """The points of the instance in a region, in the picture's pixels, and the probability that there is one."""
        rgba = picture.pixels(region, *self._feed.size, outside=None, sampling="corner")
        return await self._measure(self._feed.of_rgba(rgba), region)

    async def _measure(self, inputs: list[Array], region: Region) -> tuple[Array, float]:
        """The points and the probability of a pass, from the inputs that show its region."""
        arrays = await self._run(inputs)
        outputs = {role: arrays[place] for role, place in self._outputs.items()}
        # MoveNet has a score for each point, and none for the instance.
        score = outputs["presence"] if "presence" in outputs else outputs["points"][..., 2].mean()
        points = region.place(self._family.read(outputs, self._span))
        return points, (sigmoid(score.astype(float)) if self._has_logit else score).item()

    async def _search(self, picture: Picture) -> list[tuple[Array, float]]:
        """Find an instance with no detector.

        A first pass needs only to be near: the next ones are at the region that its points ask for.
        """
        around, threshold = self._family.around_points, self._family.threshold
        if not around:
            return [await self._measure(*self._feed.of_picture(picture))]
        for times, turns in _SEARCHED:
            found = []
            for window in _windows(picture, max(picture.size) / times):
                points, score = await self._run_pass(picture, window._replace(angle=turns * 2 * np.pi))
                scores = [score]
                while len(scores) < 4 and score >= threshold and around(points).width >= 1:
                    points, score = await self._run_pass(picture, around(points))
                    scores.append(score)
                if min(scores[-2:]) >= _SURE:
                    points, score = await self._follow(picture, around, points)
                    found += [(points, score)] if score >= _SURE else []
            if found:
                return [max(found, key=lambda each: each[1])]
        return []

    async def _follow(
        self, picture: Picture, around: Callable[[Array], Region], points: Array
    ) -> tuple[Array, float]:
        """Repeat passes until the region stays still.

        The model is sure of an instance well before its points reach it.
        """
        for _ in range(_MOST_FOLLOWED):
            points, score = await self._run_pass(picture, region := around(points))
            moves = np.subtract(around(points)[:3], region[:3])
            if score < self._family.threshold or np.abs(moves).max() < _STILL * region.width:
                break
        return points, score


def _known(parts: Parts) -> list[tuple[Model, LandmarkFamily]]:
    """Each model of landmarks among the parts, with its family."""
    return [(model, family) for model in (parts.model, *parts.models[1:]) if (family := family_of(model))]


def _by_signature(model: Model) -> Model:
    """The model entered by its one signature, if it has one: that has the names that its author gave the outputs."""
    programs = [*model.signatures.values()]
    return Model(programs[0], files=model.files) if len(programs) == 1 else model


def _detector_of(parts: Parts) -> Detector:
    return _Finder(parts, *Detector.readings(parts))


class _Finder(Detector):
    def _trace(self, tracer: Tracer) -> Any:
        overlap = tracer.option(options.fraction("overlap", 0.3))
        found = self.candidates(tracer, overlap.like(self.spec["threshold"]), overlap)
        return Rows(found.used, found.numbers)

    def _result(self, plain: Any, medium: Picture) -> Any:
        return [each.reshape(-1, 2).astype(float) for each in plain]


def _distinct(corners: Array) -> list[int]:
    given = corners.reshape(-1, 4), -np.arange(len(corners)), _SAME, -np.inf, 0
    a, b, c, d, e = (constant(x, "float32") for x in given)
    places, _, count = ops.suppress(a, b, c, d, e, len(corners))
    return [*map(int, places.evaluate()[: count.evaluate()])]


def _windows(picture: Picture, side: float) -> Iterator[Region]:
    """Squares that cover the picture, each half over the next."""

    def centres(length: int) -> list[float]:
        steps = int(np.ceil(2 * (length - side) / side - 1e-6))
        return [*np.linspace(side / 2, length - side / 2, steps + 1)] if steps > 0 else [length / 2]

    return (Region(x, y, side, side) for x, y in product(*map(centres, picture.size)))
