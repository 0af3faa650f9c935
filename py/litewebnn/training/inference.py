"""Makes a model, to compile or to save, of a function of tensors."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from typing import Any

from numpy.typing import ArrayLike

from litewebnn.autograd.data import as_content
from litewebnn.autograd.tensor import Tensor
from litewebnn.autograd.tracing import Trace
from litewebnn.errors import ArgumentError
from litewebnn.graph import Graph, Operand
from litewebnn.model import Model
from litewebnn.nn.module import Module
from litewebnn.runtime.program import Program


def trace(function: Callable[..., Any], *examples: ArrayLike, dtype: str = "float32") -> Model:
    """The model that computes `function` for inputs like `examples`, with its parameters as they are now.

    The function gives a tensor, a list of them, or a dict by name. A module is traced in eval mode. The inputs
    are named after the function's parameters; floats are `dtype`, and integers int32.
    """
    inputs = [Operand(array.shape, array.dtype) for array in (as_content(x, dtype) for x in examples)]
    with (
        function.evaluating() if isinstance(function, Module) else nullcontext(),
        Trace(trains=False).running(),
    ):
        results = function(*map(Tensor._result, inputs))
        if not isinstance(results, Mapping):
            listed = results if isinstance(results, list | tuple) else [results]
            numbered = [f"output{i}" for i in range(len(listed))] if listed is results else ["output"]
            results = dict(zip(getattr(function, "output_names", numbered), listed, strict=True))
        if not results or not all(isinstance(y, Tensor) for y in results.values()):
            raise ArgumentError(f"the function must give tensors, not {results!r:.80}")
        graph = Graph(inputs, [y.operand() for y in results.values()])
    return Model(Program.of(graph, _names(function, len(inputs)), [*results]))


def _names(function: Callable[..., Any], count: int) -> list[str]:
    parameters = inspect.signature(
        function.forward if isinstance(function, Module) else function
    ).parameters.values()
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    return [*names[:count], *(f"input{i}" for i in range(len(names), count))]
