"""A call out of a graph, for what only its host can do: reading pixels, tokenizing, or running another model."""

from collections.abc import Sequence

from litewebnn.graph import Operand, Results, TensorType, primitive
from litewebnn.graph.dtypes import ANY


@primitive(ANY, webnn=False, public=False)
def host(scope: Operand, inputs: Sequence[Operand], call: str, types: Sequence[TensorType]) -> Results:
    """The results of one of the host's functions. `call` is JSON, with the function's `name` and its `settings`.

    The function doesn't get `scope`. That operand ties the node to its place, such as the body of a loop, from which
    nothing may move it.
    """
    return Results.of(types)


host.ends = False
