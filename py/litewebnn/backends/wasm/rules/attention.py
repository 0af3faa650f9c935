"""Rules for attention: it stops where its mask does, and its largest scores are made a piece at a time."""

import math
from collections.abc import Callable

import numpy as np

from litewebnn import ops
from litewebnn.backends.wasm import fused
from litewebnn.backends.wasm.records import MASKED
from litewebnn.graph import Node, Operand, Operator, TensorType
from litewebnn.graph.rewrite import Replacement, rule_for
from litewebnn.passes.strides import Strided

_LARGEST_WHOLE, _PIECE = 32 << 20, 3 << 20
"""Scores of more bytes than the first are made in pieces of the second, which a processor's cache holds."""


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


@rule_for(ops.matmul)
def piece_by_piece(node: Node, is_shared: Callable[[Operand], bool]) -> Replacement:
    """Compute a large softmax(queries @ keys) @ values for some rows of one head at a time."""
    softmax = node.input.made_by(ops.softmax)
    product = softmax and softmax.input.made_by(ops.matmul)
    if not (softmax and product) or is_shared(softmax.output) or is_shared(product.output):
        return None
    scores, sides, last = product.output, [*product.inputs, node["b"]], product.output.rank - 1
    if scores.nbytes <= _LARGEST_WHOLE or softmax["axis"] != last or len({x.shape[:-2] for x in sides}) > 1:
        return None
    heads, (rows, columns) = math.prod(scores.shape[:-2]), scores.shape[-2:]
    step = max(_PIECE // (columns * scores.dtype.itemsize), 1)
    if rows <= step:
        return None
    by_head = [ops.reshape_to(x, (heads, *x.shape[-2:])) for x in sides]
    pieces = []
    for head in range(heads):
        queries, keys, values = (ops.cut(x, 0, head, 1) for x in by_head)
        for row in range(0, rows, step):
            pieces.append(ops.softmax(ops.cut(queries, 1, row, min(step, rows - row)) @ keys, 2) @ values)
    return ops.concat(pieces, 1).reshape(node.output.shape)
