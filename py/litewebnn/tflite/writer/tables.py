"""Lists a graph of builtins in the tables of LiteRT's schema."""

import hashlib
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from litewebnn.errors import UnsupportedError, located
from litewebnn.graph import Array, Dims, DType, Graph, Node, Operand
from litewebnn.io.quantization import Quantization
from litewebnn.io.tensors import TensorInfo
from litewebnn.tflite.flatbuffer import MODEL, MODEL_VERSION, Fields
from litewebnn.tflite.writer import builtins
from litewebnn.tflite.writer.metadata import NAME

_LARGEST_OLD_CODE = 127
"""What the one-byte field of an operator's code says when the code is in the newer field alone."""
_LARGEST_SMALL = 1 << 14
"""Constants up to this many bytes, such as shapes and biases of zeros, are stored once for each value."""


class Subgraph(NamedTuple):
    """A graph of builtins, and what its ends are."""

    name: str
    graph: Graph
    inputs: Sequence[TensorInfo]
    outputs: Sequence[TensorInfo]
    free_shapes: Mapping[Operand, Dims] = {}
    """The shape of each tensor that has free dimensions, with -1 for those."""


class Signature(NamedTuple):
    """A named way into a subgraph. Each of its own names has a place among the subgraph's inputs or outputs."""

    name: str
    subgraph: int
    inputs: Mapping[str, int]
    outputs: Mapping[str, int]


def model(subgraphs: Sequence[Subgraph], signatures: Sequence[Signature], metadata: bytes | None) -> Fields:
    buffers = _Buffers()
    codes: dict[tuple[str, int], int] = {}
    listed = [_subgraph(each, _Tensors(each.free_shapes, buffers), codes) for each in subgraphs]
    return {
        "version": MODEL_VERSION,
        "description": "Written by litewebnn",
        "operator_codes": [_code(*code) for code in codes],
        "signature_defs": [_signature(each, listed[each.subgraph]) for each in signatures],
        "subgraphs": listed,
        "metadata": [{"name": NAME, "buffer": buffers.number(np.frombuffer(metadata, np.uint8))}]
        if metadata
        else None,
        "buffers": buffers.tables,
    }


def _signature(signature: Signature, subgraph: Fields) -> Fields:
    ends = {
        role: [{"name": name, "tensor_index": subgraph[role][place]} for name, place in places.items()]
        for role, places in (("inputs", signature.inputs), ("outputs", signature.outputs))
    }
    return {"signature_key": signature.name, "subgraph_index": signature.subgraph, **ends}


def _subgraph(subgraph: Subgraph, tensors: "_Tensors", codes: dict[tuple[str, int], int]) -> Fields:
    """New operators are added to `codes`."""
    name, graph, inputs, outputs, _ = subgraph
    for role, operands, infos in ("input", graph.inputs, inputs), ("output", graph.outputs, outputs):
        for x, info in zip(operands, infos, strict=True):
            with located(f"{role} {info.name!r}"):
                tensors.add(x, info.name, info.quantization)

    def operator(node: Node) -> Fields:
        # A node has one output. TOPK_V2's is its second, the places.
        unread = [Operand(node.output.shape, node.input.dtype)] if node["kind"] == "TOPK_V2" else []
        return {
            "opcode_index": codes.setdefault((node["kind"], builtins.version(node)), len(codes)),
            "inputs": [tensors[x] for x in node.inputs],
            "outputs": [tensors[y] for y in (*unread, node.output)],
            "builtin_options": builtins.options(node),
        }

    return {
        "name": name,
        "inputs": [tensors[x] for x in graph.inputs],
        "outputs": [tensors[y] for y in graph.outputs],
        "operators": [*map(operator, graph.nodes)],
        "tensors": tensors.tables,
    }


class _Buffers:
    """The tables of a file's data. Equal data is stored once, as for an embedding that the last layer uses too."""

    def __init__(self) -> None:
        self.tables: list[Fields] = [{}]  # the first stands for no data
        self._numbers: dict[bytes, int] = {}

    def number(self, data: Array) -> int:
        flat = data.ravel().view(np.uint8)
        if (digest := hashlib.sha256(flat.data).digest()) not in self._numbers:
            self._numbers[digest] = len(self.tables)
            self.tables.append({"data": flat})
        return self._numbers[digest]


def _code(kind: str, version: int) -> Fields:
    number = MODEL.enums["BuiltinOperator"].index(kind)
    return {
        "builtin_code": number,
        "deprecated_builtin_code": min(number, _LARGEST_OLD_CODE),
        "version": version,
    }


def _type(dtype: DType) -> int:
    if dtype.name.upper() not in MODEL.enums["TensorType"]:
        raise UnsupportedError(f"tensors of type {dtype} can't be written")
    return MODEL.enums["TensorType"].index(dtype.name.upper())


def _quantization(quantization: Quantization, shape: Dims) -> Fields:
    scale, zero_point = np.broadcast_arrays(*quantization)
    axis = int(np.argmax(scale.shape or [1]))
    if scale.size > 1 and not scale.size == scale.shape[axis] == shape[axis]:
        raise UnsupportedError("it is quantized by blocks, which LiteRT has for weights only")
    return {"scale": scale.ravel(), "zero_point": zero_point.ravel(), "quantized_dimension": axis}


class _Tensors:
    """The tables of the tensors and of their buffers. Indexing gives an operand's number, and lists a new one."""

    def __init__(self, free_shapes: Mapping[Operand, Dims], buffers: _Buffers):
        self._free_shapes, self._buffers = free_shapes, buffers
        self.tables: list[Fields] = []
        self._numbers: dict[Hashable, int] = {}

    def __getitem__(self, x: Operand) -> int:
        if self._key(x) not in self._numbers:
            origin = (
                x.node.label or x.node["kind"].lower()
                if x.node
                else "unread"
                if x.data is None
                else "constant"
            )
            self.add(
                x,
                f"{origin}:{len(self.tables)}",
                Quantization(x.scale, 0) if isinstance(x, builtins.Scaled) else None,
            )
        return self._numbers[self._key(x)]

    def add(self, x: Operand, name: str, quantization: Quantization | None) -> None:
        self._numbers[self._key(x)] = len(self.tables)
        table = {"name": name, "shape": x.shape, "has_rank": True, "type": _type(x.dtype)}
        if x.data is not None:
            table["buffer"] = self._buffers.number(x.data)
        if quantization:
            table["quantization"] = _quantization(quantization, x.shape)
        self.tables.append({**table, "shape_signature": self._free_shapes.get(x)})

    @staticmethod
    def _key(x: Operand) -> Hashable:
        if x.data is None or x.data.nbytes > _LARGEST_SMALL or isinstance(x, builtins.Scaled):
            return x
        return x.type, x.data.tobytes()
