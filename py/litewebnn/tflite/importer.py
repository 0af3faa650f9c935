"""Turns a subgraph into a graph, for inputs of given shapes. Shapes are inferred, never read."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from litewebnn.errors import Error, LiteRtError, UnsupportedError, located
from litewebnn.graph import Graph, Operand, TensorType, labelled
from litewebnn.graph.ir import as_list
from litewebnn.tflite.converters import CONVERTERS, Call, activate
from litewebnn.tflite.reader import File, Operator, Signature, Tensor


def check_supported(file: File) -> None:
    """Refuse a model that needs what we lack, and name all of it."""
    operators = [operator for subgraph in file.subgraphs for operator in subgraph.operators]
    missing = Counter(operator.kind for operator in operators if operator.kind not in CONVERTERS)
    lacks = [f"{kind} ({count} times)" if count > 1 else kind for kind, count in missing.items()]
    if any(
        tensor and tensor.is_quantized
        for operator in operators
        for tensor in (*operator.inputs, *operator.outputs)
    ):
        lacks.append("quantized tensors")
    if lacks:
        raise UnsupportedError(f"the model needs what litewebnn doesn't have: {', '.join(lacks)}")


def trace(signature: Signature, types: Sequence[TensorType]) -> Graph:
    inputs = [Operand(*type) for type in types]
    operands = dict(zip(signature.inputs.values(), inputs))
    for index, operator in enumerate(signature.subgraph.operators):
        name = operator.outputs[0].name if operator.outputs else ""
        with located(f"{operator.kind} {name!r} (operator {index})", LiteRtError), labelled(name):
            operands.update(zip(operator.outputs, _convert(operator, operands)))
    return Graph(inputs, (_operand(tensor, operands) for tensor in signature.outputs.values()))


def _operand(tensor: Tensor, operands: Mapping[Tensor, Operand]) -> Operand:
    if tensor in operands:
        return operands[tensor]
    return Operand.of(np.zeros(tensor.shape, tensor.dtype) if tensor.data is None else tensor.data)


def _convert(operator: Operator, operands: Mapping[Tensor, Operand]) -> list[Operand]:
    inputs = [tensor and _operand(tensor, operands) for tensor in operator.inputs]
    try:
        results = as_list(CONVERTERS[operator.kind](Call(operator), *inputs))
    except Error:
        raise
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        # A converter trusts what LiteRT's own kernel would check first, such as ranks and counts.
        given = ", ".join(str(operand.type) if operand else "none" for operand in inputs)
        raise LiteRtError(f"its options don't fit its operands ({given})") from error
    if len(results) != len(operator.outputs):
        raise LiteRtError(f"it gives {len(results)} outputs, but the file names {len(operator.outputs)}")
    return [activate(result, getattr(operator.options, "fused_activation_function", 0)) for result in results]
