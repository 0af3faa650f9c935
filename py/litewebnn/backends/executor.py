"""Runs a graph with the operators' NumPy kernels."""

from collections.abc import Sequence

import numpy as np

from litewebnn import ops
from litewebnn.graph import Array, Graph, Node, Operand
from litewebnn.graph.rewrite import rewrite
from litewebnn.passes import layout, quantized, tidy


def lower(graph: Graph, convert_layout: bool = True) -> Graph:
    """A simplified graph, in the layouts that the kernels like, and of operators that have kernels."""
    graph = rewrite(graph, quantized.integer_product)
    if convert_layout:
        graph = layout.convert(graph, "nhwc", lambda node: "hwio" if node.op is ops.conv2d else "hwoi")
    return rewrite(
        graph, *tidy.RULES, lambda node: None if node.op.compute else node.expand(), tidy.repeats()
    )


class Executor:
    """Computes a graph's nodes in order, and lets go of each array after its last reader."""

    def __init__(self, graph: Graph):
        self._graph = graph
        last_use = {x: node for node in graph.nodes for x in (*node.outputs, *node.inputs) if x.data is None}
        self._spent: dict[Node, list[Operand]] = {node: [] for node in graph.nodes}
        for operand in last_use.keys() - set(graph.outputs):
            self._spent[last_use[operand]].append(operand)

    def run(self, arrays: Sequence[Array]) -> list[Array]:
        """The outputs, which may be views of inputs and constants."""
        values = dict(zip(self._graph.inputs, arrays, strict=True))
        with np.errstate(all="ignore"):
            for node, spent in self._spent.items():
                values.update(zip(node.outputs, node.compute(values)))
                for operand in spent:
                    del values[operand]
        return [values[x] if x.data is None else x.data for x in self._graph.outputs]
