"""Rewrites a graph until it has only LiteRT's builtin operators."""

from collections.abc import Hashable
from functools import partial

from litewebnn import ops, passes
from litewebnn.errors import UnsupportedError
from litewebnn.graph import Graph, Node, Operand, labelled
from litewebnn.graph.rewrite import Replacement, Rewriter, Rule, rewrite
from litewebnn.passes import fit, layout, quantized, sequences, tidy
from litewebnn.tflite.writer import aliasing, fuse
from litewebnn.tflite.writer.builtins import BUILTIN, builtin
from litewebnn.tflite.writer.encoders import ENCODERS
from litewebnn.tflite.writer.narrowing import Width, narrowed

_WIDER = {
    "float16": "float32",
    "uint32": "int64",
    **dict.fromkeys(["bool", "int8", "uint8", "int16", "uint16"], "int32"),
}
"""LiteRT's kernels take narrow integers for quantized values, so even those that it has are widened."""


def lower(graph: Graph, weights: Width | None = None) -> Graph:
    graph = passes.simplify(rewrite(passes.simplify(graph), *sequences.RULES))
    graph = rewrite(rewrite(graph, quantized.integer_product), quantized.round_trip)
    graph = layout.convert(graph, "nhwc", lambda node: str(node["filter_layout"]))
    graph = rewrite(graph, _constants(), tidy.idle, tidy.plain_transpose, _encoded, tidy.repeats())
    for rule in fuse.arithmetic, fuse.activation, aliasing.copy_first:
        rewriter = Rewriter(graph)
        graph = rewriter.apply(partial(rule, is_shared=rewriter.is_shared))
    return _with_own_outputs(narrowed(graph, weights) if weights in ("int8", "float16") else graph)


def _with_own_outputs(graph: Graph) -> Graph:
    """A tensor has one name and one role, so an input, a constant or an earlier output is copied."""
    outputs: list[Operand] = []
    for y in graph.outputs:
        outputs.append(y if y.node and y not in outputs else builtin("RESHAPE", [y, y.shape], y.type))
    return Graph(graph.inputs, outputs)


def _constants() -> Rule:
    """A rule that folds each constant once, so that the steps of an unrolled network share their weights."""
    folded: dict[Hashable, Replacement] = {}

    def rule(node: Node) -> Replacement:
        key = (node.op, *node.arguments.items())
        if node.is_constant and key not in folded:
            folded[key] = tidy.constants(node)
        return folded.get(key)

    return rule


def _encoded(node: Node) -> Replacement:
    """One step toward builtins: by the operator's encoder, or else by its definition."""
    if node.op is BUILTIN:
        return None
    if node.op is ops.require:  # LiteRT's own kernels check their indices
        return node.input
    if not all(x.size for x in (*node.inputs, *node.outputs)):
        raise UnsupportedError(f"{node}: LiteRT's kernels can't be relied on for empty tensors")
    with labelled(node.label or node.op.name):  # so that the refusal of a part names the whole
        if result := _by_encoder(node) or (node.expand() if node.op.define else None):
            return result
    lack = "no kernel for this data type" if node.op.name in ENCODERS else "no such operator"
    raise UnsupportedError(f"{node}: LiteRT has {lack}")


def _by_encoder(node: Node) -> Replacement:
    if not (encoder := ENCODERS.get(node.op.name)):
        return None
    dtype = (node.output if node.op is ops.where else node.input).dtype.name
    if dtype not in encoder.types:
        return fit.widened(node, _WIDER[dtype]) if _WIDER.get(dtype) in encoder.types else None
    limit = fit.Limit([], range((encoder.rank or 0) + 1))
    return (fit.rank(node, lambda *_: limit) if encoder.rank else None) or encoder.encode(node)
