"""Rewrites a graph into calls that a target gets right, and says why NumPy must run the rest."""

from functools import partial

from litewebnn import limits
from litewebnn.backends.webnn import faults, fit, fusion
from litewebnn.backends.webnn.target import Target
from litewebnn.graph import Graph, Node, Operand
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
    if _peak_bytes(lowered) > limits.WEBNN_BYTES:
        crowded = f"Chromium may crash past {limits.WEBNN_BYTES >> 20} MiB of inner tensors"
        return lowered, dict.fromkeys(lowered.nodes, crowded)
    return lowered, {node: why for node in lowered.nodes if (why := objection(node))}


def _peak_bytes(graph: Graph) -> int:
    """The most that the inner tensors hold at once."""
    uses, outputs, alive, peak = graph.uses(), set(graph.outputs), 0, 0

    def size(x: Operand) -> int:
        return x.size * x.dtype.itemsize if x.node and not x.is_constant and x not in outputs else 0

    for node in graph.nodes:
        alive += sum(map(size, node.outputs))
        peak = max(peak, alive)
        uses.subtract(node.inputs)
        alive -= sum(size(x) for x in {*node.inputs, *node.outputs} if not uses[x])
    return peak
