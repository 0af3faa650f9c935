"""The backend of `ops.host`. `webnn_bridge/engines/host.js` does the same in an export."""

import json
from collections.abc import Collection, Sequence
from contextvars import ContextVar
from inspect import isawaitable
from typing import Any

import numpy as np

from litewebnn import ops
from litewebnn.backends.numpy import NumPy
from litewebnn.backends.plan import Plan, descriptor
from litewebnn.backends.protocol import Backend, Options, Threads
from litewebnn.graph import Array, Graph, Node
from litewebnn.io.resident import Value, read

FUNCTIONS: ContextVar[Any] = ContextVar("functions")
"""The object whose methods the present run calls. Each takes arrays and settings, and gives a list of arrays."""


class Host(Backend):
    """The backend is its own device.

    A plan's body is a list of calls. A call's `inputs` are places among the plan's inputs, its weights, and the results
    of the calls before it. So are the body's `outputs`.
    """

    name, title, target, threads, caveat = NumPy.name, "the host", None, Threads(), ""

    async def open(self, options: Options) -> "Host":
        return self

    def lower(self, graph: Graph, target: None, options: Options) -> tuple[Graph, dict[Node, str]]:
        return graph, {node: "it has no kernel" for node in graph.work if node.op is not ops.host}

    def plan(self, graph: Graph, target: None) -> Plan:
        weights = [*dict.fromkeys(x for node in graph.work for x in node["inputs"] if x.is_constant)]
        results = [y for node in graph.work for y in node.outputs]
        places = {x: place for place, x in enumerate([*graph.inputs, *weights, *results])}
        calls = [
            json.loads(node["call"])
            | {"inputs": [places[x] for x in node["inputs"]], "results": [*map(descriptor, node.types)]}
            for node in graph.work
        ]
        types = [descriptor(x.type) for x in weights]
        body = {"calls": calls, "outputs": [places[y] for y in graph.outputs], "weights": types}
        return Plan([x.type for x in graph.inputs], [y.type for y in graph.outputs], weights, body)

    async def load(self, plan: Plan) -> "_Executable":
        return _Executable(plan.body, [x.evaluate() for x in plan.weights])

    async def hold(self, array: Array) -> Array:
        return array


class _Executable:
    size = 0

    def __init__(self, body: dict[str, Any], weights: list[Array]):
        self._body, self._weights = body, weights

    async def run(
        self, inputs: Sequence[Value], keep: Collection[int], donated: Collection[int]
    ) -> list[Value]:
        functions, values = FUNCTIONS.get(), [*await read(inputs), *self._weights]
        for call in self._body["calls"]:
            results = getattr(functions, call["name"])(
                *(values[i] for i in call["inputs"]), **call["settings"]
            )
            for y, type in zip(
                await results if isawaitable(results) else results, call["results"], strict=True
            ):
                values.append(np.asarray(y, type["dataType"]).reshape(type["shape"]))
        return [values[i] for i in self._body["outputs"]]


HOST = Host()
