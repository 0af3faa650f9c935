"""Splits a graph into stretches that each run on one backend."""

from collections import Counter
from collections.abc import Container, Sequence
from typing import NamedTuple

from litewebnn.graph import Graph, Node, Operand


class Segment(NamedTuple):
    backend: str
    graph: Graph


def split(graph: Graph, on_numpy: Container[Node]) -> list[Segment]:
    """As few segments as there can be, in an order to run them in."""

    def starting_with(numpy_first: bool) -> list[list[Node]]:
        # The backends take turns, and each node goes in the first turn of its own that has its inputs.
        turn: dict[Node | None, int] = {None: 0}
        turns: dict[int, list[Node]] = {}
        for node in graph.nodes:
            ready = max((turn[x.node] for x in node.inputs), default=0)
            turn[node] = ready + (ready + (node in on_numpy) + numpy_first) % 2
            turns.setdefault(turn[node], []).append(node)
        return [turns[i] for i in sorted(turns)]

    uses = graph.uses()
    groups = min(starting_with(False), starting_with(True), key=len)
    return [Segment("numpy" if nodes[0] in on_numpy else "webnn", part(nodes, uses)) for nodes in groups]


def part(nodes: Sequence[Node], uses: Counter[Operand]) -> Graph:
    """The graph of some `nodes`, given the `uses` of operands in the whole."""
    made = dict.fromkeys(x for node in nodes for x in node.outputs)
    read = Counter(x for node in nodes for x in node.inputs)
    return Graph(
        (x for x in read if x not in made and x.data is None), (x for x in made if uses[x] > read[x])
    )
