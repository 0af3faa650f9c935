"""LiteRT's operators in terms of the graph's, a file per family. Importing a file registers its converters."""

from litewebnn.tflite.converters import (  # noqa: F401
    activation,
    arithmetic,
    attention,
    audio,
    casts,
    convolution,
    detection,
    flex,
    generation,
    indexing,
    linalg,
    lookup,
    mediapipe,
    movement,
    quantizers,
    randomness,
    recurrent,
    reduction,
    resizing,
    selection,
    slicing,
    stablehlo,
    text,
    variables,
)
from litewebnn.tflite.converters.registry import BUILTINS, CUSTOM, Call, converter_of

__all__ = ["BUILTINS", "CUSTOM", "Call", "converter_of"]
