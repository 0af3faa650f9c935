"""Copies of a file that LiteRT.js can run."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from benchmark.helpers import oracle, schema, tiny_files
from litewebnn.graph import Array


def unpacked(data: bytes) -> Any:
    return schema.ModelT.InitFromPackedBuf(data, 0)


def lacks_output_shapes(data: bytes) -> bool:
    main = schema.Model.GetRootAs(data).Subgraphs(0)
    return any(main.Tensors(index).ShapeLength() == 0 for index in main.OutputsAsNumpy())


def with_true_shapes(data: bytes, inputs: Sequence[Array]) -> bytes:
    """With the shapes that its ends have for these inputs. LiteRT.js trusts the stored ones, or crashes."""
    model = unpacked(data)
    main, model.metadata = model.subgraphs[0], None  # a copy loses the packed files that it names
    arrays = [*inputs, *oracle.LiteRt(data, "builtin").run(inputs)]
    for index, array in zip([*main.inputs, *main.outputs], arrays):
        main.tensors[index].shape, main.tensors[index].shapeSignature = array.shape, None
    return bytes(tiny_files.packed(model))


def in_float16(data: bytes) -> bytes:
    model = unpacked(data)
    for tensor in model.subgraphs[0].tensors:
        if tensor.type == schema.TensorType.FLOAT32:
            tensor.type, buffer = schema.TensorType.FLOAT16, model.buffers[tensor.buffer]
            if buffer.data is not None:
                buffer.data = buffer.data.view(np.float32).astype(np.float16).view(np.uint8)
    return bytes(tiny_files.packed(model))


def with_ends(data: bytes, inner_type: str, outer_type: str, kind: str = "CAST") -> bytes:
    """With another type for one at its ends, by an operator of this `kind`."""
    file = tiny_files.TinyFile()
    file.model = unpacked(data)
    main = file.graph = file.model.subgraphs[0]
    outer: dict[int, int] = {}
    for index in *main.inputs, *main.outputs:
        inner = main.tensors[index]
        if inner.type == getattr(schema.TensorType, inner_type.upper()):
            outer[index] = file.tensor(outer_type, inner.shape)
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
