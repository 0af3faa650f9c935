"""The kinds of models that no task reads yet. Knowing them keeps them from being read as something else."""

from litewebnn.model import Model
from litewebnn.tasks import clues
from litewebnn.tasks.ports import picture_size
from litewebnn.tasks.spec import Basis, Reading

NAMES = {
    "answers": "a model that finds the answer to a question in a passage",
    "grid": "a detector that leaves its grid undecoded, as YOLOv2 does, and often YOLOX",
    "heatmaps": "a model of keypoints' heatmaps",
    "picture": "a model that makes a picture",
    "points": "a model of points' coordinates",
    "poses": "a model of several poses",
    "prototypes": "the part of a YOLO that makes prototypes of masks",
    "sequence": "a model of a sequence of characters (OCR)",
    "tokens": "a language model that has no cache of keys and values, or one that fills in masked words",
    "speech": "a model that transcribes speech, but not a Whisper as `litewebnn models --speech` makes it",
    "rotated boxes": "a detector of rotated boxes",
    "yolox": "a YOLOX",
}
"""What to call each in an error."""

_WHISPER_INPUTS = (1, 80, 3000), (1, 128, 3000)
"""Thirty seconds as a log-mel spectrogram."""
_MULTIPOSE_OUTPUT = (1, 6, 56)


def readings(model: Model) -> list[Reading]:
    """The readings that resemble no task's kind. A task's own `readings` give the ones that resemble it."""
    entries = model.program(), *model.signatures.values()
    if any(info.shape in _WHISPER_INPUTS for entry in entries for info in entry.inputs):
        return [Reading("speech", None, Basis.GRAPH, "it takes Whisper's spectrogram")]
    encoded = model.signatures["encode"].inputs if {"encode", "decode"} <= model.signatures.keys() else ()
    if any(info.dtype.kind == "f" and len(info.shape) == 3 for info in encoded):
        return [Reading("speech", None, Basis.GRAPH, "it has an encoder of features before its decoder")]
    if not picture_size(model) or len(model.outputs) != 1:
        return []
    shape = model.outputs[0].shape
    if shape == _MULTIPOSE_OUTPUT:
        return [Reading("poses", None, Basis.SHAPES, "its output is shaped as MoveNet MultiPose's")]
    if len(shape) == 3 and min(shape[1:]) > 1 and clues.ends_in_softmax(clues.operand_of(model, 0)):
        return [Reading("sequence", None, Basis.GRAPH, f"it gives a softmax for each of {shape[1]} steps")]
    return []
