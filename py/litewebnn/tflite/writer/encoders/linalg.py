"""Matrix products."""

import numpy as np

from litewebnn import limits, ops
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


@encodes(ops.fourier, rank=None)
def fourier(node: Node) -> Operand:
    """A product of the frames with the transform's matrix. LiteRT's own transform takes only powers of two."""
    x, window, (frames, bins) = node.input, node["window"], node.output.shape[-3:-1]
    limits.check_shape([window.size, max(frames, 2 * bins)])
    angles = np.outer(np.arange(window.size), np.arange(bins)) * (-2 * np.pi / node["length"])
    matrix = np.stack([np.cos(angles), np.sin(angles)], -1).reshape(window.size, 2 * bins)
    cells = x.gather(
        np.add.outer(np.arange(frames) * node["stride"], np.arange(window.size)), axis=x.rank - 1
    )
    return ops.reshape((cells * window) @ matrix, node.output.shape)
