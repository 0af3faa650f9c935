"""Neural networks in the browser, from Python: LiteRT models on WebNN, with NumPy as the fallback."""

from importlib import import_module as _import
from importlib.util import find_spec as _find_spec
from typing import TYPE_CHECKING

from litewebnn import display, page
from litewebnn import export as export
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
from litewebnn.version import __version__ as __version__

_ON_FIRST_USE = {
    "authoring.builder": ["GraphBuilder"],
    "authoring.declared": ["LiteRtModel", "LiteRtNode", "LiteRtValue"],
    "authoring.lowerable": ["Lowerable"],
    "autograd.check": ["check_gradients"],
    "autograd.randomness": ["rng", "seed"],
    "autograd.tape": ["AutogradContext", "no_grad"],
    "autograd.tensor": ["Parameter", "Tensor", "TokenIds"],
    "comparison": ["Comparison", "compare"],
    "tflite.converters.custom": ["register_operator"],
    "training.batches": ["batches"],
    "training.checkpoint": ["Checkpoint"],
    "training.inference": ["trace"],
    "training.safetensors": ["load_safetensors"],
    "training.step": ["CompiledStep", "compile_step"],
}
"""The public names that running a model doesn't need, by their modules. A page starts sooner without them."""

if TYPE_CHECKING:
    from litewebnn import nn, optim
    from litewebnn import tasks as tasks
    from litewebnn.authoring.builder import GraphBuilder
    from litewebnn.authoring.declared import LiteRtModel, LiteRtNode, LiteRtValue
    from litewebnn.authoring.lowerable import Lowerable
    from litewebnn.autograd.check import check_gradients
    from litewebnn.autograd.randomness import rng, seed
    from litewebnn.autograd.tape import AutogradContext, no_grad
    from litewebnn.autograd.tensor import Parameter, Tensor, TokenIds
    from litewebnn.comparison import Comparison, compare
    from litewebnn.tflite.converters.custom import register_operator
    from litewebnn.training.batches import batches
    from litewebnn.training.checkpoint import Checkpoint
    from litewebnn.training.inference import trace
    from litewebnn.training.safetensors import load_safetensors
    from litewebnn.training.step import CompiledStep, compile_step
else:

    def __getattr__(name: str) -> object:
        for module, names in _ON_FIRST_USE.items():
            if name in names:
                return globals().setdefault(name, getattr(_import(f"litewebnn.{module}"), name))
        if name.isidentifier() and not name.startswith("_") and _find_spec(f"litewebnn.{name}"):
            return _import(f"litewebnn.{name}")
        raise AttributeError(f"module 'litewebnn' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__, "tasks"})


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
    "batches",
    "check_gradients",
    "compare",
    "compile_step",
    "display",
    "fetch",
    "load",
    "load_safetensors",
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
