"""Neural networks in the browser, from Python: LiteRT models on WebNN, with NumPy as the fallback."""

from litewebnn.authoring.builder import GraphBuilder
from litewebnn.authoring.declared import LiteRtModel, LiteRtNode, LiteRtValue
from litewebnn.authoring.lowerable import Lowerable
from litewebnn.errors import (
    ArgumentError,
    BackendError,
    DTypeError,
    Error,
    FileError,
    LiteRtError,
    ShapeError,
    UnsupportedError,
)
from litewebnn.graph import Operand
from litewebnn.graph.options import Conv2dFilterLayout, Conv2dOptions, InputLayout, Pool2dOptions
from litewebnn.graph.shape import Shape
from litewebnn.runtime.model import Model
from litewebnn.runtime.profile import Profile
from litewebnn.runtime.quantization import Quantization
from litewebnn.runtime.report import Report
from litewebnn.runtime.session import Session
from litewebnn.runtime.tensors import Normalization, TensorInfo
from litewebnn.tflite import fetch, load
from litewebnn.tflite.converters.custom import register_operator

__version__ = "0.1.0"

__all__ = [
    "ArgumentError",
    "BackendError",
    "Conv2dFilterLayout",
    "Conv2dOptions",
    "DTypeError",
    "Error",
    "FileError",
    "GraphBuilder",
    "InputLayout",
    "LiteRtError",
    "LiteRtModel",
    "LiteRtNode",
    "LiteRtValue",
    "Lowerable",
    "Model",
    "Normalization",
    "Operand",
    "Pool2dOptions",
    "Profile",
    "Quantization",
    "Report",
    "Session",
    "Shape",
    "ShapeError",
    "TensorInfo",
    "UnsupportedError",
    "fetch",
    "load",
    "register_operator",
]
