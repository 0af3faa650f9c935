"""LiteRT's operators in terms of the graph's, a file per family."""

from litewebnn.tflite.converters import (
    activation,
    arithmetic,
    convolution,
    indexing,
    movement,
    reduction,
    resizing,
)
from litewebnn.tflite.converters.activation import activate
from litewebnn.tflite.converters.registry import CONVERTERS, Call

__all__ = [
    "CONVERTERS",
    "Call",
    "activate",
    "activation",
    "arithmetic",
    "convolution",
    "indexing",
    "movement",
    "reduction",
    "resizing",
]
