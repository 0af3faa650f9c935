"""Makes a model, to compile or to save, of a function of tensors."""

import inspect
import pickle
import random
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from litewebnn.autograd.data import as_content
from litewebnn.autograd.randomness import rng
from litewebnn.autograd.tensor import Tensor
from litewebnn.autograd.tracing import Trace
from litewebnn.autograd.unwrapping import unwrapped
from litewebnn.errors import ArgumentError, AutogradError
from litewebnn.graph import Graph, Operand
from litewebnn.model import Model
from litewebnn.nn import meanings
from litewebnn.nn.module import Module
from litewebnn.runtime.program import Program
from litewebnn.training.forms import Form


def trace(function: Callable[..., Any], *examples: ArrayLike, dtype: str = "float32") -> Model:
    """The model that computes `function` for inputs like `examples`, with its parameters and variables as they are now.

    The function gives a tensor, a list of them, or a dict by name. A module is traced in eval mode. The inputs
    are named after the function's parameters; floats are `dtype`, and integers int32. The function is called twice,
    and refused if the calls differ, as they do when it draws random numbers.
    """
    inputs = [
        Operand(array.shape, array.dtype) for array in (as_content(unwrapped(x), dtype) for x in examples)
    ]
    with function.evaluating() if isinstance(function, Module) else nullcontext():
        traced, results = _traced_twice(function, inputs)
    program = Program.of(Graph(inputs, results.values()), _names(function, len(inputs)), [*results])
    described = replace(
        program,
        inputs=tuple(
            info._replace(normalization=meanings.normalization(x, traced.normalizations))
            for info, x in zip(program.inputs, inputs)
        ),
        stated_outputs=tuple(
            info._replace(labels=meanings.labels(y, traced.labels))
            for info, y in zip(program.outputs, results.values())
        ),
    )
    return Model(described, files=traced.files)


def _traced(function: Callable[..., Any], inputs: Sequence[Operand]) -> tuple[Trace, dict[str, Operand]]:
    def outputs() -> dict[str, Operand]:
        results = function(*map(Tensor._result, inputs))
        if not isinstance(results, Mapping):
            listed = results if isinstance(results, list | tuple) else [results]
            numbered = [f"output{i}" for i in range(len(listed))] if listed is results else ["output"]
            results = dict(zip(getattr(function, "output_names", numbered), listed, strict=True))
        if not results or not all(isinstance(y, Tensor) for y in results.values()):
            raise ArgumentError(f"the function must give tensors, not {results!r:.80}")
        return {name: y.operand() for name, y in results.items()}

    traced = Trace(trains=False)
    return traced, traced.run(outputs)


def _traced_twice(
    function: Callable[..., Any], inputs: Sequence[Operand]
) -> tuple[Trace, dict[str, Operand]]:
    """Trace a function twice, and refuse it if the calls differ, since a model repeats one call for ever."""
    traced, results = _traced(function, inputs)
    states = _random_states()
    again, repeated = _traced(function, inputs)
    first, second = (Form(Graph(inputs, x.values())) for x in (results, repeated))
    # A layer that the function makes draws new weights each time, and the model takes the first.
    own_weights = {x for cell, x in traced.cells.items() if cell not in again.cells}
    draws = not own_weights and _random_states() != states
    if draws or first != second or any(first.constants[i] not in own_weights for i in first.changes(second)):
        raise AutogradError(
            "the function draws random numbers or changes from call to call, and a model would repeat one call: "
            "pass what varies as an input"
        )
    return traced, results


def _random_states() -> bytes:
    """The states of the shared generators. They give away a draw, even where two calls chance to agree."""
    return pickle.dumps((rng().bit_generator.state, np.random.get_state(), random.getstate()))  # noqa: NPY002


def _names(function: Callable[..., Any], count: int) -> list[str]:
    parameters = inspect.signature(
        function.forward if isinstance(function, Module) else function
    ).parameters.values()
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    return [*names[:count], *(f"input{i}" for i in range(len(names), count))]
