"""A graph's own file form: JSON that names its operators, and the arrays of its constants. No backend reads it."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from litewebnn import limits
from litewebnn.errors import UnsupportedError
from litewebnn.graph import dtypes
from litewebnn.graph.ir import OPERATORS, Array, Graph, Operand, as_list
from litewebnn.graph.options import integers


def to_data(graph: Graph, arrays: list[Array]) -> dict[str, Any]:
    """A graph as JSON data. Its inputs and then its results are numbered, and constants are appended to `arrays`."""
    names: dict[Operand, dict[str, Any]] = {x: {"operand": i} for i, x in enumerate(graph.inputs)}
    count = len(graph.inputs)
    encoded = partial(_encoded, names=names, arrays=arrays)
    nodes = []
    for node in graph.nodes:
        nodes.append([node.op.name, {name: encoded(value) for name, value in node.arguments.items()}])
        names.update({y: {"operand": count + i} for i, y in enumerate(node.outputs)})
        count += len(node.outputs)
    return {"inputs": [*map(_type_of, graph.inputs)], "nodes": nodes, "outputs": encoded(graph.outputs)}


def from_data(data: Mapping[str, Any], buffers: Sequence[Array]) -> Graph:
    """The graph that `to_data` stored, given the bytes of each array. Each operator's rule checks its node."""
    operands = [_operand(*type) for type in data["inputs"]]
    inputs = [*operands]
    decoded = partial(_decoded, operands=operands, buffers=buffers)
    for name, arguments in data["nodes"]:
        operands += as_list(OPERATORS[name](**{key: decoded(value) for key, value in arguments.items()}))
    outputs = decoded(data["outputs"])
    if not all(isinstance(y, Operand) for y in outputs):
        raise TypeError("an output is not an operand")
    return Graph(inputs, outputs)


def _encoded(value: Any, names: dict[Operand, dict[str, Any]], arrays: list[Array]) -> Any:
    """A node's argument as JSON. A constant that has no name yet gets one, and its array joins `arrays`."""
    if isinstance(value, Operand):
        if value not in names:
            names[value] = {"constant": [len(arrays), *_type_of(value)]}
            arrays.append(value.evaluate())
        return names[value]
    if isinstance(value, Graph):
        return {"graph": to_data(value, arrays)}
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if isinstance(value, int) and abs(value) > 2**53:  # JavaScript may handle the JSON
        return {"int": str(value)}
    if callable(value):
        raise UnsupportedError("a graph that calls a NumPy function can't be stored")
    if isinstance(value, tuple):
        return [_encoded(item, names, arrays) for item in value]
    return value.name if isinstance(value, np.dtype) else value


def _decoded(value: Any, operands: Sequence[Operand], buffers: Sequence[Array]) -> Any:
    if isinstance(value, list):
        return [_decoded(item, operands, buffers) for item in value]
    if not isinstance(value, dict):
        return value
    ((tag, content),) = value.items()
    if tag == "constant":
        index, dtype, shape = content
        blank = _operand(dtype, shape)
        return Operand.of(buffers[index].view(blank.dtype).reshape(blank.shape))
    if tag == "graph":
        return from_data(content, buffers)
    return operands[content] if tag == "operand" else {"float": float, "int": int}[tag](content)


def _type_of(x: Operand) -> list[Any]:
    return [x.dtype.name, [*x.shape]]


def _operand(dtype: str, sizes: Sequence[int]) -> Operand:
    shape = integers("a shape", sizes, least=0)
    limits.check_shape(shape)
    return Operand(shape, dtypes.parse(str(dtype)))
