"""Makes one ONNX file of a model and the files beside it, to hand to a page or to ONNX Runtime."""

from base64 import b64encode
from collections.abc import Mapping

from litewebnn.io.protobuf import Bytes, Message, fields_of, sized_field
from litewebnn.onnx import reader, tensors
from litewebnn.onnx.notes import PACKED

_PARTS = {
    "model": {reader.GRAPH: "graph", reader.FUNCTIONS: "function"},
    "function": {reader.BODY: "node"},
    "graph": {reader.NODES: "node", reader.INITIALIZERS: "tensor"},
    "node": {reader.ATTRIBUTES: "attribute"},
    "attribute": {reader.TENSOR: "tensor", reader.SUBGRAPH: "graph"},
    "tensor": {},
}
"""For each kind of message, the fields under which a tensor may lie."""


def self_contained(data: Bytes, weights: Mapping[str, bytes], settings: Mapping[str, bytes]) -> Bytes:
    pieces = _with_weights(memoryview(data), "model", weights) if weights else [data]
    for name, file in settings.items():
        key, value = sized_field(1, f"{PACKED}{name}".encode()), sized_field(2, b64encode(file))
        pieces += sized_field(reader.METADATA, *key, *value)
    return b"".join(pieces) if len(pieces) > 1 else pieces[0]


def _with_weights(message: memoryview, kind: str, weights: Mapping[str, bytes]) -> list[Bytes]:
    """The pieces of a message in which each tensor has its own bytes."""
    pieces: list[Bytes] = []
    start, dropped = 0, set[int]()
    if kind == "tensor" and tensors.location_of(tensor := Message(message)) is not None:
        pieces = sized_field(tensors.RAW_DATA, tensors.external_bytes(tensor, weights))
        dropped = {tensors.RAW_DATA, tensors.EXTERNAL_DATA, tensors.DATA_LOCATION}
    for field, value, end in fields_of(message):
        if field in _PARTS[kind] and isinstance(value, memoryview):
            pieces += sized_field(field, *_with_weights(value, _PARTS[kind][field], weights))
        elif field not in dropped:
            pieces.append(message[start:end])
        start = end
    return pieces
