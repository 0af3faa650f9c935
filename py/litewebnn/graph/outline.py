"""A graph as plain data to draw. It holds no weights."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from litewebnn.graph.ir import Graph, Operand, TensorType


class Box(NamedTuple):
    """An input or a node. `sources` are the places of the boxes that it reads; constants have none."""

    name: str
    label: str
    type: TensorType
    sources: tuple[int, ...]
    backend: str = ""


Outline = tuple[Box, ...]


def outline(graph: Graph) -> Outline:
    return joined_outline(graph.inputs, [("", graph)], {})


def joined_outline(
    inputs: Sequence[Operand], parts: Sequence[tuple[str, Graph]], same: Mapping[Operand, Operand]
) -> Outline:
    """Of the parts of a graph, each with its backend. Where they meet, an operand is the `same` as another."""
    boxes = [Box("input", "", x.type, ()) for x in inputs]
    places: dict[Operand, int] = {x: i for i, x in enumerate(inputs)}

    def place(x: Operand) -> int | None:
        while x not in places and x in same:
            x = same[x]
        return places.get(x)

    for backend, graph in parts:
        for node in graph.work:
            sources = tuple(source for source in dict.fromkeys(map(place, node.inputs)) if source is not None)
            places.update(dict.fromkeys(node.outputs, len(boxes)))
            boxes.append(Box(node.op.name, node.label, node.output.type, sources, backend))
    return tuple(boxes)
