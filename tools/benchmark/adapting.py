"""Copies of a file that LiteRT.js can run. Both sides are timed on the same copy."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import numpy as np

from benchmark.helpers import oracle, schema, tiny_files
from litewebnn.graph import Array


def unpacked(data: bytes) -> Any:
    return schema.ModelT.InitFromPackedBuf(data, 0)


def has_variables(data: bytes) -> bool:
    return any(tensor.isVariable for graph in unpacked(data).subgraphs for tensor in graph.tensors)


def with_true_shapes(data: bytes, inputs: Sequence[Array]) -> bytes:
    """With the shapes that its ends have for these inputs. LiteRT.js trusts the stored ones, or crashes."""
    model = unpacked(data)
    main = model.subgraphs[0]
    arrays = [*inputs, *oracle.LiteRt(data, "builtin").run(inputs)]
    for index, array in zip([*main.inputs, *main.outputs], arrays):
        main.tensors[index].shape, main.tensors[index].shapeSignature = array.shape, None
    return bytes(tiny_files.packed(model))


def with_plain_ends(data: bytes) -> bytes:
    """With uint8 for int8 at its ends, by a QUANTIZE, and int32 for int64, by a CAST."""
    file = tiny_files.TinyFile()
    file.model = unpacked(data)
    main = file.graph = file.model.subgraphs[0]
    outer: dict[int, int] = {}
    for index in *main.inputs, *main.outputs:
        if plain := _plain(main.tensors[index]):
            kind, tensor = plain
            outer[index] = len(main.tensors)
            main.tensors.append(tensor)
            if index in main.inputs:
                file.operator(kind, [outer[index]], [index])
                main.operators.insert(0, main.operators.pop())
            else:
                file.operator(kind, [index], [outer[index]])
    main.inputs, main.outputs = ([outer.get(i, i) for i in ends] for ends in (main.inputs, main.outputs))
    for signature in file.model.signatureDefs or ():
        for end in [*signature.inputs, *signature.outputs] if signature.subgraphIndex == 0 else ():
            end.tensorIndex = outer.get(end.tensorIndex, end.tensorIndex)
    return bytes(file.bytes())


def _plain(inner: Any) -> tuple[str, Any] | None:
    """The operator between a tensor and one of a type that LiteRT.js has, and that one."""
    tensor = deepcopy(inner)
    tensor.name = b"plain " + (inner.name or b"")
    if inner.type == schema.TensorType.INT8:
        tensor.type = schema.TensorType.UINT8
        tensor.quantization.zeroPoint = np.add(inner.quantization.zeroPoint, 128)
        return "QUANTIZE", tensor
    if inner.type == schema.TensorType.INT64:
        tensor.type = schema.TensorType.INT32
        return "CAST", tensor
    return None
