"""A graph as one node, so that all of it goes to the fallback. Its parts would cost trips to WebNN and back."""

from collections.abc import Callable, Sequence

from litewebnn.errors import ShapeError
from litewebnn.graph import Array, Graph, Operand, Results, primitive
from litewebnn.graph.dtypes import ANY
from litewebnn.graph.ir import as_list


@primitive(ANY, webnn=False, public=False)
def subgraph(inputs: Sequence[Operand], graph: Graph) -> Results:
    """The outputs of `graph` for these inputs."""
    if [x.type for x in inputs] != [x.type for x in graph.inputs]:
        raise ShapeError("the inputs must have the types of the graph's own")
    return Results.of([y.type for y in graph.outputs])


@subgraph.kernel
def _subgraph(arrays: Sequence[Array], graph: Graph) -> list[Array]:
    values = dict(zip(graph.inputs, arrays))
    for node in graph.nodes:
        values.update(zip(node.outputs, node.compute(values)))
    return [values[y] if y.data is None else y.data for y in graph.outputs]


def as_one(function: Callable[..., Operand | list[Operand]], *inputs: Operand) -> list[Operand]:
    """The results of `function`, which reads no operands but `inputs` and constants, from one node."""
    own = [Operand(*x.type) for x in inputs]
    return subgraph(inputs, Graph(own, as_list(function(*own))))
