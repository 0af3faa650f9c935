"""Rewrites that keep a graph's meaning and make it faster."""

from litewebnn import limits
from litewebnn.graph import Graph
from litewebnn.graph.rewrite import Rewriter
from litewebnn.passes import fuse, tidy


@limits.uncollected
def simplify(graph: Graph) -> Graph:
    """Fold constants, drop what does nothing, and merge padding, biases and activations."""
    rewriter = Rewriter(graph)
    merges = [rule.given(is_shared=rewriter.is_shared) for rule in fuse.RULES]
    return rewriter.apply(*tidy.RULES, *merges, tidy.repeats())
