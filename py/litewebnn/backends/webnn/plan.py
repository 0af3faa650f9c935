"""Writes a graph as a plan: the `MLGraphBuilder` calls that `engines/webnn.js` replays, and their weights."""

import math
from typing import Any

import numpy as np

from litewebnn import ops
from litewebnn.backends.plan import Plan, descriptor
from litewebnn.backends.webnn.memory import peak_bytes
from litewebnn.backends.webnn.target import Target
from litewebnn.graph import Graph, Node, Operand, TensorType
from litewebnn.graph.ir import in_order
from litewebnn.graph.primitive import camel_case
from litewebnn.passes.sealing import is_folded

LARGEST_CONSTANT = 128 << 20
"""The bytes of the largest constant. A larger one becomes an input that is written once: see `faults`."""

_LARGEST_EXACT_INTEGER = 2**53

Reference = dict[str, int]


def make_plan(graph: Graph, target: Target) -> Plan:
    """An input that nothing reads has no port."""
    writer, uses = _Writer(target), graph.uses()
    ports = [writer.input(place, x) if uses[x] else None for place, x in enumerate(graph.inputs)]
    given, outputs = {*graph.inputs, *filter(is_folded, uses)}, {*graph.outputs}
    for node in in_order(graph.outputs, known=given):
        writer.node(node, is_output=node.output in outputs)
    results = [*map(writer.output, graph.outputs)]
    body = {
        "calls": writer.calls,
        "ports": [*ports, *(writer.port(y) for y in graph.outputs)],
        "results": results,
        "held": writer.held,
        "checks": writer.checks,
        "inner": peak_bytes(graph, target),
    }
    work = [(f"a segment of {len(graph.work)} nodes", 1)]
    return Plan([x.type for x in graph.inputs], [y.type for y in graph.outputs], writer.weights, body, work)


class _Writer:
    def __init__(self, target: Target):
        self.calls: list[list[Any]] = []
        self.weights: list[Operand] = []
        self.held: list[dict[str, Any]] = []
        self.checks: list[dict[str, Any]] = []
        self._target, self._count = target, 0
        self._references: dict[Operand, Reference] = {}

    def port(self, x: Operand) -> dict[str, Any]:
        return descriptor(TensorType(x.shape, self._target.port_type(x.dtype)))

    def input(self, place: int, x: Operand) -> dict[str, Any]:
        port = self.port(x)
        given = self._call("input", f"port{place}", port)
        self._references[x] = (
            given if port["dataType"] == x.dtype else self._call("cast", given, x.dtype.name)
        )
        return port

    def output(self, y: Operand) -> Reference:
        if (wider := self._target.port_type(y.dtype)) != y.dtype:
            return self._call("cast", self._encoded(y), wider.name)
        # Chromium mishandles some float32 outputs unless they are copies: see `faults`.
        return self._call("identity", self._encoded(y)) if y.dtype == np.float32 else self._encoded(y)

    def node(self, node: Node, is_output: bool) -> None:
        if node.op is ops.require:
            self._check(node, is_output)
            return
        assert node.op.webnn
        takes_bigints = node.input.dtype.kind != "f"
        arguments = {
            key: float(x) if _is_big(x) and not takes_bigints else x for key, x in node.arguments.items()
        }
        args, options = node.op.split({key: self._encoded(value) for key, value in arguments.items()})
        named = [{camel_case(key): value for key, value in options.items()}] if options else []
        first = self._call(node.op.webnn, *args, *named, results=len(node.outputs))["$operand"]
        self._references.update({y: {"$operand": first + i} for i, y in enumerate(node.outputs)})

    def _check(self, node: Node, is_output: bool) -> None:
        """WebNN can't fail, so the engine reads a copy of the values."""
        x = self._encoded(node.input)
        shape = [*node.input.shape] or [1]
        limits = {name: node[name] for name in ("least", "most", "words")}
        port = descriptor(node.input.type) | {"shape": shape}
        self.checks.append({"port": port, "result": self._call("expand", x, shape), **limits})
        self._references[node.output] = self._call("expand", x, [*node.input.shape]) if is_output else x

    def _call(self, method: str, *args: Any, results: int = 1) -> Reference:
        self.calls.append([method, *args])
        self._count += results
        return {"$operand": self._count - results}

    def _encoded(self, value: Any) -> Any:
        if not isinstance(value, Operand):
            return [*map(self._encoded, value)] if isinstance(value, tuple) else _literal(value)
        if value not in self._references:
            self._references[value] = self._constant(value)
        return self._references[value]

    def _constant(self, x: Operand) -> Reference:
        index = len(self.weights)
        self.weights.append(x)
        if x.nbytes <= LARGEST_CONSTANT:
            return self._call("constant", descriptor(x.type), {"$weights": index})
        self.held.append({"port": descriptor(x.type), "weights": index})
        return self._call("input", f"weights{index}", descriptor(x.type))


def _is_big(value: Any) -> bool:
    return isinstance(value, int) and abs(value) > _LARGEST_EXACT_INTEGER


def _literal(value: Any) -> Any:
    """An option as JSON, which has no infinities and no big integers of its own."""
    if isinstance(value, np.dtype):
        return value.name
    if isinstance(value, float) and not math.isfinite(value):
        return {"$number": "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"}
    if _is_big(value):
        return {"$bigint": str(value)}
    return value
