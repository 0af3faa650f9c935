"""A program as data: its inputs, its outputs, its variables, and a function that traces to graphs.

Most functions trace to one graph. A graph ends early where only a run can tell what follows: at a branch, at a loop
whose shapes change, and where a shape depends on a value. Each such graph is a stage, and names the function that
is left.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, Protocol, Self

from litewebnn.errors import LiteRtError, ShapeError, UnsupportedError
from litewebnn.graph import Array, Dims, Graph, Operand, TensorType
from litewebnn.io.resident import Value
from litewebnn.io.tensors import TensorInfo, fits, unique_names

Key = Any
"""What a variable goes by: a name, one of a file's tensors, or a `Carried`."""
Variables = dict[Key, Value]


class Request(NamedTuple):
    """What a function is traced for."""

    arguments: Sequence[TensorType]
    variables: Mapping[Key, TensorType]
    answer: Array | None = None
    """The value that the stage before has asked for."""
    has_all_branches: bool = False
    """Whether a branch goes into the graph. Otherwise it ends the stage, and only the side that runs is compiled."""


class Function(Protocol):
    @property
    def origin(self) -> Hashable:
        """The place in the model where it starts. The stages of one origin share a cache."""

    def trace(self, request: Request) -> "Stage":
        """The first stage."""


class Break(NamedTuple):
    """How a run goes on after a stage that isn't the last.

    The first `passed` of the stage's results are arguments of `rest`. The others go to the control flow, whose results
    are the remaining arguments. An "ask" has one, which is the answer that `rest` is traced with.
    """

    kind: Literal["if", "while", "call", "ask"]
    calls: Sequence[Function]
    passed: int
    rest: Function
    result_types: Sequence[TensorType | None]
    """The types of the function's own results, where they are known already."""


@dataclass(frozen=True, eq=False)
class Stage:
    """A graph from the arguments and the variables in `reads`, to the results and the variables in `writes`."""

    graph: Graph
    reads: Sequence[Key] = ()
    writes: Sequence[Key] = ()
    then: Break | None = None
    tensors: Mapping[Any, Operand] = field(default_factory=dict)
    """The operand of each of a file's tensors, which all have a `name`."""

    @property
    def results(self) -> Sequence[Operand]:
        return self.graph.outputs[: len(self.graph.outputs) - len(self.writes)]

    @property
    def written(self) -> dict[Key, Operand]:
        return dict(zip(self.writes, self.graph.outputs[len(self.results) :]))


class Fixed(NamedTuple):
    """The function that is one graph."""

    stage: Stage
    origin: None = None

    def trace(self, request: Request) -> Stage:
        return self.stage


def types_of(values: Mapping[Key, Value]) -> dict[Key, TensorType]:
    return {key: TensorType(value.shape, value.dtype) for key, value in values.items()}


@dataclass(frozen=True, eq=False)
class Program:
    """One way into a model, such as a signature. It is traced when something first needs its graph or its outputs."""

    inputs: tuple[TensorInfo, ...]
    stated_outputs: tuple[TensorInfo, ...]
    """The outputs as a file describes them, where shapes go stale."""
    function: Function
    variables: Mapping[Key, Array] = field(default_factory=dict)
    """The value of each before any run."""

    @classmethod
    def of(cls, graph: Graph, inputs: Sequence[str], outputs: Sequence[str]) -> Self:
        """The program that is just `graph`, with these names for its inputs and outputs."""

        def infos(names: Sequence[str], operands: Sequence[Operand]) -> tuple[TensorInfo, ...]:
            return tuple(TensorInfo(name, *x.type, x.shape) for name, x in zip(names, operands, strict=True))

        return cls(infos(inputs, graph.inputs), infos(outputs, graph.outputs), Fixed(Stage(graph)))

    def at_shapes(self, shapes: Mapping[str, Dims]) -> Self:
        """The program with those of its inputs that `shapes` names fixed at theirs."""

        def fixed(info: TensorInfo, shape: Dims) -> TensorInfo:
            if not fits(info, shape):
                raise ShapeError(f"the input {info} can't have the shape {list(shape)}")
            return info._replace(shape=shape, shape_signature=shape)

        inputs = tuple(fixed(x, shapes[x.name]) if x.name in shapes else x for x in self.inputs)
        return replace(self, inputs=inputs) if shapes else self

    @property
    def stored(self) -> Request:
        """The request for the stored shapes."""
        return Request([TensorType(x.shape, x.storage_type) for x in self.inputs], types_of(self.variables))

    @cached_property
    def first(self) -> Stage | None:
        """The first stage at the stored shapes. It is None if those don't work, but others might."""
        try:
            return self.function.trace(self.stored)
        except LiteRtError as error:
            may_vary = any(-1 in info.shape_signature for info in self.inputs)
            if isinstance(error, UnsupportedError) or not may_vary:
                raise
            return None  # the stored size of a dynamic dimension is often 1, which may be too small

    @cached_property
    def refusal(self) -> str | None:
        """What the program needs that litewebnn lacks."""
        try:
            _ = self.first
        except UnsupportedError as error:
            return str(error)
        return None

    @property
    def _only_stage(self) -> Stage | None:
        return None if self.refusal or not self.first or self.first.then else self.first

    @cached_property
    def outputs(self) -> tuple[TensorInfo, ...]:
        if self.refusal or not (stage := self.first):
            return self.stated_outputs
        types = stage.then.result_types if stage.then else [y.type for y in stage.results]
        return tuple(info.of_type(type) if type else info for info, type in zip(self.stated_outputs, types))

    @property
    def is_whole(self) -> bool:
        """Whether `graph` is all of the program, from its inputs to its outputs, with no state."""
        stage = self._only_stage
        return bool(stage and not stage.reads and not stage.writes)

    @property
    def graph(self) -> Graph:
        """The first graph that a run at the stored shapes computes."""
        return self.first.graph if not self.refusal and self.first else Graph([], [])

    @cached_property
    def tensors(self) -> Mapping[str, Operand]:
        """A file's weights and inner tensors by name, if the program is whole."""
        tensors = self.first.tensors if self.is_whole and self.first else {}
        return dict(zip(unique_names([tensor.name for tensor in tensors], "tensor"), tensors.values()))

    def whole(self) -> Stage | None:
        """All of the program at the stored shapes as one stage, unless shapes depend on values or change by a run."""
        if self.refusal or not self.first:
            return None
        request = self.stored._replace(has_all_branches=True)
        stage = self._only_stage or self.function.trace(request)
        keeps_types = all(y.type == request.variables.get(key) for key, y in stage.written.items())
        return stage if keeps_types and not stage.then else None
