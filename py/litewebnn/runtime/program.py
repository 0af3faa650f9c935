"""What a model is to a session: something that runs once it can have its graphs compiled."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from litewebnn import ops
from litewebnn.graph import Array, Graph, Operand
from litewebnn.graph.rewrite import substituted
from litewebnn.graph.shape import Shape
from litewebnn.io.pixels import Range, from_rgba, picture_axes
from litewebnn.io.tensors import TensorInfo

Run = Callable[[Sequence[Array]], Awaitable[list[Array]]]
"""Takes the inputs and gives the outputs, both in order."""

Compile = Callable[[Graph], Awaitable[Run]]

Variables = dict[Any, Array]


class State:
    """A model's variables. The runs of all the sessions that share it take turns."""

    def __init__(self) -> None:
        self.turn = asyncio.Lock()
        self.written: Variables = {}
        """Those written since the last reset. A reset replaces it, so a run that is under way can't undo that."""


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


def program_for_rgba(program: Program, width: int | None, height: int | None, ends: Range | None) -> Program:
    """A whole program of one picture, with the making of its input at the start of its graph."""
    (info,), (old,) = program.inputs, program.graph.inputs
    sizes = picture_axes(info)
    shape = tuple(
        Shape([sizes["h"] if height is None else height, sizes["w"] if width is None else width, 4])
    )
    rgba = Operand(shape, np.dtype(np.uint8))
    graph = Graph(
        [rgba], substituted(program.graph, {old: ops.cast_to(from_rgba(rgba, info, ends), old.dtype)})
    )

    async def start(compile: Compile, state: State) -> Run:
        compiled = await compile(graph)

        async def run(arrays: Sequence[Array]) -> list[Array]:
            return [
                y.astype(info.dtype, copy=False) for y, info in zip(await compiled(arrays), program.outputs)
            ]

        return run

    outputs = tuple(info._replace(shape_signature=info.shape) for info in program.outputs)
    return Program((TensorInfo(info.name, *rgba.type, shape),), outputs, graph, start)
