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


def _maker(makers: Makers, tensor: OnnxTensor | None, *kinds: str) -> OnnxOperator | None:
    operator = makers.get(tensor)
    return operator if operator and operator.kind in kinds and operator.inputs else None


def _dynamic_product(rescaling: OnnxOperator, makers: Makers) -> OnnxOperator | None:
    """One operator for Cast(product(DynamicQuantizeLinear(x), weights)) * (the scale of x * that of the weights)."""
    if len(rescaling.inputs) != 2:
        return None
    for real, scale in rescaling.inputs, rescaling.inputs[::-1]:
        cast, scales = _maker(makers, real, "Cast"), _maker(makers, scale, "Mul")
        if not (cast and scales):
            continue
        sums, bias = _biased_convolution(cast.inputs[0], scale, makers) or (cast.inputs[0], None)
        product = _maker(makers, sums, *_FUSED)
        rounding = product and _maker(makers, product.inputs[0], "DynamicQuantizeLinear")
        if not (product and rounding and len(product.inputs) in (3, 4) and len(rounding.outputs) == 3):
            continue
        (_, weights, zero_point, *own_zero_point), (_, own_scale, own_zero) = product.inputs, rounding.outputs
        others = [tensor for tensor in scales.inputs if tensor is not own_scale]
        are_stored = all(tensor and tensor.value for tensor in (weights, *others, *own_zero_point))
        if zero_point is own_zero and len(scales.inputs) == 2 and len(others) == 1 and are_stored:
            inputs = [rounding.inputs[0], weights, *others, *(own_zero_point or [None]), bias]
            return product._replace(kind=_FUSED[product.kind], inputs=inputs, outputs=rescaling.outputs)
    return None


def _biased_convolution(
    sums: OnnxTensor | None, scale: OnnxTensor | None, makers: Makers
) -> tuple[OnnxTensor | None, OnnxTensor] | None:
    """The two terms of `ConvInteger + Reshape(Cast(Floor(bias / scale)))`, which is how some tools add a bias."""
    addition = _maker(makers, sums, "Add")
    product = addition and _maker(makers, addition.inputs[0], "ConvInteger")
    reshape = addition and _maker(makers, addition.inputs[-1], "Reshape")
    cast = reshape and _maker(makers, reshape.inputs[0], "Cast")
    floor = cast and _maker(makers, cast.inputs[0], "Floor")
    division = floor and _maker(makers, floor.inputs[0], "Div")
    if not (addition and product and reshape and division and division.inputs[-1] is scale):
        return None
    bias, shape, filter = division.inputs[0], reshape.inputs[-1], (*product.inputs, None)[1]
    if not (bias and bias.value and shape and shape.value and filter and filter.value):
        return None
    per_channel = [1, -1, *[1] * (filter.value.rank - 2)]
    fits = bias.value.shape == filter.value.shape[:1] and shape.value.evaluate().tolist() == per_channel
    return (addition.inputs[0], bias) if fits else None
