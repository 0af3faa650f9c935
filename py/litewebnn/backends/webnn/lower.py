"""Rewrites a graph into calls that a target gets right, and says why NumPy must run the rest."""

from functools import partial

from litewebnn.backends.webnn import faults, fit, fusion
from litewebnn.backends.webnn.target import Target
from litewebnn.graph import Graph, Node
from litewebnn.graph.rewrite import Replacement, rewrite
from litewebnn.passes import layout, quantized, tidy


def prepare(graph: Graph, target: Target, convert_layout: bool = True) -> Graph:
    """A simplified graph, with its quantized operators settled and in the target's layout."""
    graph = rewrite(graph, fusion.keep, partial(quantized.integer_product, keep_scale=True))
    return layout.convert(graph, target.input_layout, target.filter_layout) if convert_layout else graph


def lower(graph: Graph, target: Target) -> tuple[Graph, dict[Node, str]]:
    """The graph to run, and the reason for each of its nodes that WebNN can't take."""

    def objection(node: Node) -> str | None:
        return target.objection(node) or target.refusal(node)

    def respell(node: Node) -> Replacement:
        if not objection(node):
            return None
        fitted = (
            (fit.rank(node, target) or fit.data_type(node, target))
            if node.op.webnn in target.limits
            else None
        )
        return fitted or (node.expand() if node.op.define else None)

    lowered = rewrite(
        graph, tidy.constants, *tidy.RULES, tidy.plain_transpose, faults.cure, respell, tidy.repeats()
    )
    return lowered, {node: why for node in lowered.nodes if (why := objection(node))}
