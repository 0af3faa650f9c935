"""Chooses the quantized operators that a browser may fuse into integer kernels.

Chromium fuses whatever stands between `dequantizeLinear` and `quantizeLinear`, and gets several forms
wrong. So only the forms below reach it that way, and `faults` breaks up the rest.
"""

from collections import defaultdict
from functools import cache

import numpy as np

from litewebnn import ops
from litewebnn.backends.webnn.target import Target
from litewebnn.graph import Graph, Node, Operand, constant
from litewebnn.graph.options import arrange
from litewebnn.graph.rewrite import Replacement, rewrite, rule_for
from litewebnn.passes.quantized import Sandwich, Scaled
from litewebnn.passes.sealing import sealed

# The browser gets these as they are: `faults` doesn't break them up, and weights stay integers.
quantize, dequantize = sealed(ops.quantize_linear), sealed(ops.dequantize_linear, folds=False)
_CARRY_SCALES = (ops.reshape, ops.transpose)


def with_signed_activations(graph: Graph) -> Graph:
    """ONNX Runtime's tools pair uint8 activations with int8 weights, but a browser fuses only bytes of one type.

    In such a graph, each uint8 tensor that is only rounded and read again becomes int8, with the same real values.
    """

    def is_mixed(node: Node) -> bool:
        sides = (x.made_by(ops.dequantize_linear) for x in node.inputs[:2])
        return [side and side.input.dtype.name for side in sides] == ["uint8", "int8"]

    @cache  # each reader must get the same tensor
    def rounded(rounding: Node) -> Operand:
        return rounding.again(zero_point=_signed(rounding["zero_point"]))

    @rule_for(ops.dequantize_linear)
    def signed(node: Node) -> Replacement:
        rounding = node.input.made_by(ops.quantize_linear)
        if not (rounding and node.input.dtype == np.uint8 and Scaled.of(rounding) and Scaled.of(node)):
            return None
        return node.again(input=rounded(rounding), zero_point=_signed(node["zero_point"]))

    has_mixed = any(is_mixed(node) for node in graph.work if node.op in (ops.conv2d, ops.gemm))
    return rewrite(graph, signed) if has_mixed else graph


def _signed(zero_point: Operand) -> Operand:
    return constant((zero_point.evaluate() ^ 128).view(np.int8))


def keep(node: Node, target: Target) -> Replacement:
    """The rewrite rule: leave a form that is safe to fuse to the browser."""
    sandwich = Sandwich.under(node) if target.fuses else None
    if not sandwich or not _is_safe(sandwich, node.output, target):
        return None
    inputs = sandwich.node.mapped(lambda x: dequantize(**x.node.arguments))  # type: ignore[union-attr]
    return quantize(sandwich.node.again(**inputs), node["scale"], node["zero_point"])


def fused(graph: Graph) -> set[Node]:
    """The convolutions that `keep` left to the browser, and that nothing else in `graph` keeps it from fusing."""
    uses = graph.uses()
    # An input's first reader settles its scale, or that it has none.
    readers: defaultdict[Operand, list[Node]] = defaultdict(list)
    for node in graph.nodes:
        for x in node.inputs if node.op not in _CARRY_SCALES else ():
            readers[_origin(x)].append(node)

    def is_fused(conv: Node) -> bool:
        real = conv.input.node
        if not real or not conv["filter"].made_by(dequantize) or uses[conv.output] > 1:
            return False
        source = _origin(real.input)
        others = [] if source.node else readers[source]
        return knows_scale(real) and all(x.op is dequantize and _have_one_scale(x, real) for x in others)

    return {node for node in graph.nodes if node.op is ops.conv2d and is_fused(node)}


def _origin(whole: Operand) -> Operand:
    """Where bytes come from, before the operators that the browser carries their scale through."""
    while moved := whole.made_by(*_CARRY_SCALES):
        whole = moved.input
    return whole


def knows_scale(real: Node) -> bool:
    """Whether the browser can take the bytes that `real` dequantizes for a tensor of that scale."""
    source = _origin(real.input).node
    return not source or (source.op is quantize and _have_one_scale(source, real))


def _have_one_scale(a: Node, b: Node) -> bool:
    return all(np.array_equal(a[name].data.ravel(), b[name].data.ravel()) for name in ("scale", "zero_point"))


def _is_safe(sandwich: Sandwich, result: Operand, target: Target) -> bool:
    node, (*operands,), scale = sandwich.node, sandwich.inputs[:2], sandwich.output.scale.item()
    if result.dtype.itemsize > 1 or any(x.operand.dtype != result.dtype for x in operands) or not scale > 0:
        return False
    if node.op is ops.add:  # the range of ratios is that of XNNPACK's kernel
        return result.rank <= 4 and all(
            x.scale.size == 1 and 2**-10 < x.scale.item() / scale < 256 for x in operands
        )
    scales = sandwich.product_scales()
    has_bias = len(sandwich.inputs) > 2
    if scales is None or not has_bias:
        return False
    if not ((scales / scale > 2**-31) & (scales / scale < 256)).all():
        return False
    _, weights, bias = sandwich.inputs
    if not (weights.operand.is_constant and bias.operand.is_constant) or bias.operand.dtype != np.int32:
        return False
    is_signed_with_offset = result.dtype == np.int8 and weights.zero_point.any()
    is_unsigned_per_channel = result.dtype != np.int8 and scales.size > 1
    if is_signed_with_offset or is_unsigned_per_channel:
        return False
    if node.op is ops.gemm:
        return bool(node["b_transpose"])
    # In other layouts the browser adds transposes, and moves them past scales that it leaves as they were.
    if (node["input_layout"], node["filter_layout"]) != (target.input_layout, target.filter_layout(node)):
        return False
    is_depthwise = arrange(weights.operand.shape, node["filter_layout"], "io") == (1, node["groups"])
    return is_depthwise or node["groups"] == 1
