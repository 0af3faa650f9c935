"""The public way to supply a custom operator."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from litewebnn import ops
from litewebnn.errors import ArgumentError
from litewebnn.graph import Operand, TensorType
from litewebnn.ops.functions import call_function
from litewebnn.tflite.converters.registry import CUSTOM, Call, Converter
from litewebnn.tflite.storage import storage_type


def register_operator(name: str, function: Callable[..., Any], *, numpy: bool = False) -> None:
    """Let models that are loaded from now on use the custom operator `name`.

    `function` takes the operator's inputs as operands, and gives its output or a list of them by graph
    calls. With `numpy=True` it takes and gives arrays, and is first called on zeros to learn its shapes.
    Quantized tensors come and go as real values. Its keyword-only parameters are filled from the
    operator's options, and one named `raw_options` gets their bytes.
    """
    if not isinstance(name, str) or not callable(function):
        raise ArgumentError(f"register_operator takes a name and a function, not {name!r} and {function!r}")

    def convert(op: Call, *inputs: Operand) -> list[Operand]:
        bound = partial(function, **_options(op, function))
        if numpy:
            with np.errstate(all="ignore"):
                samples = call_function(
                    bound, [x.evaluate() if x.is_constant else np.zeros(*x.type) for x in inputs]
                )
            if any(not x.size for x in samples) and all(x.size for x in inputs):
                raise ArgumentError("its function gave an empty array; its shapes may not depend on values")
            dtypes = (
                np.dtype("float32") if tensor.quantization else storage_type(tensor) for tensor in op.outputs
            )
            return ops.numpy_function(
                inputs, bound, [TensorType(x.shape, next(dtypes, x.dtype)) for x in samples]
            )
        results = bound(*inputs)
        results = list(results) if isinstance(results, list | tuple) else [results]
        if not all(isinstance(result, Operand) for result in results):
            raise ArgumentError("its function must give operands, or be registered with numpy=True")
        return list(results)

    CUSTOM[name] = Converter(convert, webnn=not numpy, is_registered=True)


def _options(op: Call, function: Callable[..., Any]) -> dict[str, Any]:
    if not inspect.isfunction(function):
        return {}
    spec = inspect.getfullargspec(function)
    wanted = set(spec.kwonlyargs) - {"raw_options"}
    stored = op.attributes() if wanted or spec.varkw else {}
    options = {name: value for name, value in stored.items() if name in wanted or spec.varkw}
    return options | ({"raw_options": op.custom_options} if "raw_options" in spec.kwonlyargs else {})
