"""`GraphBuilder`: WebNN's `MLGraphBuilder`, in Python."""

from collections.abc import Mapping, Sequence

from numpy.typing import ArrayLike, DTypeLike

from litewebnn.authoring.operators import Operators
from litewebnn.errors import ArgumentError, located
from litewebnn.graph import Graph, Operand, dtypes
from litewebnn.graph.shape import Shape
from litewebnn.model import Model
from litewebnn.runtime.program import Program


class GraphBuilder(Operators):
    """Builds a model. The operators are `MLGraphBuilder`'s, in snake case, with its options as keywords."""

    def __init__(self) -> None:
        self._inputs: dict[str, Operand] = {}

    def input(self, name: str, shape: Sequence[int], dtype: DTypeLike = "float32") -> Operand:
        """A tensor that each run supplies. The model takes its inputs in the order that they are made."""
        with located(f"input {name!r}"):
            _check_name(name)
            if name in self._inputs:
                raise ArgumentError("there is an input of that name already")
            self._inputs[name] = Operand(tuple(Shape(shape)), dtypes.parse(dtype))
        return self._inputs[name]

    def constant(self, values: ArrayLike, dtype: DTypeLike | None = None) -> Operand:
        """A copy of `values`. With no `dtype`, an array keeps its own, and numbers are float32 or int32."""
        with located("constant"):
            array = dtypes.to_array(values, dtype)
            Shape(array.shape)
        return Operand.of(array)

    @located("build")
    def build(self, outputs: Mapping[str, Operand]) -> Model:
        """The model that computes `outputs`, under their names and in their order."""
        if not isinstance(outputs, Mapping) or not outputs:
            raise ArgumentError(f'expected outputs by name, as in {{"y": y}}, not {outputs!r}')
        for name, operand in outputs.items():
            _check_name(name)
            if not isinstance(operand, Operand):
                raise ArgumentError(f"the output {name!r} must be an operand, not {operand!r:.60}")
        graph = Graph(self._inputs.values(), outputs.values())
        for operand in graph.uses().keys() - set(graph.inputs):
            if not operand.node and operand.data is None:
                raise ArgumentError(f"the outputs depend on {operand}, which is another builder's")
        return Model(Program.of(graph, list(self._inputs), list(outputs)))


def _check_name(name: str) -> None:
    if not isinstance(name, str) or not name:
        raise ArgumentError(f"a name must be a string that isn't empty, not {name!r}")
