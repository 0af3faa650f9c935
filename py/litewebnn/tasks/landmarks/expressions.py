"""A face's blend shapes: how far it makes each of 52 movements, by a small model that reads its points."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

from litewebnn.graph import Dims
from litewebnn.model import Model
from litewebnn.tasks.forms import Named
from litewebnn.tasks.landmarks.records import Record
from litewebnn.tasks.pipeline import Tracer
from litewebnn.tasks.ports import size_of
from litewebnn.tasks.spec import Basis, Fact, Spec

_MESH_WITH_IRISES = 478

# fmt: off
_READ_POINTS = [
    0, 1, 4, 5, 6, 7, 8, 10, 13, 14, 17, 21, 33, 37, 39, 40, 46, 52, 53, 54, 55, 58, 61, 63, 65, 66, 67, 70, 78, 80,
    81, 82, 84, 87, 88, 91, 93, 95, 103, 105, 107, 109, 127, 132, 133, 136, 144, 145, 146, 148, 149, 150, 152, 153,
    154, 155, 157, 158, 159, 160, 161, 162, 163, 168, 172, 173, 176, 178, 181, 185, 191, 195, 197, 234, 246, 249, 251,
    263, 267, 269, 270, 276, 282, 283, 284, 285, 288, 291, 293, 295, 296, 297, 300, 308, 310, 311, 312, 314, 317, 318,
    321, 323, 324, 332, 334, 336, 338, 356, 361, 362, 365, 373, 374, 375, 377, 378, 379, 380, 381, 382, 384, 385, 386,
    387, 388, 389, 390, 397, 398, 400, 402, 405, 409, 415, 454, 466, *range(468, _MESH_WITH_IRISES),
]
_NAMES = (
    "_neutral", "browDownLeft", "browDownRight", "browInnerUp", "browOuterUpLeft", "browOuterUpRight", "cheekPuff",
    "cheekSquintLeft", "cheekSquintRight", "eyeBlinkLeft", "eyeBlinkRight", "eyeLookDownLeft", "eyeLookDownRight",
    "eyeLookInLeft", "eyeLookInRight", "eyeLookOutLeft", "eyeLookOutRight", "eyeLookUpLeft", "eyeLookUpRight",
    "eyeSquintLeft", "eyeSquintRight", "eyeWideLeft", "eyeWideRight", "jawForward", "jawLeft", "jawOpen", "jawRight",
    "mouthClose", "mouthDimpleLeft", "mouthDimpleRight", "mouthFrownLeft", "mouthFrownRight", "mouthFunnel",
    "mouthLeft", "mouthLowerDownLeft", "mouthLowerDownRight", "mouthPressLeft", "mouthPressRight", "mouthPucker",
    "mouthRight", "mouthRollLower", "mouthRollUpper", "mouthShrugLower", "mouthShrugUpper", "mouthSmileLeft",
    "mouthSmileRight", "mouthStretchLeft", "mouthStretchRight", "mouthUpperUpLeft", "mouthUpperUpRight",
    "noseSneerLeft", "noseSneerRight",
)
# fmt: on


class BlendShapes:
    shapes: ClassVar[dict[str, Dims]] = {"blend_shapes": (len(_NAMES),)}
    reads_smooth_points = True

    def __init__(self, model: Model):
        self.models = [model]

    @classmethod
    def among(cls, spec: Spec, models: Sequence[Model], measured: dict[str, Dims]) -> Self | None:
        """The reader, if one of the models is for it and the figure has the points that it reads."""
        for model in models if measured["points"][0] == _MESH_WITH_IRISES else ():
            takes_points = [x.shape for x in model.inputs] == [(1, len(_READ_POINTS), 2)]
            if takes_points and [*map(size_of, model.outputs)] == [len(_NAMES)]:
                evidence = "a model with it gives as many numbers for a face's points as MediaPipe's does"
                spec.settle("blend_shapes", Fact(_NAMES, Basis.SHAPES, evidence))
                return cls(model)
        return None

    def read(self, tracer: Tracer, face: Record) -> Record:
        (model,) = self.models
        return {"blend_shapes": tracer.run(model, face["points"].gather([_READ_POINTS]))[0]}

    def answer(self, faces: Record) -> dict[str, Any]:
        return {"blend_shapes": Named(faces["blend_shapes"], _NAMES)}
