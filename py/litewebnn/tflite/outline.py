"""A signature's own operators as plain data to draw, before any is converted."""

from collections.abc import Sequence

from litewebnn.graph.outline import Box, Outline
from litewebnn.io.tensors import TensorInfo
from litewebnn.tflite.details import stated_dtype
from litewebnn.tflite.file import Signature, TfliteTensor


def outline(signature: Signature, outputs: Sequence[TensorInfo]) -> Outline:
    """A box for each input, operator and output. A loop or a branch is one box.

    Shapes are as stored, but for those of the `outputs`, which a custom operator often leaves out.
    """
    boxes: list[Box] = []
    places: dict[TfliteTensor | None, int] = {}
    subgraph = signature.subgraph
    shapes = {tensor: info.shape_signature for tensor, info in zip(subgraph.outputs, outputs)}

    def type_of(tensor: TfliteTensor) -> str:
        return f"{stated_dtype(tensor)}{list(shapes.get(tensor, tensor.shape_signature))}"

    for name, tensor in zip(signature.inputs, subgraph.inputs):
        places[tensor] = len(boxes)
        boxes.append(Box("input", name, type_of(tensor), ()))
    for operator in subgraph.operators:
        sources = tuple(dict.fromkeys(places[tensor] for tensor in operator.inputs if tensor in places))
        places.update(dict.fromkeys(operator.outputs, len(boxes)))
        boxes.append(Box(operator.kind, operator.label, "".join(map(type_of, operator.outputs[:1])), sources))
    for name, tensor in zip(signature.outputs, subgraph.outputs):
        boxes.append(Box("output", name, type_of(tensor), (places[tensor],) if tensor in places else ()))
    return tuple(boxes)
