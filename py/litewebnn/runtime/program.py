"""What a model is to a session: something that runs once it can have its graphs compiled."""

from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from litewebnn.graph import Array, Graph
from litewebnn.runtime.tensors import TensorInfo

Run = Callable[[Sequence[Array]], Awaitable[list[Array]]]
"""Takes the inputs and gives the outputs, both in order."""

Compile = Callable[[Graph], Awaitable[Run]]


class Program(NamedTuple):
    """One way into a model. `graph` is the first that it runs, at the stored shapes of the inputs."""

    inputs: tuple[TensorInfo, ...]
    outputs: tuple[TensorInfo, ...]
    graph: Graph
    start: Callable[[Compile], Awaitable[Run]]

    @classmethod
    def of(cls, graph: Graph, inputs: Sequence[str], outputs: Sequence[str]) -> "Program":
        """The program that is just `graph`, with these names for its inputs and outputs."""
        ends = (
            tuple(
                TensorInfo(name, x.shape, x.dtype, x.shape) for name, x in zip(names, operands, strict=True)
            )
            for names, operands in ((inputs, graph.inputs), (outputs, graph.outputs))
        )
        return cls(next(ends), next(ends), graph, lambda compile: compile(graph))
