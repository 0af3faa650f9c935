"""The SIMD kernels, whose C is in `kernels/`. To users they are the fast half of the backend "numpy".

`lower` applies `rules/`, `emitters/` make steps of the nodes, `assembly` and `plan` lay out the steps and their memory,
and `device` runs them. All but that are imported when they are needed, so that a page with WebNN needn't wait for them.
"""

from litewebnn.backends.numpy import NumPy
from litewebnn.backends.plan import Plan
from litewebnn.backends.protocol import Backend, Options
from litewebnn.backends.wasm.device import Kernels, Threaded
from litewebnn.graph import Graph, Node


class Wasm(Backend):
    name, title = NumPy.name, NumPy.title
    _kernels: Kernels | None = None

    async def open(self, options: Options) -> Threaded:
        self._kernels = self._kernels or Kernels()
        return Threaded(self._kernels, options)

    def lower(self, graph: Graph, target: None, options: Options) -> tuple[Graph, dict[Node, str]]:
        from litewebnn.backends.wasm.lower import lower

        return lower(graph, options.layout == "preferred")

    def plan(self, graph: Graph, target: None) -> Plan:
        from litewebnn.backends.wasm.plan import make_plan

        return make_plan(graph)
