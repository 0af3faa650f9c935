"""Finds the products that ONNX Runtime's dynamic quantization spells in five operators, and drops what is unread."""

from collections.abc import Mapping

from litewebnn.onnx.file import OnnxGraph, OnnxOperator, OnnxTensor

_FUSED = {"MatMulInteger": "com.microsoft.DynamicQuantizeMatMul", "ConvInteger": "DynamicQuantizeConv"}

Makers = Mapping[OnnxTensor | None, OnnxOperator]


def fused(graph: OnnxGraph) -> OnnxGraph:
    makers: Makers = {tensor: operator for operator in graph.operators for tensor in operator.outputs}
    needed: set[OnnxTensor | None] = {*graph.outputs}
    kept = []
    for operator in reversed(graph.operators):
        if not needed.isdisjoint(operator.outputs):
            if operator.kind == "Mul":
                operator = _dynamic_product(operator, makers) or operator
            elif operator.calls:
                operator = operator._replace(calls=[*map(fused, operator.calls)])
            kept.append(operator)
            needed.update(operator.inputs)
    return OnnxGraph(graph.inputs, graph.outputs, kept[::-1])


def _dynamic_product(rescaling: OnnxOperator, makers: Makers) -> OnnxOperator | None:
    """One operator for Cast(product(DynamicQuantizeLinear(x), weights)) * (the scale of x * that of the weights)."""

    def maker(tensor: OnnxTensor | None, *kinds: str) -> OnnxOperator | None:
        operator = makers.get(tensor)
        return operator if operator and operator.kind in kinds and operator.inputs else None

    if len(rescaling.inputs) != 2:
        return None
    for sums, scale in rescaling.inputs, rescaling.inputs[::-1]:
        cast, scales = maker(sums, "Cast"), maker(scale, "Mul")
        product = cast and maker(cast.inputs[0], *_FUSED)
        rounding = product and maker(product.inputs[0], "DynamicQuantizeLinear")
        if not (scales and product and rounding and len(product.inputs) > 2 and len(rounding.outputs) == 3):
            continue
        (_, weights, zero_point, *own_zero_point), (_, own_scale, own_zero) = product.inputs, rounding.outputs
        others = [tensor for tensor in scales.inputs if tensor is not own_scale]
        are_stored = all(tensor and tensor.value for tensor in (weights, *others, *own_zero_point))
        if zero_point is own_zero and len(scales.inputs) == 2 and len(others) == 1 and are_stored:
            inputs = [rounding.inputs[0], weights, *others, *own_zero_point]
            return product._replace(kind=_FUSED[product.kind], inputs=inputs, outputs=rescaling.outputs)
    return None
