"""Rewrites that keep a graph's meaning and make it faster."""

from functools import partial

from litewebnn import ops
from litewebnn.graph import Graph, Node
from litewebnn.graph.rewrite import Replacement, Rewriter
from litewebnn.passes import fuse, tidy


def simplify(graph: Graph) -> Graph:
    """Fold constants, drop what does nothing, and merge padding, biases and activations."""
    rewriter = Rewriter(graph)
    merges = [partial(rule, is_shared=rewriter.is_shared) for rule in fuse.RULES]
    return rewriter.apply(_constants, tidy.idle, tidy.chains, *merges, tidy.repeats())


def _constants(node: Node) -> Replacement:
    """Quantized weights stay so, since a backend may have a use for the integers."""
    return None if node.op is ops.dequantize_linear else tidy.constants(node)
