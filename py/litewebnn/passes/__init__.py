"""Rewrites that keep a graph's meaning and make it faster."""

from litewebnn import limits
from litewebnn.graph import Graph
from litewebnn.graph.rewrite import Rewriter
from litewebnn.passes import activations, attention, fuse, tidy


@limits.uncollected
def simplify(graph: Graph) -> Graph:
    """Fold constants, drop what does nothing, and merge padding, biases and activations."""
    rewriter = Rewriter(graph)
    merges = [rule.given(is_shared=rewriter.is_shared) for rule in (*fuse.RULES, *attention.RULES)]
    return rewriter.apply(*tidy.RULES, *activations.RULES, *merges, tidy.repeats())
