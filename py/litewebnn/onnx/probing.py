"""The result of each of a file's operators, in litewebnn and in ONNX Runtime, for `compare`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from litewebnn.errors import BackendError
from litewebnn.graph import Array
from litewebnn.io.protobuf import sized_field
from litewebnn.io.tensors import TensorInfo
from litewebnn.onnx import importer, reader
from litewebnn.onnx.file import File, OnnxGraph, OnnxTensor
from litewebnn.onnx.fusion import fused
from litewebnn.runtime.program import Program
from litewebnn.source import InnerTensors, Source


class OperatorResults(InnerTensors):
    """Those that are read and that depend on the inputs' values. The others are weights and shapes."""

    def __init__(self, source: Source, file: File):
        self._source, self._file, self._graph = source, file, fused(file.graph)
        operators = self._graph.operators
        varying = set[OnnxTensor | None](self._graph.inputs)
        read = {*self._graph.outputs, *(tensor for operator in operators for tensor in operator.inputs)}
        inner: dict[OnnxTensor, str] = {}
        for operator in operators:
            if operator.kind not in ("Shape", "Size") and not varying.isdisjoint(operator.inputs):
                varying.update(operator.outputs)
                inner |= {
                    t: operator.kind for t in operator.outputs if t in read and file.tensors.get(t.name) is t
                }
        self._tensors, self.program = [*inner], source.programs()[0]
        self.names = [f"{kind} {tensor.name!r}" for tensor, kind in inner.items()]
        self.zero_points = [None] * len(inner)
        self.is_quantized = any(
            word in kind for kind in file.counts for word in ("Quantize", "QLinear", "NBits")
        )

    def twin(self, inputs: Sequence[Array], fed: Sequence[Array]) -> Program:
        ports = {tensor: replace(tensor) for tensor, _ in zip(self._tensors, fed)}
        operators = [
            op._replace(inputs=[t and ports.get(t, t) for t in op.inputs]) for op in self._graph.operators
        ]
        taken = [TensorInfo(str(i), x.shape, x.dtype, x.shape) for i, x in enumerate([*inputs, *fed])]
        given = [TensorInfo(str(i), (), np.dtype(np.float32), ()) for i in range(len(self._tensors))]
        graph = OnnxGraph([*self._graph.inputs, *ports.values()], self._tensors, operators)
        return importer.program(self._file, graph, taken, given)

    def in_oracle(self, inputs: Sequence[Array]) -> tuple[str, list[Array], list[Array]]:
        outputs, inner = [port.name for port in self._file.outputs], [tensor.name for tensor in self._tensors]
        # A protocol buffer's parser merges a second graph into the first, so this adds outputs.
        names = (sized_field(1, name.encode()) for name in inner if name not in outputs)
        more = sized_field(
            reader.GRAPH, *(piece for name in names for piece in sized_field(reader.OUTPUTS, *name))
        )
        data = bytes(self._source.data)
        return (
            "ONNX Runtime",
            self._run(data, outputs, inputs),
            self._run(b"".join([data, *more]), inner, inputs),
        )

    def _run(self, data: bytes, names: Sequence[str], inputs: Sequence[Array]) -> list[Array]:
        import onnxruntime

        try:
            session = onnxruntime.InferenceSession(data, providers=["CPUExecutionProvider"])
            return [*session.run(names, {port.name: x for port, x in zip(self._file.inputs, inputs)})]
        except Exception as error:  # its errors have no base of their own
            raise BackendError(
                f"ONNX Runtime can't run this model, so compare against numpy: {error}"
            ) from None
