"""Rewrites of odd convolutions and pools into the usual ones, for a backend with kernels of its own."""

from collections.abc import Sequence

from litewebnn import ops
from litewebnn.graph import Node, Operand
from litewebnn.graph.options import arrange
from litewebnn.graph.rewrite import Replacement, rule_for
from litewebnn.ops.convolution import cut_and_biased
from litewebnn.ops.windows import pad_image, relayout


def is_nhwc(node: Node) -> bool:
    return bool((node["input_layout"] or node["layout"]) == "nhwc")


def is_depthwise(node: Node) -> bool:
    return 1 < (node["groups"] or 1) == node.input.shape[-1] == node.output.shape[-1]


@rule_for(ops.conv2d)
def repeated_channels(node: Node) -> Replacement:
    """A depthwise convolution with a multiplier is a plain one of each channel, so many times."""
    if not is_nhwc(node):
        return None
    (*image, channels), outputs = node.input.shape, node.output.shape[3]
    if not 1 < node["groups"] == channels < outputs:
        return None
    column = ops.reshape(node.input, [node.input.size, 1])
    repeated = ops.expand(column, [node.input.size, outputs // channels])
    return node.again(input=ops.reshape(repeated, [*image, outputs]), groups=outputs)


@rule_for(ops.average_pool2d, ops.max_pool2d)
def whole_image(node: Node) -> Replacement:
    if not is_nhwc(node) or node.input.dtype.kind != "f":
        return None
    if node["window_dimensions"] != node.input.shape[1:3] or any(node["padding"]):
        return None
    reduction = ops.reduce_max if node.op is ops.max_pool2d else ops.reduce_mean
    return reduction(node.input, axes=[1, 2], keep_dimensions=True)


def convolved(node: Node, filter: Operand, bias: Operand | None) -> Operand:
    """One phase of a transposed convolution, padded to give as many pixels as the phase with the most cells."""
    window = arrange(node["filter"].shape, node["filter_layout"], "hw")
    below, beside = ((size - 1) // stride for size, stride in zip(window, node["strides"]))
    padding = filter.shape[1] - 1, below, filter.shape[2] - 1, beside
    return ops.conv2d(
        node.input, filter, padding=padding, bias=bias, input_layout="nhwc", filter_layout="ohwi"
    )


def phases_together(node: Node, phases: tuple[range, range] | None = None) -> Operand:
    """A transposed convolution as a plain one, with channels for each place within a stride.

    `phases` limits it to some rows and columns of those places. A place with fewer cells than the first gets zeros.
    """
    (rows, columns), filter = node["strides"], relayout(node["filter"], node["filter_layout"], "ohwi")
    window = filter.shape[1:3]
    filter = pad_image(filter, "nhwc", (0, -window[0] % rows, 0, -window[1] % columns))
    outputs, height, width, depth = filter.shape
    grid = ops.reshape(filter, [outputs, height // rows, rows, width // columns, columns, depth])
    if phases:
        for axis, own, size, stride in zip((1, 3), phases, window, node["strides"]):
            grid = ops.cut(grid, axis, 0, len(range(own.start, size, stride)))
            grid = ops.cut(grid, axis + 1, own.start, len(own))
        rows, columns = map(len, phases)
    joined = ops.transpose(ops.reverse(grid, axes=[1, 3]), permutation=[2, 4, 0, 1, 3, 5])
    bias = node["bias"] and ops.tile(node["bias"], [rows * columns])
    return convolved(node, ops.reshape(joined, [rows * columns * outputs, *joined.shape[3:]]), bias)


def interleaved(tiles: Operand, strides: Sequence[int]) -> Operand:
    (batch, height, width, channels), (rows, columns) = tiles.shape, strides
    lines = ops.transpose(
        ops.reshape(tiles, [batch * height, width, rows, channels // rows]), permutation=[0, 2, 1, 3]
    )
    return ops.reshape(lines, [batch, height * rows, width * columns, channels // rows // columns])


def trimmed(full: Operand, node: Node) -> Operand:
    """The part of a transposed convolution's `full` result that `node` asks for. Past its end is only the bias."""
    top, _, left, _ = node["padding"]
    below, beside = (
        start + size - there for start, size, there in zip((top, left), node.output.shape[1:], full.shape[1:])
    )
    if below <= 0 and beside <= 0:
        return ops.slice(full, [0, top, left, 0], node.output.shape)
    plain = node.again(padding=(0, 0, 0, 0), output_padding=(0, 0), bias=None)
    return cut_and_biased(plain, "nhwc", node["padding"], node["output_padding"], node["bias"])
