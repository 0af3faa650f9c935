"""A graph as plain data to draw. It holds no weights."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from litewebnn.graph.ir import Graph, Operand


class Box(NamedTuple):
    """An input, a node or an output. `sources` are the places of the boxes that it reads; constants have none."""

    name: str
    label: str
    type: str
    sources: tuple[int, ...]
    backend: str = ""


Outline = tuple[Box, ...]


def outline(graph: Graph) -> Outline:
    return joined_outline(graph.inputs, [("", graph)], {})


def end_to_end(outlines: Iterable[Outline]) -> Outline:
    """Several outlines joined into one."""
    boxes: list[Box] = []
    for own in outlines:
        first = len(boxes)
        boxes += [box._replace(sources=tuple(first + i for i in box.sources)) for box in own]
    return tuple(boxes)


def with_backends(operators: Outline, compiled: Outline) -> Outline:
    """A file's operators, each with the backend of the last node that was made of it.

    Where several backends share the work, one that left no node of its own, such as a fused one, gets none.
    """
    backends = {box.label: box.backend for box in compiled if box.backend}
    used = {box.backend for box in compiled if box.backend}
    usual = used.pop() if len(used) == 1 else ""
    return tuple(
        box if box.name in ("input", "output") else box._replace(backend=backends.get(box.label, usual))
        for box in operators
    )


def joined_outline(
    inputs: Sequence[Operand], parts: Sequence[tuple[str, Graph]], same: Mapping[Operand, Operand]
) -> Outline:
    """The outline of a graph's parts, each with its backend. Where they meet, an operand is the `same` as another."""
    boxes = [Box("input", "", str(x.type), ()) for x in inputs]
    places: dict[Operand, int] = {x: i for i, x in enumerate(inputs)}

    def place(x: Operand) -> int | None:
        while x not in places and x in same:
            x = same[x]
        return places.get(x)

    for backend, graph in parts:
        for node in graph.work:
            sources = tuple(
                [source for source in dict.fromkeys(map(place, node.inputs)) if source is not None]
            )
            for y in node.outputs:
                places[y] = len(boxes)
            boxes.append(Box(node.op.name, node.label, str(node.types[0]), sources, backend))
    return tuple(boxes)
