"""What a model's metadata says to do with an output's scores."""

from typing import NamedTuple


class Calibration(NamedTuple):
    """A sigmoid for each class, which maps its score to a probability."""

    transformation: str
    """What is done to a score first: "identity", "log" or "inverse_logistic"."""
    default: float
    """The score of a class that has no sigmoid, or whose score is under its sigmoid's least."""
    file: str
    """The packed file with a line for each class: a scale, a slope, an offset and perhaps a least score."""


class Scoring(NamedTuple):
    activation: str | None = None
    """A segmenter's: "none", "sigmoid" or "softmax"."""
    calibration: Calibration | None = None
    threshold: float | None = None
    """The least score of an answer, after any calibration."""
