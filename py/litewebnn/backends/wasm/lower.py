"""Rewrites a graph into the operators that have kernels, as far as it can."""

import math

from litewebnn import ops, passes
from litewebnn.backends.wasm import elementwise, windows  # noqa: F401 (each registers its emitters)
from litewebnn.backends.wasm.selection import has_kernel
from litewebnn.graph import Graph, Node
from litewebnn.graph.rewrite import Replacement
from litewebnn.passes import cpu


def lower(graph: Graph, convert_layout: bool = True) -> tuple[Graph, dict[Node, str]]:
    bodies: set[Graph] = set()

    def inside_loops(node: Node) -> Replacement:
        if node.op is not ops.loop or node["body"] in bodies:
            return None
        bodies.add(body := lowered(passes.simplify(node["body"])))
        return ops.loop(node["state"], node["fixed"], body)

    def lowered(graph: Graph) -> Graph:
        return cpu.lower(
            graph, convert_layout, inside_loops, _with_gaps, elementwise.respelled, has_kernel=has_kernel
        )

    graph = lowered(graph)
    return graph, {node: "it has no kernel" for node in graph.work if not has_kernel(node)}


def _with_gaps(node: Node) -> Replacement:
    """A transposed convolution as a plain one. The gaps of a short stride waste less than the kernels gain."""
    is_short = (
        node.op is ops.conv_transpose2d and node["input_layout"] == "nhwc" and math.prod(node["strides"]) <= 4
    )
    return node.expand() if is_short else None
