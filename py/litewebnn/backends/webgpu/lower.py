"""Rewrites a graph into operators that have a formula or a kernel, and says why the fallback must run the rest."""

from functools import partial

from litewebnn import ops
from litewebnn.backends.webgpu import fusion
from litewebnn.backends.webgpu.device import Target
from litewebnn.backends.webgpu.elements import TYPES
from litewebnn.backends.webgpu.formulas import has_formula
from litewebnn.backends.webgpu.kernels.registry import KERNELS
from litewebnn.backends.webgpu.rules import longs, products, spellings
from litewebnn.graph import Graph, Node, Operand
from litewebnn.graph.dtypes import name_of
from litewebnn.graph.rewrite import Replacement, first_of, rewrite
from litewebnn.passes import layout, norms, quantized, tidy, windows, workarounds


def lower(graph: Graph, target: Target) -> tuple[Graph, dict[Node, str]]:
    """The graph in operators that have shaders. Constants aren't folded, so that rules can find narrow weights."""
    first = first_of(
        spellings.in_32_bits,
        windows.repeated_channels,
        windows.whole_image,
        *norms.RULES,
        workarounds.small_power,
        partial(products.as_kernel, target=target),
        spellings.respelled,
        spellings.shared_numbers(),
    )

    def for_work(node: Node) -> Replacement:
        if node.is_constant:
            return None
        if (found := longs.in_words(node) or spellings.in_pieces(node, target)) is not None:
            return found
        if _unfit(node, target, with_weights=False):
            return None
        return first(node)

    if layout.has_other_images(graph, "nhwc"):
        graph = layout.convert(graph, "nhwc", lambda node: str(node["filter_layout"]))
    if any(node.op is ops.quantize_linear for node in graph.work):
        graph = rewrite(rewrite(graph, quantized.integer_product), quantized.round_trip)
    if any(node.op is ops.is_nan for node in graph.work):
        graph = rewrite(graph, spellings.masked_rows)
    if any(x.dtype.itemsize == 8 for node in graph.work for x in node.outputs):
        graph = rewrite(graph, longs.avoided)
    graph = rewrite(graph, tidy.idle, tidy.chains, tidy.plain_transpose, for_work, tidy.repeats())
    return graph, {node: why for node in graph.work if (why := _unfit(node, target) or _unknown(node))}


def _unfit(node: Node, target: Target, with_weights: bool = True) -> str | None:
    def is_known(x: Operand) -> bool:
        return name_of(x.dtype) in TYPES or (node.op in (ops.reshape, ops.bitcast) and x.dtype.kind in "iuf")

    for x in (*node.inputs, *node.outputs):
        if not is_known(x):
            return f"WebGPU has no {'strings' if x.dtype == object else x.dtype}"
        if not x.size:
            return "WebGPU takes no empty tensor"
        if x.nbytes > target.binding_bytes and (with_weights or not x.is_constant):
            return f"this WebGPU device binds no tensor over {target.binding_bytes:,} bytes"
    return None


def _unknown(node: Node) -> str | None:
    if has_formula(node) or node.op in KERNELS or node.op in fusion.VIEWS:
        return None
    return "the schedule repeats a loop's body" if node.op is ops.loop else "it has no shader"
