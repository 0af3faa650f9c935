"""Writes a graph as a plan: the `MLGraphBuilder` calls that the bridge replays, and their weights.

`webnn_bridge/webnn.js` describes the format.
"""

import math
from collections.abc import Callable, Container, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from litewebnn import limits
from litewebnn.graph import Array, DType, Graph, Operand, dtypes
from litewebnn.graph.ir import OPERATORS, as_list
from litewebnn.graph.options import integers
from litewebnn.graph.primitive import camel_case

LARGEST_CONSTANT = 128 << 20
"""In bytes. A larger one becomes an input that is written once: see `faults`."""

_LARGEST_EXACT_INTEGER = 2**53


class Plan(NamedTuple):
    """`steps` is JSON data. `weights` are the constants' own arrays, which the browser copies from."""

    steps: dict[str, Any]
    weights: list[Array]


def make_plan(
    graph: Graph,
    name: Callable[[Operand], str],
    on_host: Container[Operand],
    carried: Sequence[tuple[Operand, Operand]] = (),
    port_type: Callable[[DType], DType] = lambda dtype: dtype,
) -> Plan:
    """Plans that `name` an operand alike share its tensor. Only those `on_host` are written or read.

    `carried` pairs inputs with the outputs that take their places for the next run.
    """
    calls: list[list[Any]] = []
    weights: list[Array] = []
    resident: list[dict[str, Any]] = []
    numbers: dict[Operand, int] = {}

    def call(method: str, args: list[Any], results: list[Operand]) -> None:
        calls.append([method, *args])
        for result in results:
            numbers[result] = len(numbers)

    def encode(value: Any) -> Any:
        if isinstance(value, Operand):
            if value not in numbers:
                assert value.data is not None
                index = len(weights)
                weights.append(value.data)
                if value.data.nbytes <= LARGEST_CONSTANT:
                    call("constant", [_descriptor(value), {"$weights": index}], [value])
                else:
                    held = {
                        "name": f"{name(graph.outputs[0])} weights {index}",
                        "descriptor": _descriptor(value),
                    }
                    resident.append(held | {"host": False, "weights": index})
                    call("input", [*held.values()], [value])
            return {"$operand": numbers[value]}
        return [*map(encode, value)] if isinstance(value, tuple) else _literal(value)

    def outside(operand: Operand) -> Operand:
        return Operand(operand.shape, port_type(operand.dtype))

    def port(operand: Operand) -> dict[str, Any]:
        return {
            "name": name(operand),
            "descriptor": _descriptor(outside(operand)),
            "host": operand in on_host,
        }

    for operand in graph.inputs:
        given = operand if port_type(operand.dtype) == operand.dtype else outside(operand)
        call("input", [name(operand), _descriptor(given)], [given])
        if given is not operand:
            call("cast", [encode(given), operand.dtype.name], [operand])
    for node in graph.nodes:
        assert node.op.webnn
        takes_bigints = node.input.dtype.kind != "f"
        arguments = {
            key: float(x) if _is_big(x) and not takes_bigints else x for key, x in node.arguments.items()
        }
        args, options = node.op.split({key: encode(value) for key, value in arguments.items()})
        if options:
            args.append({camel_case(key): value for key, value in options.items()})
        call(node.op.webnn, args, node.outputs)

    def result(operand: Operand) -> Any:
        copy = outside(operand)
        if copy.dtype != operand.dtype:
            call("cast", [encode(operand), copy.dtype.name], [copy])
        elif (
            operand.dtype == np.float32
        ):  # Chromium mishandles some such outputs unless they are copies: see `faults`
            call("identity", [encode(operand)], [copy])
        return encode(copy if copy in numbers else operand)

    results = [*map(result, graph.outputs)]
    inputs, outputs = [*map(port, graph.inputs), *resident], [*map(port, graph.outputs)]
    steps = {"calls": calls, "inputs": inputs, "outputs": outputs, "results": results}
    return Plan(steps | {"carried": [[*map(name, pair)] for pair in carried]} if carried else steps, weights)


def read_plan(steps: Mapping[str, Any], weights: Sequence[Array]) -> tuple[dict[str, Operand], list[Operand]]:
    """The inputs, by name, and the outputs of the graph that a plan was made of. `weights` are bytes."""
    by_method = {op.webnn: op for op in OPERATORS.values()}
    resident = {port["name"]: port["weights"] for port in steps["inputs"] if "weights" in port}
    inputs: dict[str, Operand] = {}
    operands: list[Operand] = []

    def decode(value: Any) -> Any:
        if not isinstance(value, dict):
            return [*map(decode, value)] if isinstance(value, list) else value
        ((tag, content),) = value.items()
        return (
            operands[content] if tag == "$operand" else float(content) if tag == "$number" else int(content)
        )

    def constant(descriptor: Mapping[str, Any], index: int) -> Operand:
        return Operand.of(weights[index].view(port_of(descriptor).dtype).reshape(port_of(descriptor).shape))

    for method, *args in steps["calls"]:
        if method == "constant":
            operands.append(constant(args[0], args[1]["$weights"]))
        elif method == "input" and args[0] in resident:
            operands.append(constant(args[1], resident[args[0]]))
        elif method == "input":
            operands.append(inputs.setdefault(args[0], port_of(args[1])))
        else:
            op = by_method[method]
            count, names = len(op.positional), {camel_case(name): name for name in op.rule.__annotations__}
            options = {names[key]: decode(value) for given in args[count:] for key, value in given.items()}
            operands += as_list(op(*decode(args[:count]), **options))
    return inputs, decode(steps["results"])


def port_of(descriptor: Mapping[str, Any]) -> Operand:
    """An input of the type that a descriptor states."""
    shape = integers("a shape", descriptor["shape"], least=0)
    limits.check_shape(shape)
    return Operand(shape, dtypes.parse(str(descriptor["dataType"])))


def _descriptor(operand: Operand) -> dict[str, Any]:
    return {"dataType": operand.dtype.name, "shape": list(operand.shape)}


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
