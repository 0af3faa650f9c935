"""Runs a signature: traces it for the shapes that come, and keeps the latest few compiled."""

from collections.abc import Sequence

from litewebnn.graph import Array, TensorType
from litewebnn.runtime.program import Compile, Program, Run
from litewebnn.runtime.tensors import TensorInfo
from litewebnn.tflite.importer import trace
from litewebnn.tflite.reader import File, Signature

_SHAPES_KEPT = 8


def make_program(file: File, signature: Signature) -> Program:
    stored = tuple(TensorType(tensor.shape, tensor.dtype) for tensor in signature.inputs.values())
    graph = trace(signature, stored)

    async def start(compile: Compile) -> Run:
        compiled = {stored: await compile(graph)}

        async def run(arrays: Sequence[Array]) -> list[Array]:
            types = tuple(TensorType(array.shape, array.dtype) for array in arrays)
            compiled[types] = (
                compiled.pop(types) if types in compiled else await compile(trace(signature, types))
            )
            if len(compiled) > _SHAPES_KEPT:
                del compiled[next(iter(compiled))]
            return await compiled[types](arrays)

        return run

    inputs = (TensorInfo(name, t.shape, t.dtype, t.shape_signature) for name, t in signature.inputs.items())
    outputs = (
        TensorInfo(name, x.shape, x.dtype, tensor.shape_signature if tensor.shape == x.shape else x.shape)
        for (name, tensor), x in zip(signature.outputs.items(), graph.outputs)
    )
    return Program(tuple(inputs), tuple(outputs), graph, start)
