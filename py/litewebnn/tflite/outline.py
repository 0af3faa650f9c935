"""A signature's own operators as plain data to draw, before any is converted."""

from litewebnn.graph.outline import Box, Outline
from litewebnn.tflite.details import stated_dtype
from litewebnn.tflite.file import Signature, Tensor


def outline(signature: Signature) -> Outline:
    """A box for each input, operator and output. A loop or a branch is one box, and types are as stored."""
    boxes: list[Box] = []
    places: dict[Tensor | None, int] = {}
    subgraph = signature.subgraph
    for name, tensor in zip(signature.inputs, subgraph.inputs):
        places[tensor] = len(boxes)
        boxes.append(Box("input", name, _type(tensor), ()))
    for operator in subgraph.operators:
        sources = tuple(dict.fromkeys(places[tensor] for tensor in operator.inputs if tensor in places))
        places.update(dict.fromkeys(operator.outputs, len(boxes)))
        boxes.append(Box(operator.kind, operator.label, "".join(map(_type, operator.outputs[:1])), sources))
    for name, tensor in zip(signature.outputs, subgraph.outputs):
        boxes.append(Box("output", name, _type(tensor), (places[tensor],) if tensor in places else ()))
    return tuple(boxes)


def _type(tensor: Tensor) -> str:
    return f"{stated_dtype(tensor)}{list(tensor.shape_signature)}"
