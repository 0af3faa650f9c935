"""Calls the functions of `ops.host`. `webnn_bridge/export/host.js` does the same in an export."""

import json
from collections.abc import Collection, Mapping, Sequence
from contextvars import ContextVar
from inspect import isawaitable
from typing import Any, Protocol

import numpy as np

from litewebnn import ops
from litewebnn.backends.numpy import NumPy
from litewebnn.backends.plan import Plan, descriptor
from litewebnn.backends.protocol import Backend, Callee, Options, Threads
from litewebnn.graph import Array, Graph, Node
from litewebnn.io.resident import Value, read


class Functions(Protocol):
    """Has a method for each function that a run calls, which takes arrays and settings, and gives a list of arrays."""

    @property
    def immediate(self) -> Any:
        """A JavaScript object with some of the functions, which the kernels then call without Python, or None."""

    def callee(self, name: str, settings: Mapping[str, Any]) -> Callee | None:
        """The plan that does all the work of such a call, if there is one."""


FUNCTIONS: ContextVar[Functions] = ContextVar("functions")
"""The functions that the present run calls."""


def described(node: Node) -> dict[str, Any]:
    """The call of a `host` node, with the types of its `inputs` and its `results`."""
    ends = {"inputs": node["inputs"], "results": node.outputs}
    return {
        **json.loads(node["call"]),
        **{key: [descriptor(x.type) for x in own] for key, own in ends.items()},
    }


async def answer(call: Mapping[str, Any], inputs: Sequence[Array]) -> list[Array]:
    """The results of a call that is `described`."""
    results = getattr(FUNCTIONS.get(), call["name"])(*inputs, **call["settings"])
    pairs = zip(await results if isawaitable(results) else results, call["results"], strict=True)
    return [np.asarray(y, type["dataType"], order="C").reshape(type["shape"]) for y, type in pairs]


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
            values.update(zip(node.outputs, await answer(described(node), given)))
        return [values[y] for y in self._graph.outputs]


HOST = Host()
