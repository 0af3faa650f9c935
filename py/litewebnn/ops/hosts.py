"""A call out of a graph, for what only its host can do: reading pixels, tokenizing, or running another model."""

from collections.abc import Sequence

from litewebnn.graph import Operand, Results, TensorType, primitive
from litewebnn.graph.dtypes import ANY


@primitive(ANY, webnn=False, public=False)
def host(scope: Operand, inputs: Sequence[Operand], calls: str, types: Sequence[TensorType]) -> Results:
    """The results of some of the host's functions, which are called in order.

    `calls` is JSON, with a list of `calls` and one of `outputs`. A call has a `name`, `settings`, `inputs`, and the
    types of its `results`. Inputs and outputs are places among the node's inputs and then all its calls' results.

    No function gets `scope`. That operand ties the node to its place, such as the body of a loop, from which nothing
    may move it.
    """
    return Results.of(types)


host.ends = False
