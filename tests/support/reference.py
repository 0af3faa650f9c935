"""A graph's answer by the operators' own kernels, with no pass and no backend."""

from litewebnn import passes
from litewebnn.backends.webnn.lower import lower
from litewebnn.backends.webnn.target import Target
from litewebnn.graph import Operand
from litewebnn.graph.ir import evaluate
from litewebnn.graph.rewrite import substituted


def computed(graph, arrays):
    return evaluate(substituted(graph, dict(zip(graph.inputs, map(Operand.of, arrays), strict=True))))


def lower_as_usual(graph):
    """A model's graph as Chromium would get it, and the reason for each node that would fall back."""
    return lower(passes.simplify(graph), Target.usual())
