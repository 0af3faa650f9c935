"""A graph as plain data to draw. It holds no weights."""

from collections.abc import Callable
from typing import NamedTuple

from litewebnn.graph.ir import Graph, Node, Operand, TensorType


class Box(NamedTuple):
    """An input or a node. `sources` are the places of the boxes that it reads; constants have none."""

    name: str
    label: str
    type: TensorType
    sources: tuple[int, ...]
    backend: str = ""


Outline = tuple[Box, ...]


def outline(graph: Graph, backend: Callable[[Node], str] = lambda node: "") -> Outline:
    boxes = [Box("input", "", x.type, ()) for x in graph.inputs]
    places: dict[Operand, int] = {x: i for i, x in enumerate(graph.inputs)}
    for node in graph.nodes:
        if not node.is_constant and node.outputs:
            sources = tuple(dict.fromkeys(places[x] for x in node.inputs if x in places))
            places.update(dict.fromkeys(node.outputs, len(boxes)))
            boxes.append(Box(node.op.name, node.label, node.output.type, sources, backend(node)))
    return tuple(boxes)
