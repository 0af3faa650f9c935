"""Chooses the quantized operators that a browser may fuse into integer kernels.

Chromium fuses whatever stands between `dequantizeLinear` and `quantizeLinear`, and gets several forms
wrong. So only the forms below reach it that way, and `faults` breaks up the rest.
"""

from copy import copy

import numpy as np

from litewebnn import ops
from litewebnn.graph import Node, Operand
from litewebnn.graph.rewrite import Replacement
from litewebnn.passes.quantized import Sandwich

# The same operators under other identities, so that no rule folds or cures them.
quantize, _dequantize = copy(ops.quantize_linear), copy(ops.dequantize_linear)
_dequantize.folds = False


def keep(node: Node) -> Replacement:
    """The rewrite rule: leave a form that is safe to fuse to the browser."""
    sandwich = Sandwich.under(node)
    if not sandwich or not _is_safe(sandwich, node.output):
        return None
    inputs = sandwich.node.mapped(lambda x: _dequantize(**x.node.arguments))  # type: ignore[union-attr]
    return quantize(sandwich.node.again(**inputs), node["scale"], node["zero_point"])


def _is_safe(sandwich: Sandwich, result: Operand) -> bool:
    node, (*operands,), scale = sandwich.node, sandwich.inputs[:2], sandwich.output.scale.item()
    if result.dtype.itemsize > 1 or any(x.operand.dtype != result.dtype for x in operands) or not scale > 0:
        return False
    if node.op is ops.add:  # the range of ratios is that of XNNPACK's kernel
        return result.rank <= 4 and all(
            x.scale.size == 1 and 2**-10 < x.scale.item() / scale < 256 for x in operands
        )
    scales = sandwich.product_scales()
    if (
        scales is None
        or len(sandwich.inputs) < 3
        or not ((scales / scale > 2**-31) & (scales / scale < 256)).all()
    ):
        return False
    _, weights, bias = sandwich.inputs
    if weights.operand.data is None or bias.operand.data is None or bias.operand.dtype != np.int32:
        return False
    if weights.zero_point.any() if result.dtype == np.int8 else scales.size > 1:
        return False
    if node.op is ops.gemm:
        return bool(node["b_transpose"])
    is_depthwise = node["filter_layout"] == "ihwo" and weights.operand.shape[::3] == (1, node["groups"])
    return node["input_layout"] == "nhwc" and (
        is_depthwise or (node["filter_layout"], node["groups"]) == ("ohwi", 1)
    )
