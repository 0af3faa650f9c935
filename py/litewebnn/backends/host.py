"""Calls the functions of `ops.host`. `webnn_bridge/export/host.js` does the same in an export."""

import json
from collections.abc import Collection, Mapping, Sequence
from contextvars import ContextVar
from inspect import isawaitable
from typing import Any

import numpy as np

from litewebnn import ops
from litewebnn.backends.numpy import NumPy
from litewebnn.backends.plan import Plan
from litewebnn.backends.protocol import Backend, Options, Threads
from litewebnn.graph import Array, Graph, Node
from litewebnn.io.resident import Value, read

FUNCTIONS: ContextVar[Any] = ContextVar("functions")
"""The object whose methods the present run calls. Each takes arrays and settings, and gives a list of arrays."""


async def answer(described: Mapping[str, Any], inputs: Sequence[Array]) -> list[Array]:
    """The outputs of a `host` node whose calls are so described."""
    functions, values = FUNCTIONS.get(), [*inputs]
    for call in described["calls"]:
        results = getattr(functions, call["name"])(*[values[i] for i in call["inputs"]], **call["settings"])
        for y, type in zip(await results if isawaitable(results) else results, call["results"], strict=True):
            values.append(np.asarray(y, type["dataType"], order="C").reshape(type["shape"]))
    return [values[i] for i in described["outputs"]]


class Host(Backend):
    """Runs `host` nodes where there are no kernels. The backend is its own device, and a plan's body is a graph."""

    name, title, target, threads, caveat = NumPy.name, "the host", None, Threads(), ""

    async def open(self, options: Options) -> "Host":
        return self

    def lower(self, graph: Graph, target: None, options: Options) -> tuple[Graph, dict[Node, str]]:
        return graph, {node: "it has no kernel" for node in graph.work if node.op is not ops.host}

    def plan(self, graph: Graph, target: None) -> Plan:
        return Plan([x.type for x in graph.inputs], [y.type for y in graph.outputs], [], graph)

    async def load(self, plan: Plan) -> "_Executable":
        return _Executable(plan.body)

    async def hold(self, array: Array) -> Array:
        return array


class _Executable:
    size = 0

    def __init__(self, graph: Graph):
        self._graph = graph

    async def run(
        self, inputs: Sequence[Value], keep: Collection[int], donated: Collection[int]
    ) -> list[Value]:
        values = dict(zip(self._graph.inputs, await read(inputs)))
        for node in self._graph.work:
            given = [x.evaluate() if x.is_constant else values[x] for x in node["inputs"]]
            values.update(zip(node.outputs, await answer(json.loads(node["calls"]), given)))
        return [values[y] for y in self._graph.outputs]


HOST = Host()
