"""The operators' own NumPy kernels: the last resort of every graph, and the reference for all other backends."""

from collections.abc import Collection, Sequence
from contextlib import nullcontext

import numpy as np

from litewebnn import ops
from litewebnn.backends import timing
from litewebnn.backends.plan import Plan, Shared
from litewebnn.backends.protocol import Backend, Options, Threads
from litewebnn.graph import Array, Graph, Node, Operand
from litewebnn.io.resident import Value, read
from litewebnn.passes import cpu, memory


class NumPy(Backend):
    """The backend is its own device. A plan's body is the graph itself."""

    name, title, target, threads, caveat = "numpy", "NumPy", None, Threads(), ""

    def __init__(self) -> None:
        self._weights = Shared[Array]()

    async def open(self, options: Options) -> "NumPy":
        return self

    def lower(self, graph: Graph, target: None, options: Options) -> tuple[Graph, dict[Node, str]]:
        graph = cpu.lower(graph, options.layout == "preferred")
        return graph, {node: "a schedule runs a loop" for node in graph.work if node.op is ops.loop}

    def plan(self, graph: Graph, target: None) -> Plan:
        weights = dict.fromkeys(x for node in graph.work for x in node.inputs if x.is_constant and x.node)
        return Plan([x.type for x in graph.inputs], [y.type for y in graph.outputs], [*weights], graph)

    async def load(self, plan: Plan) -> "_Executable":
        arrays, size = self._weights.get(plan.weights, lambda array: np.asarray(array, order="C").view())
        return _Executable(plan.body, dict(zip(plan.weights, arrays)), size)

    async def hold(self, array: Array) -> Array:
        return array


class _Executable:
    """Computes a graph's nodes in order, and lets go of each array after its last reader."""

    def __init__(self, graph: Graph, weights: dict[Operand, Array], size: int):
        self.size, self._graph, self._weights = size, graph, weights
        touched = ([x for x in (*node.inputs, *node.outputs) if x.data is None] for node in graph.work)
        self._steps = [*zip(graph.work, memory.last_uses([*touched, graph.outputs]))]

    async def run(
        self, inputs: Sequence[Value], keep: Collection[int], donated: Collection[int]
    ) -> list[Value]:
        values = self._weights | dict(zip(self._graph.inputs, await read(inputs), strict=True))
        is_timed = timing.is_on()
        with np.errstate(all="ignore"):
            for node, done in self._steps:
                with timing.timed(node, "numpy", str(node)) if is_timed else nullcontext():
                    values.update(zip(node.outputs, node.compute(values)))
                for operand in done:
                    del values[operand]
        return [np.array(values[y], order="C") for y in self._graph.outputs]  # a kernel may give a view
