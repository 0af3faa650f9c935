"""Merges a graph's calls of its host, so that a run stops less often, and what one call gives the next isn't copied."""

import json
from collections.abc import Sequence

from litewebnn import ops
from litewebnn.graph import Graph, Node, Operand
from litewebnn.graph.rewrite import substituted
from litewebnn.passes.segments import part, split


def merged(graph: Graph) -> Graph:
    """The graph with one `host` node for each segment of them."""
    if not any(map(_is_call, graph.work)):
        return graph
    new, uses = {x: x for x in graph.inputs}, graph.uses()
    for is_call, nodes in split(graph, _is_call):
        segment = part(nodes, uses)
        whole = Graph(segment.inputs, _as_one(nodes, segment.outputs)) if is_call else segment
        new.update(zip(segment.outputs, substituted(whole, {x: new[x] for x in segment.inputs})))
    return Graph(graph.inputs, [new.get(y, y) for y in graph.outputs])


def _is_call(node: Node) -> bool:
    return node.op is ops.host


def _as_one(nodes: Sequence[Node], outputs: Sequence[Operand]) -> list[Operand]:
    made = {y for node in nodes for y in node.outputs}
    inputs = [*dict.fromkeys(x for node in nodes for x in node["inputs"] if x not in made)]
    places, count, calls = {x: place for place, x in enumerate(inputs)}, len(inputs), []
    for node in nodes:
        own, moved = json.loads(node["calls"]), [places[x] for x in node["inputs"]]
        for call in own["calls"]:
            calls.append(call | {"inputs": [moved[place] for place in call["inputs"]]})
            moved += range(count, count := count + len(call["results"]))
        places.update(zip(node.outputs, (moved[place] for place in own["outputs"])))
    described = json.dumps({"calls": calls, "outputs": [places[y] for y in outputs]})
    return ops.host(nodes[0]["scope"], inputs, described, [y.type for y in outputs])
