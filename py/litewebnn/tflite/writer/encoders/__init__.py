"""How each primitive is said in LiteRT's operators, a file per family. One with no encoder has a definition."""

from litewebnn.tflite.writer.encoders import (
    activation,
    elementwise,
    images,
    indexing,
    linalg,
    movement,
    reduction,
)
from litewebnn.tflite.writer.encoders.registry import ENCODERS

__all__ = ["ENCODERS", "activation", "elementwise", "images", "indexing", "linalg", "movement", "reduction"]
