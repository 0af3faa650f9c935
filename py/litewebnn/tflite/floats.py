"""Makes a float model of a quantized one, as it was before its tensors were rounded."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import numpy as np

from litewebnn.graph import Operand
from litewebnn.io.ranges import held
from litewebnn.tflite import storage
from litewebnn.tflite.converters.linalg import bias_quantization
from litewebnn.tflite.file import NoOptions, Signature, TfliteOperator, TfliteSubgraph, TfliteTensor

_PRODUCTS = {"CONV_2D": 0, "DEPTHWISE_CONV_2D": 0, "FULLY_CONNECTED": 0, "TRANSPOSE_CONV": 2}
"""The place of each one's input. The weights are second, and the bias is the one after both."""
_CLAMP_NOTHING = {"QUANTIZE", "SOFTMAX", "LOGISTIC", "TANH", "RESHAPE", "SQUEEZE", "TRANSPOSE", "PAD", "MEAN"}
_CLAMP_NOTHING |= {"AVERAGE_POOL_2D", "MAX_POOL_2D", "CONCATENATION", "RESIZE_BILINEAR"}
"""Their results lie within their range anyway, or miss it by the last step."""


def in_floats(signature: Signature) -> Signature:
    """Each tensor keeps its name, and is clamped to its range: converters leave a ReLU or a ReLU6 to that."""
    subgraph = signature.subgraph

    @cache
    def real(tensor: TfliteTensor, is_signed: bool = False) -> TfliteTensor:
        if not tensor.quantization or (tensor.data is None and tensor.dtype.itemsize > 2):
            return tensor
        convert = storage.weights_to_real if is_signed else storage.to_real
        data = (
            None
            if tensor.data is None
            else convert(Operand.of(storage.initial_value(tensor)), tensor).evaluate()
        )
        return replace(tensor, kind="FLOAT32", quantization=None, data=data)

    def operators() -> Iterator[TfliteOperator]:
        for operator in subgraph.operators:
            if not storage.takes_reals(operator) and all(real(t) is t for t in operator.outputs):
                yield operator
                continue
            meets_floats = storage.reads_floats(operator)
            inputs = [
                t
                and (real(t, True) if meets_floats and t.kind == "UINT8" and t.data is not None else real(t))
                for t in _with_true_bias(operator)
            ]
            changed = operator._replace(inputs=inputs, outputs=[*map(real, operator.outputs)])
            if len(operator.outputs) == 1 and operator.kind not in _CLAMP_NOTHING:
                yield from _clamped(changed, operator.outputs[0])
            else:
                yield changed

    ends = ([*map(real, tensors)] for tensors in (subgraph.inputs, subgraph.outputs))
    return signature._replace(subgraph=TfliteSubgraph(next(ends), next(ends), [*operators()]))


def _with_true_bias(operator: TfliteOperator) -> list[TfliteTensor | None]:
    inputs = [*operator.inputs]
    if operator.kind in _PRODUCTS:
        x_at = _PRODUCTS[operator.kind]
        place = max(x_at, 1) + 1
        bias = inputs[place] if place < len(inputs) else None
        if bias and bias.dtype.kind == "i" and (found := bias_quantization(inputs[x_at], inputs[1])):
            inputs[place] = replace(bias, quantization=found)
    return inputs


def _clamped(operator: TfliteOperator, stored: TfliteTensor) -> Iterator[TfliteOperator]:
    (result,), quantization = operator.outputs, stored.quantization
    if result is stored or not quantization or np.ndim(quantization.scale):
        yield operator
        return
    low, high = held(quantization, stored.dtype)
    steps: list[tuple[str, list[float]]] = [
        ("RELU", []) if low == 0 else ("MAXIMUM", [low]),
        ("MINIMUM", [high]),
    ]
    if low == 0 and abs(high - 6) < quantization.scale:
        steps = [("RELU6", [])]
    for kind, bounds in steps:
        before = replace(result, name=f"{result.name} before {kind}")
        yield operator._replace(outputs=[before])
        limits = [
            replace(before, name=f"{result.name} {kind}", shape=(), data=np.array(x, np.float32))
            for x in bounds
        ]
        operator = TfliteOperator(kind, False, [before, *limits], [result], [], NoOptions(), b"", [])
    yield operator
