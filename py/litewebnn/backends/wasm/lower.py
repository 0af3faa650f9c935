"""Rewrites a graph into the operators that have kernels, as far as it can."""

from collections.abc import Callable
from functools import cache, partial

from litewebnn import ops, passes
from litewebnn.backends.wasm import emitters, fused  # noqa: F401 (each registers itself)
from litewebnn.backends.wasm.rules import (
    attention,
    embeddings,
    integers,
    spellings,
    strides,
    subgraphs,
    windows,
    winograd,
)
from litewebnn.backends.wasm.selection import has_kernel
from litewebnn.graph import Graph, Node
from litewebnn.graph.rewrite import Replacement, Rewriter, Rule, first_of, rewrite, rule_for
from litewebnn.passes import layout, norms, tidy, workarounds

_QUANTIZERS = {ops.quantize_linear, ops.dynamic_weights, ops.quantized_product, ops.dequantize_linear}


def lower(graph: Graph, convert_layout: bool = True) -> tuple[Graph, dict[Node, str]]:
    is_ready = cache(has_kernel)  # the last rule asks this of the same nodes
    graph = _lowered(graph, convert_layout, is_ready, bodies=set())
    return graph, {node: "it has no kernel" for node in graph.work if not is_ready(node)}


def _lowered(
    graph: Graph, convert_layout: bool, is_ready: Callable[[Node], bool], bodies: set[Graph]
) -> Graph:
    """`bodies` gathers the bodies of loops that are lowered already."""
    lowered = partial(_lowered, convert_layout=convert_layout, is_ready=is_ready, bodies=bodies)

    @rule_for(ops.scan, ops.loop)
    def inside_loops(node: Node) -> Replacement:
        if node.op is ops.scan and not node.is_constant:
            return ops.as_loop(node)
        if node.op is not ops.loop or node["body"] in bodies:
            return None
        bodies.add(body := lowered(passes.simplify(node["body"])))
        return ops.loop(node["state"], node["fixed"], body)

    if convert_layout and layout.has_other_images(graph, "nhwc"):
        graph = layout.convert(graph, "nhwc", _filter_layout)
    if not _QUANTIZERS.isdisjoint([node.op for node in graph.nodes]):
        graph = rewrite(graph, *tidy.RULES, _for_work(*windows.BEFORE_INTEGERS, *integers.RULES))
    if any(node.op is ops.softmax for node in graph.work):
        rewriter = Rewriter(graph)
        graph = rewriter.apply(attention.piece_by_piece.given(is_shared=rewriter.is_shared))
    rules = _for_work(
        *windows.RULES,
        *norms.RULES,
        spellings.silu,
        embeddings.from_stored_table,
        layout.filters.given(wanted=_filter_layout),
        winograd.at_run_time,
        integers.dequantized,
        strides.in_place,
        subgraphs.inside(lowered),
        workarounds.small_power,
        lambda node: None if is_ready(node) else spellings.respelled(node),
    )
    graph = rewrite(graph, *tidy.RULES, tidy.plain_transpose, inside_loops, rules, tidy.repeats())
    if {ops.softmax, fused.strided_product} <= {node.op for node in graph.work}:
        rewriter = Rewriter(graph)
        graph = rewriter.apply(attention.up_to_the_mask.given(is_shared=rewriter.is_shared), tidy.repeats())
    return graph


def _filter_layout(node: Node) -> str:
    """A constant filter is packed from whatever layout it has."""
    return str(node["filter_layout"]) if node["filter"].is_constant or node.op is not ops.conv2d else "hwio"


def _for_work(*rules: Rule) -> Rule:
    """The first of these that applies, for a node that a run computes and that has no empty tensor."""
    first = first_of(*rules)
    return lambda node: None if node.is_constant or node.has_empty_tensor else first(node)
