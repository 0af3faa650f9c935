"""ONNX's operators in terms of the graph's, a file per family. Importing a file registers its converters."""

from litewebnn.onnx.converters import (  # noqa: F401
    activation,
    arithmetic,
    attention,
    casts,
    convolution,
    einsum,
    encoders,
    generation,
    indexing,
    linalg,
    loops,
    movement,
    normalization,
    pooling,
    quantized_layers,
    quantizers,
    randomness,
    recurrent,
    reduction,
    resizing,
    sampling,
    selection,
    spectra,
)
from litewebnn.onnx.converters.registry import CONVERTERS, Call

__all__ = ["CONVERTERS", "Call"]
