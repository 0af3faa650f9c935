"""Gives a function other ends, without tracing it again: another order for a signature, or variables for `carry`."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from litewebnn.errors import ShapeError
from litewebnn.graph import Graph
from litewebnn.io.tensors import TensorInfo, fits
from litewebnn.runtime.program import Function, Key, Request, Stage


@dataclass(frozen=True, eq=False)
class Rewired:
    """The numbers are places among the arguments and the results of `function`."""

    function: Function
    arguments: Sequence[int] | None
    """Where each of the caller's arguments goes. None leaves them as they are."""
    results: Sequence[int]
    """The results that the caller gets."""
    reads: Mapping[Key, tuple[int, TensorInfo]] = field(default_factory=dict)
    """The variables that feed the other arguments, each with the input that it must fit."""
    writes: Mapping[Key, int] = field(default_factory=dict)
    """The variables that results replace."""

    @cached_property
    def origin(self) -> Hashable:
        return self.function.origin

    def trace(self, request: Request) -> Stage:
        stage = self.function.trace(request) if self.arguments is None else self._fed(request, self.arguments)
        if stage.then:
            rest = replace(self, function=stage.then.rest, arguments=None)
            types = [stage.then.result_types[place] for place in self.results]
            return replace(stage, then=stage.then._replace(rest=rest, result_types=types))
        results = stage.results
        written = stage.written | {key: results[place] for key, place in self.writes.items()}
        graph = Graph(stage.graph.inputs, [*(results[place] for place in self.results), *written.values()])
        return replace(stage, graph=graph, writes=[*written])

    def _fed(self, request: Request, places: Sequence[int]) -> Stage:
        """The first stage, with the caller's inputs."""
        types, variables = dict(zip(places, request.arguments, strict=True)), dict(request.variables)
        for key, (place, info) in self.reads.items():
            types[place] = variables.pop(key)
            if not fits(info, shape := types[place].shape):
                raise ShapeError(f"the input {info} can't take the {list(shape)} that was carried to it")
        arguments = [types[place] for place in range(len(types))]
        stage = self.function.trace(request._replace(arguments=arguments, variables=variables))
        inputs = stage.graph.inputs
        graph = Graph([*(inputs[place] for place in types), *inputs[len(types) :]], stage.graph.outputs)
        return replace(stage, graph=graph, reads=[*self.reads, *stage.reads])
