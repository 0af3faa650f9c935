"""What a model is to a session: something that runs once it can have its graphs compiled."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, NamedTuple

from litewebnn.graph import Array, Graph, Operand
from litewebnn.runtime.tensors import TensorInfo

Run = Callable[[Sequence[Array]], Awaitable[list[Array]]]
"""Takes the inputs and gives the outputs, both in order."""

Compile = Callable[[Graph], Awaitable[Run]]

State = dict[Any, Array]
"""The variables that have been written since the model was last reset. Only the program reads it."""


class Program(NamedTuple):
    """One way into a model. `graph` is the first that it runs, at the stored shapes of the inputs.

    If the program `is_whole`, that graph is all of it, from its inputs to its outputs.
    """

    inputs: tuple[TensorInfo, ...]
    outputs: tuple[TensorInfo, ...]
    graph: Graph
    start: Callable[[Compile, State], Awaitable[Run]]
    is_whole: bool = True
    tensors: Mapping[str, Operand] = {}
    """A file's weights and inner tensors, by name, if it is whole."""

    @classmethod
    def of(cls, graph: Graph, inputs: Sequence[str], outputs: Sequence[str]) -> "Program":
        """The program that is just `graph`, with these names for its inputs and outputs."""

        def infos(names: Sequence[str], operands: Sequence[Operand]) -> tuple[TensorInfo, ...]:
            return tuple(TensorInfo(name, *x.type, x.shape) for name, x in zip(names, operands, strict=True))

        return cls(
            infos(inputs, graph.inputs),
            infos(outputs, graph.outputs),
            graph,
            lambda compile, _: compile(graph),
        )
