"""What a model is to a session: something that runs once it can have its graphs compiled."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, Protocol

from litewebnn.graph import Array, DType, Graph, Operand
from litewebnn.io.resident import Resident, Value
from litewebnn.io.tensors import TensorInfo

Run = Callable[[Sequence[Value], Collection[int], Collection[Resident]], Awaitable[list[Value]]]
"""Takes the inputs, the places of the outputs that may stay on their device, and the inputs that it may overwrite."""

Variables = dict[Any, Value]


class Compile(Protocol):
    async def __call__(
        self, graph: Graph, repeats: bool = False, is_crowded: bool = False
    ) -> tuple[Run, int]:
        """The graph's run, and the bytes that it holds. A graph that `repeats` runs in each turn of a loop.

        It `is_crowded` if the same graph at other shapes holds much memory already.
        """


class State:
    """What lasts from run to run. The runs of all the sessions that share it take turns.

    A reset replaces the two dicts, so a run that is under way can't undo it.
    """

    def __init__(self) -> None:
        self.turn = asyncio.Lock()
        self.written: Variables = {}
        """The model's variables that were written since the last reset."""
        self.carried: dict[str, Value] = {}
        """The outputs that were carried, by the names of the inputs that take them."""
        self.carried_types: dict[str, DType] = {}
        """The data types of those inputs, on which all the sessions must agree."""

    def spare(self, replaced: Iterable[Value]) -> set[Resident]:
        """Of the values that a run will replace, those that it may overwrite, since nothing else holds them."""
        candidates = {x for x in replaced if isinstance(x, Resident) and not x.is_shared}
        holders = Counter(map(id, (*self.written.values(), *self.carried.values()))) if candidates else {}
        return {x for x in candidates if holders.get(id(x)) == 1}

    @contextmanager
    def preserved(self) -> Iterator[None]:
        """Undo what runs do to it meanwhile."""
        copies = [(values, dict(values)) for values in (self.written, self.carried)]
        for x in (*self.written.values(), *self.carried.values()):
            if isinstance(x, Resident):
                x.is_shared = True
        try:
            yield
        finally:
            for values, copy in copies:
                values.clear()
                values.update(copy)


class Whole(NamedTuple):
    """All of a program as one graph. After its own inputs come the `variables`, and after its outputs those it writes.

    Each of the graph's ends has a key. Programs of one model that have the same tensor have the same key for it.
    """

    graph: Graph
    inputs: Sequence[Hashable]
    outputs: Sequence[Hashable]
    variables: Mapping[Any, Array] = {}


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
    has_more_graphs: bool = False
    """Whether a run compiles others, as it learns which branch is taken or what a shape is."""
    trace_whole: Callable[[], Whole | None] | None = None
    refusal: str | None = None
    """Why it can't be started at all."""

    def whole(self) -> Whole | None:
        """It at the stored shapes, unless a run has to tell some shapes."""
        if self.trace_whole:
            return self.trace_whole()
        return Whole(self.graph, self.graph.inputs, range(len(self.outputs))) if self.is_whole else None

    @classmethod
    def of(cls, graph: Graph, inputs: Sequence[str], outputs: Sequence[str]) -> "Program":
        """The program that is just `graph`, with these names for its inputs and outputs."""

        def infos(names: Sequence[str], operands: Sequence[Operand]) -> tuple[TensorInfo, ...]:
            return tuple(TensorInfo(name, *x.type, x.shape) for name, x in zip(names, operands, strict=True))

        async def start(compile: Compile, state: State) -> Run:
            run, _ = await compile(graph)
            return run

        return cls(infos(inputs, graph.inputs), infos(outputs, graph.outputs), graph, start)
