"""A graph's answer by the operators' own kernels, with no pass and no backend."""

from litewebnn.graph import Operand
from litewebnn.graph.ir import evaluate
from litewebnn.graph.rewrite import substituted


def computed(graph, arrays):
    return evaluate(substituted(graph, dict(zip(graph.inputs, map(Operand.of, arrays), strict=True))))
