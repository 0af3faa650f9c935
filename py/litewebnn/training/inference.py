"""Makes a model, to compile or to save, of a function of tensors."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any

from numpy.typing import ArrayLike

from litewebnn.autograd.data import as_content
from litewebnn.autograd.tensor import Tensor
from litewebnn.autograd.tracing import Trace
from litewebnn.errors import ArgumentError, AutogradError
from litewebnn.graph import Graph, Operand
from litewebnn.model import Model
from litewebnn.nn import meanings
from litewebnn.nn.module import Module
from litewebnn.runtime.program import Program
from litewebnn.training.forms import Form
from litewebnn.training.reads import Reads
from litewebnn.training.snapshot import Snapshot


def trace(function: Callable[..., Any], *examples: ArrayLike, dtype: str = "float32") -> Model:
    """The model that computes `function` for inputs like `examples`, with its parameters and variables as they are now.

    The function gives a tensor, a list of them, or a dict by name. A module is traced in eval mode. The inputs
    are named after the function's parameters; floats are `dtype`, and integers int32. One that draws random
    numbers is refused.
    """
    inputs = [Operand(array.shape, array.dtype) for array in (as_content(x, dtype) for x in examples)]
    with function.evaluating() if isinstance(function, Module) else nullcontext():
        traced, results = _traced_for_good(function, inputs)
    program = Program.of(Graph(inputs, results.values()), _names(function, len(inputs)), [*results])
    described = program._replace(
        inputs=tuple(
            info._replace(normalization=meanings.normalization(x, traced.normalizations))
            for info, x in zip(program.inputs, inputs)
        ),
        outputs=tuple(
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


def _traced_for_good(
    function: Callable[..., Any], inputs: Sequence[Operand]
) -> tuple[Trace, dict[str, Operand]]:
    """A model repeats one call for ever, so refuse a function whose next call would be another."""
    reads = Reads(function)
    before, states = Snapshot(reads.readers), reads.random_states()
    traced, results = _traced(function, inputs)
    varies = reads.random_states() != states
    if not varies and not (reads.are_complete and before.holds()):
        first, second = (Form(Graph(inputs, x.values())) for x in (results, _traced(function, inputs)[1]))
        weights = {*traced.cells.values()}  # those of a layer that the function makes are new each time
        varies = first != second or any(first.constants[i] not in weights for i in first.changes(second))
    if varies:
        raise AutogradError(
            "the function draws random numbers or changes from call to call, and a model would repeat one call: "
            "pass what varies as an input"
        )
    return traced, results


def _names(function: Callable[..., Any], count: int) -> list[str]:
    parameters = inspect.signature(
        function.forward if isinstance(function, Module) else function
    ).parameters.values()
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    return [*names[:count], *(f"input{i}" for i in range(len(names), count))]
