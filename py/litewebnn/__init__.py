"""Neural networks in the browser, from Python: LiteRT models on WebNN, with NumPy as the fallback."""

from importlib import import_module as _import
from typing import TYPE_CHECKING

from litewebnn import display, nn, optim, page
from litewebnn import export as export
from litewebnn.authoring.builder import GraphBuilder
from litewebnn.authoring.declared import LiteRtModel, LiteRtNode, LiteRtValue
from litewebnn.authoring.lowerable import Lowerable
from litewebnn.autograd.check import check_gradients
from litewebnn.autograd.randomness import rng, seed
from litewebnn.autograd.tape import AutogradContext, no_grad
from litewebnn.autograd.tensor import Parameter, Tensor, TokenIds
from litewebnn.comparison import Comparison, compare
from litewebnn.errors import (
    ArgumentError,
    AutogradError,
    BackendError,
    DTypeError,
    Error,
    FileError,
    LimitError,
    LiteRtError,
    RangeError,
    ShapeError,
    UnsupportedError,
)
from litewebnn.graph import Operand
from litewebnn.graph.options import Conv2dFilterLayout, Conv2dOptions, InputLayout, Pool2dOptions
from litewebnn.graph.shape import Shape
from litewebnn.io.buffer import Buffer
from litewebnn.io.labels import parse_labels
from litewebnn.io.normalization import Normalization
from litewebnn.io.quantization import Quantization
from litewebnn.io.tensors import TensorInfo
from litewebnn.loading import fetch, load
from litewebnn.model import Model
from litewebnn.runtime.profile import Profile
from litewebnn.runtime.report import Report
from litewebnn.runtime.session import Session
from litewebnn.tflite.converters.custom import register_operator
from litewebnn.training.checkpoint import Checkpoint
from litewebnn.training.inference import trace
from litewebnn.training.step import CompiledStep, compile_step
from litewebnn.version import __version__ as __version__

if TYPE_CHECKING:
    from litewebnn import tasks as tasks
else:

    def __getattr__(name: str) -> object:
        if name == "tasks":  # a page that has no task needn't wait for them
            return _import("litewebnn.tasks")
        raise AttributeError(f"module 'litewebnn' has no attribute {name!r}")


__all__ = [
    "ArgumentError",
    "AutogradContext",
    "AutogradError",
    "BackendError",
    "Buffer",
    "Checkpoint",
    "Comparison",
    "CompiledStep",
    "Conv2dFilterLayout",
    "Conv2dOptions",
    "DTypeError",
    "Error",
    "FileError",
    "GraphBuilder",
    "InputLayout",
    "LimitError",
    "LiteRtError",
    "LiteRtModel",
    "LiteRtNode",
    "LiteRtValue",
    "Lowerable",
    "Model",
    "Normalization",
    "Operand",
    "Parameter",
    "Pool2dOptions",
    "Profile",
    "Quantization",
    "RangeError",
    "Report",
    "Session",
    "Shape",
    "ShapeError",
    "Tensor",
    "TensorInfo",
    "TokenIds",
    "UnsupportedError",
    "check_gradients",
    "compare",
    "compile_step",
    "display",
    "fetch",
    "load",
    "nn",
    "no_grad",
    "optim",
    "page",
    "parse_labels",
    "register_operator",
    "rng",
    "seed",
    "trace",
]
