"""Matrix products."""

import numpy as np

from litewebnn import ops
from litewebnn.graph import Node, Operand
from litewebnn.tflite.writer.builtins import builtin
from litewebnn.tflite.writer.encoders.registry import as_builtin, encodes


@encodes(ops.matmul)
def matmul(node: Node) -> Operand:
    x, weights = node.inputs
    depth, units = weights.shape[-2:]
    if not weights.is_constant or weights.size != depth * units:
        return as_builtin(node, "BATCH_MATMUL")
    x = ops.reshape_to(x, (*node.output.shape[:-1], depth))
    inputs = [x, ops.transpose(ops.reshape_to(weights, (depth, units))), x.like(np.zeros(units))]
    return builtin("FULLY_CONNECTED", inputs, node.output.type, keep_num_dims=x.rank > 2)
