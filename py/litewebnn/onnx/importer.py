"""Makes a program of an ONNX file. `runtime/tracing.py` walks the operators, and calls the converters here."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from litewebnn import limits, ops
from litewebnn.errors import LiteRtError, ShapeError, UnsupportedError
from litewebnn.graph import Array, Dims, Operand
from litewebnn.graph.ir import as_list, evaluate
from litewebnn.io.options import spelled
from litewebnn.io.tensors import TensorInfo, unique_names
from litewebnn.onnx import control, tensors
from litewebnn.onnx.converters import CONVERTERS, Call
from litewebnn.onnx.converters.randomness import DRAWS, RANDOM
from litewebnn.onnx.file import File, OnnxGraph, OnnxOperator, OnnxTensor, Port
from litewebnn.onnx.fusion import fused
from litewebnn.passes.tidy import LARGEST_FOLDED
from litewebnn.runtime.program import Key, Program
from litewebnn.runtime.subgraph import Converters, converting, reachable
from litewebnn.runtime.tracing import Entrance


class OnnxConverters(Converters):
    control = control.CONTROL_FLOW

    def __init__(self, lacks: Sequence[str] = ()):
        self._lacks = lacks

    def check(self, subgraph: OnnxGraph) -> None:
        counts = Counter(lack for operator in reachable(subgraph) for lack in _lacks_of(operator))
        lacks = [*self._lacks, *(f"{x} ({count} times)" if count > 1 else x for x, count in counts.items())]
        if lacks:
            raise UnsupportedError(f"the model needs what litewebnn doesn't have: {', '.join(lacks)}")

    def stored(self, tensor: OnnxTensor) -> Operand:
        if not tensor.value:
            raise LiteRtError(f"the tensor {tensor.name!r} has no value")
        return tensor.value

    def convert(
        self,
        operator: OnnxOperator,
        inputs: list[Operand | None],
        value: Callable[[Operand], Array],
        variables: dict[Key, Operand],
    ) -> list[Operand]:
        with converting(inputs):
            convert = CONVERTERS[operator.kind].convert
            results = as_list(convert(Call(operator, value, variables), *inputs, **operator.attributes))
            if len(results) < len(operator.outputs):
                raise UnsupportedError(f"only its first {len(results)} outputs are supported")
            return [*map(_folded, results[: len(operator.outputs)])]


def _folded(y: Operand) -> Operand:
    """Exporters compute each shape in the graph. That is done at once, so that none of it reaches the passes."""
    is_small_constant = y.is_constant and y.node and y.size <= LARGEST_FOLDED
    return Operand.of(*evaluate([y])) if is_small_constant and not y.made_by(ops.dequantize_linear) else y


def _lacks_of(operator: OnnxOperator) -> list[str]:
    if operator.calls:
        return []
    if not (converter := CONVERTERS.get(operator.kind)):
        return [operator.kind]
    unknown = [
        f"{operator.kind} with {name}" for name in operator.attributes if name not in converter.attributes
    ]
    named = (operator.attributes.get(name) for name in ("to", "dtype", "output_dtype", "output_datatype"))
    kinds = [tensors.kind_of(number) for number in named if isinstance(number, int) and number]
    return unknown + [f"{operator.kind} to {kind}" for kind in kinds if kind not in tensors.PLAIN]


def program(
    file: File, graph: OnnxGraph, inputs: Sequence[TensorInfo], outputs: Sequence[TensorInfo]
) -> Program:
    """The program of a graph of this file. Float16 is computed as float32, between casts at its ends."""
    taken = [OnnxTensor(t.name) if info.dtype == np.float16 else t for t, info in zip(graph.inputs, inputs)]
    given = [OnnxTensor(t.name) if info.dtype == np.float16 else t for t, info in zip(graph.outputs, outputs)]
    widenings = (OnnxOperator("Cast", [a], [b], {"to": 1}) for a, b in zip(taken, graph.inputs) if a is not b)
    narrowings = (
        OnnxOperator("Float16 output", [a], [b]) for a, b in zip(graph.outputs, given) if a is not b
    )
    whole = fused(OnnxGraph(taken, given, [*widenings, *graph.operators, *narrowings]))
    variables = {DRAWS: np.zeros((), np.int64)} if any(kind in RANDOM for kind in file.counts) else {}
    return Program(tuple(inputs), tuple(outputs), Entrance(whole, OnnxConverters(file.lacks)), variables)


def described(file: File, shapes: Mapping[str, Dims]) -> tuple[list[TensorInfo], list[TensorInfo]]:
    """The inputs and the outputs. A size that `shapes` gives to a named dimension holds for the other inputs too."""
    named: dict[str, int] = {}
    for port in file.inputs:
        if port.dims is None and port.name not in shapes:
            raise ShapeError(
                f"the file gives the input {port.name!r} no shape: pass one as {spelled('shapes')}"
            )
        pairs = zip(port.dims or (), shapes.get(port.name, ()))
        named |= {dim: size for dim, size in pairs if isinstance(dim, str) and dim.isidentifier()}

    def info(port: Port, name: str) -> TensorInfo:
        dims = ("",) * len(shapes.get(port.name, ())) if port.dims is None else port.dims
        sizes = {} if port.name in shapes else named
        signature = tuple(dim if isinstance(dim, int) else sizes.get(dim, -1) for dim in dims)
        limits.check_shape(shape := tuple(map(abs, signature)))
        return TensorInfo(name, shape, np.dtype(tensors.PLAIN.get(port.kind or "", "float32")), signature)

    def infos(ports: Sequence[Port], role: str) -> list[TensorInfo]:
        return [*map(info, ports, unique_names([port.name for port in ports], role))]

    return infos(file.inputs, "input"), infos(file.outputs, "output")
