"""The rule that has attention stop where its mask does, so that a long cache costs only as much as is in it."""

from collections.abc import Callable

import numpy as np

from litewebnn import ops
from litewebnn.backends.wasm import fused
from litewebnn.backends.wasm.records import MASKED
from litewebnn.graph import Node, Operand, Operator, TensorType
from litewebnn.graph.rewrite import Replacement, rule_for
from litewebnn.passes.strides import Strided


@rule_for(fused.strided_product)
def up_to_the_mask(node: Node, is_shared: Callable[[Operand], bool]) -> Replacement:
    """Stop softmax(queries @ keys + mask) @ values at the last column that any row may see. Later shares are 0."""

    def made_by(x: Operand, op: Operator) -> Node | None:
        reshape = None if is_shared(x) else x.made_by(ops.reshape)
        if reshape and reshape.input.shape[-1:] == x.shape[-1:]:
            x = reshape.input
        return None if is_shared(x) else x.made_by(op)

    if node["terms"] or not (softmax := made_by(node.input, ops.softmax)):
        return None
    logits, length, bounds = softmax.input, node["depth"], (-np.inf, np.inf)
    reads_rows = node["left"] == Strided.whole((*node["left"].shape[:-1], length))
    if not reads_rows or softmax["axis"] != logits.rank - 1 or logits.shape[-1] != length:
        return None
    if clamp := made_by(logits, ops.clamp):
        logits, bounds = clamp.input, ops.bounds_of(clamp)
    if bounds[0] > MASKED or bounds[1] < 0 or not (add := made_by(logits, ops.add)):
        return None
    for scores, mask in add.inputs, add.inputs[::-1]:
        product = made_by(scores, fused.strided_product)
        is_mask_of_rows = scores.size == add.output.size and mask.shape[-1:] == (length,)
        if product and not product["terms"] and is_mask_of_rows:
            seen = fused.visible(TensorType((1,), np.dtype(np.int32)), input=mask)
            raw = ops.reshape_to(
                product.op(*product.types, **product.arguments, columns=seen), add.output.shape
            )
            shares = fused.masked_softmax(node.input.type, input=raw, mask=mask, columns=seen, bounds=bounds)
            result: Operand = node.op(*node.types, **{**node.arguments, "a": shares}, terms=seen)
            return result
    return None
