"""The result of each of a file's operators, in litewebnn and in LiteRT, for `compare`."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from litewebnn.errors import BackendError
from litewebnn.graph import Array
from litewebnn.io.archives import Bytes
from litewebnn.runtime.program import Program
from litewebnn.source import InnerTensors
from litewebnn.tflite.file import File, Signature, TfliteSubgraph, TfliteTensor
from litewebnn.tflite.importer import initial_state, make_program


class OperatorResults(InnerTensors):
    def __init__(self, data: Bytes, file: File, signature: str | None):
        self._data, self._name, self._initial = data, signature, initial_state(file)
        self._signature = file.main if signature is None else file.signatures[signature]
        subgraph = self._signature.subgraph
        read = {*subgraph.outputs, *(t for operator in subgraph.operators for t in operator.inputs)}
        # LiteRT may never write a WHILE's result that nothing reads.
        inner = {t: (i, op) for t, (i, op) in subgraph.inner().items() if t in read or op.kind != "WHILE"}
        self._tensors = [*inner]
        self.program = make_program(self._signature, self._initial, {})
        self.names = [f"operator {i}, {operator.kind} {t.name!r}" for t, (i, operator) in inner.items()]
        self.zero_points = [t.quantization and t.quantization.zero_point for t in inner]
        self.is_quantized = any(
            t and t.quantization for op in subgraph.reachable() for t in (*op.inputs, *op.outputs)
        )

    def twin(self, inputs: Sequence[Array], fed: Sequence[Array]) -> Program:
        main, ports = self._signature.subgraph, {t: replace(t) for t, _ in zip(self._tensors, fed)}
        operators = [op._replace(inputs=[t and ports.get(t, t) for t in op.inputs]) for op in main.operators]
        twin = TfliteSubgraph([*main.inputs, *ports.values()], self._tensors, operators)
        shapes = {tensor: array.shape for tensor, array in zip(twin.inputs, [*inputs, *fed])}
        names = ([*map(str, range(len(ends)))] for ends in (twin.inputs, twin.outputs))
        return make_program(Signature(twin, next(names), next(names)), self._initial, {}, shapes)

    def in_oracle(self, inputs: Sequence[Array]) -> tuple[str, list[Array], list[Array]]:
        try:
            inner = self._in_litert(inputs, self._tensors, experimental_preserve_all_tensors=True)
            return "LiteRT", self._in_litert(inputs, self._signature.subgraph.outputs), inner
        except (RuntimeError, ValueError) as error:
            raise BackendError(f"LiteRT can't run this model, so compare against numpy: {error}") from None

    def _in_litert(
        self, inputs: Sequence[Array], tensors: Iterable[TfliteTensor], **options: Any
    ) -> list[Array]:
        from ai_edge_litert.interpreter import Interpreter, OpResolverType

        interpreter = Interpreter(
            model_content=bytes(self._data),
            # A delegate would keep the inner tensors to itself.
            experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
            **options,
        )
        if self._name is None:
            indices = [detail["index"] for detail in interpreter.get_input_details()]
            for index, array in zip(indices, inputs):
                interpreter.resize_tensor_input(index, array.shape)
            interpreter.allocate_tensors()
            for index, array in zip(indices, inputs):
                interpreter.set_tensor(index, array)
            interpreter.invoke()
        else:
            interpreter.get_signature_runner(self._name)(**dict(zip(self._signature.inputs, inputs)))
        subgraph = self._signature.subgraph_index
        empty = {  # LiteRT refuses to give these
            detail["index"]: np.empty(detail["shape"], detail["dtype"])
            for detail in interpreter.get_tensor_details(subgraph)
            if 0 in detail["shape"]
        }
        return [
            empty[t.index] if t.index in empty else np.asarray(interpreter.get_tensor(t.index, subgraph))
            for t in tensors
        ]
