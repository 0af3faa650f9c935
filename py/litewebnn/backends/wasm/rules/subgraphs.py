"""The rule that lowers what a subgraph holds."""

from collections.abc import Callable

from litewebnn import ops
from litewebnn.backends.wasm.selection import has_kernel
from litewebnn.graph import Graph, Node, Operand
from litewebnn.graph.rewrite import Replacement, Rule, rule_for, substituted


def inside(lowered: Callable[[Graph], Graph]) -> Rule:
    """A rule that lowers a subgraph as one node, with its constants within, or inlines it if a part has no kernel."""
    done: set[Graph] = set()

    @rule_for(ops.subgraph)
    def rule(node: Node) -> Replacement:
        if (graph := node["graph"]) in done:
            return None
        own = {x: Operand(*x.type) for x in node.inputs if not x.is_constant}
        given = dict(zip(graph.inputs, (own.get(x, x) for x in node.inputs)))
        done.add(ready := lowered(Graph(own.values(), substituted(graph, given))))
        if all(map(has_kernel, ready.work)):
            return ops.subgraph([*own], ready)
        return [*substituted(graph, dict(zip(graph.inputs, node.inputs)))]

    return rule
