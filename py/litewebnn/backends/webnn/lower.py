"""Rewrites a graph into calls that a target gets right, and says why the fallback must run the rest."""

from functools import cache, partial

from litewebnn import limits, ops
from litewebnn.backends.webnn import faults, fusion, memory, shortcuts
from litewebnn.backends.webnn.target import Target
from litewebnn.graph import Graph, Node
from litewebnn.graph.rewrite import Replacement, rewrite
from litewebnn.passes import fit, layout, quantized, tidy
from litewebnn.passes.sealing import is_folded


def lower(graph: Graph, target: Target, convert_layout: bool = True) -> tuple[Graph, dict[Node, str]]:
    """The graph to run for a simplified one, and the reason for each of its nodes that WebNN can't take."""

    @cache  # the rules ask this of the same nodes as the end does
    def objection(node: Node) -> str | None:
        # For a check, the plan makes a copy of the values, which the engine reads.
        call = Node(ops.expand, {"input": node.input}, node.types) if node.op is ops.require else node
        return target.objection(call) or target.refusal(node)

    def respell(node: Node) -> Replacement:
        if not objection(node):
            return None
        if node.op is ops.scan and ops.is_loop(node):
            return ops.as_loop(node)
        is_known = node.op.webnn in target.limits
        fitted = (fit.rank(node, target.limit) or fit.data_type(node, target.limit)) if is_known else None
        return fitted or (node.expand() if node.op.define else None)

    def for_the_browser(node: Node) -> Replacement:
        if is_folded(
            node.output
        ):  # it stays as it is, so that no weight is made until the browser asks for it
            return None
        return (
            faults.work_around(node)
            or respell(node)
            or (shortcuts.shorten(node) if target.is_litert else None)
        )

    if target.fuses:
        graph = fusion.with_signed_activations(graph)
    if convert_layout:
        graph = layout.convert(graph, target.input_layout, target.filter_layout)
    graph = rewrite(
        graph, partial(fusion.keep, target=target), partial(quantized.integer_product, keep_scale=True)
    )
    lowered = rewrite(graph, *tidy.RULES, tidy.plain_transpose, for_the_browser, tidy.repeats())
    reasons = {
        node: why for node in lowered.work if (why := objection(node) or memory.objection(node, target))
    }
    if memory.peak_bytes(lowered, target, is_whole=not reasons) > limits.WEBNN_BYTES:
        crowded = f"Chromium may crash past {limits.WEBNN_BYTES >> 20} MiB of inner tensors and buffers"
        return lowered, dict.fromkeys(lowered.work, crowded)
    return lowered, reasons
