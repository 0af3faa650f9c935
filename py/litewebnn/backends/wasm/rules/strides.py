"""The rule that lets a matrix product read its sides where they lie, so that attention copies no keys or values."""

import math

from litewebnn import ops
from litewebnn.backends.wasm import fused
from litewebnn.backends.wasm.emitters.products import is_dense_layer
from litewebnn.backends.wasm.selection import is_float
from litewebnn.graph import Node, Operand
from litewebnn.graph.rewrite import Replacement, rule_for
from litewebnn.passes.strides import readings


@rule_for(ops.matmul)
def in_place(node: Node) -> Replacement:
    if not is_float(node) or is_dense_layer(node):
        return None
    a, b = node.inputs
    if a.size > math.prod(a.shape[-2:]) and b.size == math.prod(b.shape[-2:]):
        rows = ops.reshape(a, [a.size // a.shape[-1], a.shape[-1]])
        return ops.reshape(rows @ ops.reshape_to(b, b.shape[-2:]), node.output.shape)
    right = next(each for each in readings(b, a.size) if 1 in each.access.matrix_steps())
    left = next(
        each
        for each in readings(a * right.factor if right.factor else a)
        if each.access.matrix_steps()[1:] == (1,)
    )
    result: Operand = fused.strided_product(
        *node.types, a=left.source, b=right.source, left=left.access, right=right.access, depth=a.shape[-1]
    )
    return result
