"""Lists a graph of builtins in the tables of LiteRT's schema."""

from collections.abc import Hashable, Sequence

import numpy as np

from litewebnn.errors import UnsupportedError, located
from litewebnn.graph import Array, DType, Graph, Node, Operand
from litewebnn.io.tensors import TensorInfo
from litewebnn.tflite.flatbuffer import MODEL, MODEL_VERSION, Fields
from litewebnn.tflite.writer import builtins

_LARGEST_OLD_CODE = 127
"""What the one-byte field of an operator's code says when the code is in the newer field alone."""
_LARGEST_SMALL = 1 << 14
"""Constants up to this many bytes, such as shapes and biases of zeros, are stored once for each value."""


def model(
    graph: Graph, inputs: Sequence[TensorInfo], outputs: Sequence[TensorInfo], metadata: bytes | None
) -> Fields:
    graph = _with_own_outputs(graph)
    tensors = _Tensors()
    ends = {}
    for role, operands, infos in ("input", graph.inputs, inputs), ("output", graph.outputs, outputs):
        for x, info in zip(operands, infos, strict=True):
            with located(f"{role} {info.name!r}"):
                tensors.add(x, info.name, _quantization(info))
        ends[f"{role}s"] = [
            {"name": info.name, "tensor_index": tensors[x]} for x, info in zip(operands, infos)
        ]

    codes: dict[tuple[str, int], int] = {}

    def operator(node: Node) -> Fields:
        return {
            "opcode_index": codes.setdefault((node["kind"], builtins.version(node)), len(codes)),
            "inputs": [tensors[x] for x in node.inputs],
            "outputs": [tensors[node.output]],
            "builtin_options": builtins.options(node),
        }

    subgraph = {
        "name": "main",
        **{role: [end["tensor_index"] for end in listed] for role, listed in ends.items()},
        "operators": [*map(operator, graph.nodes)],
        "tensors": tensors.tables,
    }
    return {
        "version": MODEL_VERSION,
        "description": "Written by litewebnn",
        "operator_codes": [_code(*code) for code in codes],
        "signature_defs": [{"signature_key": "serving_default", **ends}],
        "subgraphs": [subgraph],
        "metadata": [{"name": "TFLITE_METADATA", "buffer": tensors.buffer(np.frombuffer(metadata, np.uint8))}]
        if metadata
        else None,
        "buffers": tensors.buffers,
    }


def _with_own_outputs(graph: Graph) -> Graph:
    """A tensor has one name and one role, so an input, a constant or an earlier output is copied."""
    outputs: list[Operand] = []
    for y in graph.outputs:
        outputs.append(
            y if y.node and y not in outputs else builtins.builtin("RESHAPE", [y, y.shape], y.type)
        )
    return Graph(graph.inputs, outputs)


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


def _quantization(info: TensorInfo) -> Fields | None:
    if not info.quantization:
        return None
    scale, zero_point = np.broadcast_arrays(*info.quantization)
    axis = int(np.argmax(scale.shape or [1]))
    if scale.size > 1 and not scale.size == scale.shape[axis] == info.shape[axis]:
        raise UnsupportedError("it is quantized by blocks, which LiteRT has for weights only")
    return {"scale": scale.ravel(), "zero_point": zero_point.ravel(), "quantized_dimension": axis}


class _Tensors:
    """The tables of the tensors and of their buffers. Indexing gives an operand's number, and lists a new one."""

    def __init__(self) -> None:
        self.tables: list[Fields] = []
        self.buffers: list[Fields] = [{}]  # the first stands for no data
        self._numbers: dict[Hashable, int] = {}

    def __getitem__(self, x: Operand) -> int:
        if self._key(x) not in self._numbers:
            origin = x.node.label or x.node["kind"].lower() if x.node else "constant"
            self.add(x, f"{origin}:{len(self.tables)}")
        return self._numbers[self._key(x)]

    def add(self, x: Operand, name: str, quantization: Fields | None = None) -> None:
        self._numbers[self._key(x)] = len(self.tables)
        table = {"name": name, "shape": x.shape, "has_rank": True, "type": _type(x.dtype)}
        if x.data is not None:
            table["buffer"] = self.buffer(x.data)
        self.tables.append({**table, "quantization": quantization})

    def buffer(self, data: Array) -> int:
        self.buffers.append({"data": data.ravel().view(np.uint8)})
        return len(self.buffers) - 1

    @staticmethod
    def _key(x: Operand) -> Hashable:
        return x if x.data is None or x.data.nbytes > _LARGEST_SMALL else (x.type, x.data.tobytes())
