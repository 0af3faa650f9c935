"""Finds what would take the tab down: Chromium dies of a block of memory that its allocator refuses.

Its LiteRT backend keeps a graph's inner tensors in one block, with the buffers that kernels work in,
and reads an image through a table of pointers. The sizes were measured in Chromium 158.
"""

import math
from collections import Counter

from litewebnn import limits, ops
from litewebnn.backends.webnn import fusion
from litewebnn.backends.webnn.target import Target
from litewebnn.graph import Graph, Node, Operand
from litewebnn.graph.options import arrange
from litewebnn.passes.memory import last_uses
from litewebnn.passes.sealing import is_folded

_FLOAT, _POINTER = 4, 8
_COPIES = {
    **dict.fromkeys([ops.tan, ops.elu, ops.hard_sigmoid, ops.reduce_l2, ops.where, ops.dequantize_linear], 1),
    **dict.fromkeys([ops.scatter_nd, ops.lstm, ops.gru], 2),
    **dict.fromkeys([ops.erf, ops.lstm_cell, ops.gru_cell], 3),
}
"""The operators that the browser makes of several, each with how many more tensors of its size it takes."""


def objection(node: Node, target: Target) -> str | None:
    """Why one node is too large, if it is. The browser itself refuses a convolution or a pool with such a table."""
    is_bilinear = target.is_litert and node.op is ops.resample2d and node["mode"] == "linear"
    if is_bilinear and math.prod(node["sizes"]) * 4 * _POINTER > limits.WEBNN_TABLE_BYTES:
        return f"Chromium may crash past {limits.WEBNN_TABLE_BYTES >> 20} MiB of pointers into one image"
    return None


def peak_bytes(graph: Graph, target: Target, is_whole: bool = True) -> int:
    """The most that inner tensors and buffers hold at once. A graph that `is_whole` has no node on NumPy."""
    uses, alive, peak = graph.uses(), 0, 0
    fused = fusion.fused(graph) if is_whole else set()  # a cut may part a product from its integers

    def buffers(node: Node) -> int:
        is_unfolded = node["filter"] and node not in fused and not _has_fixed_weights(node, target, uses)
        return _copied_bytes(node, target) + (_unfolded_bytes(node) if is_unfolded else 0)

    touched = [(*node.inputs, *node.outputs) for node in graph.work]
    made = {y for node in graph.work for y in node.outputs}
    # The graph's outputs count too: they are copied out at the end.
    for node, done in zip(graph.work, last_uses([*touched, graph.outputs])):
        alive += sum(map(_bytes, node.outputs))
        peak = max(peak, alive + (buffers(node) if target.is_litert else 0))
        alive -= sum(_bytes(x) for x in done if x in made)
    return peak


def _bytes(x: Operand) -> int:
    """The bytes that the browser takes for a tensor. It holds float16 as float32."""
    return x.size * (_FLOAT if x.dtype.kind == "f" else x.dtype.itemsize)


def _copied_bytes(node: Node, target: Target) -> int:
    """What the steps inside an operator take."""
    varying = [x for x in node.inputs if not x.is_constant]
    copies = _COPIES.get(node.op, 0)
    if node.op is ops.gemm and (node["a_transpose"] or node["alpha"] != 1):
        copies = 3
    elif (node["input_layout"] or node["layout"]) == "nchw":
        copies = 1
    widened = sum(_bytes(x) for x in varying if x.dtype == "float16" and not x.node)
    clamped = 3 * _bytes(node["indices"]) if node["indices"] in varying else 0
    return copies * max(map(_bytes, [*varying, *node.outputs])) + widened + clamped


def _has_fixed_weights(conv: Node, target: Target, uses: Counter[Operand]) -> bool:
    """Whether XNNPACK takes a convolution. The browser rearranges a filter ahead of time only for one reader."""
    is_arranged = conv["filter_layout"] == target.filter_layout(conv) or uses[conv["filter"]] == 1
    return is_arranged and all(map(is_folded, conv.inputs[1:]))


def _unfolded_bytes(conv: Node) -> int:
    """The bytes of scratch that LiteRT's own kernels take. They pad the image, and then copy every window of it."""
    window = math.prod(arrange(conv["filter"].shape, conv["filter_layout"], "hw"))
    padded = _bytes(conv.input) if any(conv["padding"]) else 0
    if conv.op is ops.conv_transpose2d:
        return _size(conv, conv.input, "hw") * window * _size(conv, conv.output, "c") * _FLOAT
    if conv["groups"] > 1 or (window, *conv["strides"]) == (1, 1, 1):
        return padded
    windows = _size(conv, conv.output, "nhw")
    return padded + windows * window * _size(conv, conv.input, "c") * _FLOAT


def _size(node: Node, image: Operand, axes: str) -> int:
    return math.prod(arrange(image.shape, node["input_layout"] or node["layout"], axes))
