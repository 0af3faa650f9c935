"""Splits a graph into segments: stretches whose nodes are all on one side, such as a backend."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from itertools import cycle
from typing import TypeVar

from litewebnn.graph import Graph, Node, Operand

S = TypeVar("S", bound=Hashable)


def split(graph: Graph, side_of: Callable[[Node], S]) -> list[tuple[S, list[Node]]]:
    """Few segments, in an order to run them in; for two sides, the fewest. Constant nodes are in none."""
    sides = {node: side_of(node) for node in graph.work}
    distinct = [*dict.fromkeys(sides.values())]
    if len(distinct) == 1:
        return [(distinct[0], [*graph.work])]
    return min(
        (_in_rotation(sides, [*distinct[i:], *distinct[:i]]) for i in range(len(distinct))),
        key=len,
        default=[],
    )


def _in_rotation(sides: dict[Node, S], order: Sequence[S]) -> list[tuple[S, list[Node]]]:
    """The sides follow each other in rotation, and each node goes in the first slot of its side that has its inputs."""
    slot_of: dict[Node | None, int] = {}
    slots: list[list[Node]] = []
    for node, side in sides.items():
        slot = max((slot_of.get(x.node, 0) for x in node.inputs), default=0)
        while order[slot % len(order)] != side:
            slot += 1
        slot_of[node] = slot
        slots += [[] for _ in range(len(slots), slot + 1)]
        slots[slot].append(node)
    return [(side, nodes) for side, nodes in zip(cycle(order), slots) if nodes]


def part(nodes: Sequence[Node], uses: Counter[Operand]) -> Graph:
    """The graph of some `nodes`, with the constants that they read, given the `uses` of operands in the whole."""
    made = dict.fromkeys(x for node in nodes for x in node.outputs)
    read = Counter(x for node in nodes for x in node.inputs)
    return Graph(
        (x for x in read if x not in made and not x.is_constant), (x for x in made if uses[x] > read[x])
    )
