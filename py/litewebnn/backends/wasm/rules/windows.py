"""Rules that make odd convolutions and pools of the usual ones."""

import math
from collections.abc import Callable
from functools import partial
from itertools import product

import numpy as np

from litewebnn import ops
from litewebnn.graph import Node, Operand, constant
from litewebnn.graph.options import arrange
from litewebnn.graph.rewrite import Replacement, Rule, rule_for
from litewebnn.ops.windows import relayout
from litewebnn.passes.windows import (
    convolved,
    interleaved,
    is_nhwc,
    phases_together,
    repeated_channels,
    trimmed,
    whole_image,
)


@rule_for(ops.conv2d)
def _bias_apart(node: Node) -> Replacement:
    is_grouped = is_nhwc(node) and 1 < node["groups"] < node.input.shape[3]
    return (
        node.again(bias=None) + node["bias"]
        if is_grouped and node["bias"] and not node["bias"].is_constant
        else None
    )


@rule_for(ops.conv2d)
def _one_window(node: Node) -> Replacement:
    """A filter that covers its whole image is a dense layer, which has a kernel for a single row."""
    if not is_nhwc(node) or node["groups"] > 1 or any(node["padding"]):
        return None
    x, filter, layout = node.input, node["filter"], node["filter_layout"]
    window = arrange(filter.shape, layout, "hw")
    if not filter.is_constant or window != x.shape[1:3] or window == (1, 1):
        return None
    depth = x.size // x.shape[0]
    rows = ops.reshape(relayout(filter, layout, "ohwi"), [node.output.shape[3], 1, 1, depth])
    pixels = ops.reshape(x, [x.shape[0], 1, 1, depth])
    return ops.conv2d(pixels, rows, bias=node["bias"], input_layout="nhwc", filter_layout="ohwi")


def _by_phases(node: Node) -> Operand | None:
    """A transposed convolution as a plain one for each place within a stride, with their pixels interleaved."""
    if not is_nhwc(node) or (node["groups"], *node["dilations"]) != (1, 1, 1):
        return None
    rows, columns = node["strides"]
    height, width = arrange(node["filter"].shape, node["filter_layout"], "hw")
    is_uneven = height % rows or width % columns
    can_part = height >= rows and width >= columns and rows * columns <= 16
    if can_part and (is_uneven or node.input.made_by(ops.dequantize_linear)):
        tiles = _phases_apart(node)
    else:
        tiles = _phases_by_size(node) if is_uneven else phases_together(node)
    return trimmed(interleaved(tiles, node["strides"]), node)


def _phases_by_size(node: Node) -> Operand:
    """A convolution for the phases of each size. Zeros in a smaller one's filter would spread an infinity or a NaN."""
    (batch, *image, _), strides, outputs = node.input.shape, node["strides"], node.output.shape[3]
    window = arrange(node["filter"].shape, node["filter_layout"], "hw")
    height, width = (count + (size - 1) // stride for count, size, stride in zip(image, window, strides))
    downs, acrosses = (
        [own for own in (range(size % stride), range(size % stride, stride)) if own]
        for size, stride in zip(window, strides)
    )

    def block(down: range, across: range) -> Operand:
        shape = [batch * height * width, len(down), len(across) * outputs]
        if down.start < window[0] and across.start < window[1]:
            return ops.reshape(phases_together(node, (down, across)), shape)
        bias = node["bias"] or constant(np.zeros(outputs, node.output.dtype))  # no cell reaches these pixels
        return ops.expand(ops.tile(bias, [len(across)]), shape)

    whole = ops.concat([ops.concat([block(down, across) for across in acrosses], 2) for down in downs], 1)
    return ops.reshape(whole, [batch, height, width, math.prod(strides) * outputs])


def _phases_apart(node: Node) -> Operand:
    rows, columns = node["strides"]

    def cells(row: int, column: int, filter: Operand) -> Operand:
        sizes = [filter.shape[0], filter.shape[1] - row, filter.shape[2] - column, filter.shape[3]]
        return ops.reverse(
            ops.slice(filter, [0, row, column, 0], sizes, strides=[1, rows, columns, 1]), axes=[1, 2]
        )

    places = product(range(rows), range(columns))
    filters = (_moved(node["filter"], node["filter_layout"], partial(cells, *place)) for place in places)
    return ops.concat([convolved(node, filter, node["bias"]) for filter in filters], 3)


@rule_for(ops.quantize_linear)
def _quantized_by_phases(node: Node) -> Replacement:
    """The bias goes into each phase, which can then be a product of integers."""
    real, bias = added.inputs if (added := node.input.made_by(ops.add)) else (node.input, None)
    if not (transposed := real.made_by(ops.conv_transpose2d)) or not is_nhwc(transposed):
        return None
    if bias and (transposed["bias"] or bias.shape != real.shape[3:]):
        return None
    biased = transposed.again(bias=bias).node if bias else transposed
    return node.again(input=phases) if biased and (phases := _by_phases(biased)) else None


def _moved(filter: Operand, layout: str, move: Callable[[Operand], Operand]) -> Operand:
    """The filter as ohwi, with its cells moved. Integers stay integers."""
    node = filter.made_by(ops.dequantize_linear)
    if not node or arrange(node["scale"].shape, layout, "hw") != (1, 1):
        return move(relayout(filter, layout, "ohwi"))
    arguments = node.mapped(lambda x: relayout(x, layout, "ohwi"))
    return node.again(**{**arguments, "input": move(arguments["input"])})


@rule_for(ops.average_pool2d, ops.max_pool2d)
def _rows_then_columns(node: Node) -> Replacement:
    """A pool whose large windows overlap, as a pool down the columns and then one along the rows."""
    (height, width), (down, across) = node["window_dimensions"], node["strides"]
    top, bottom, left, right = node["padding"]
    saves_reads = height * width > height * across + width + 8
    if not saves_reads or not is_nhwc(node) or math.prod(node.output.shape[1:3]) < 4:
        return None
    columns = node.again(window_dimensions=(height, 1), strides=(down, 1), padding=(top, bottom, 0, 0))
    return node.again(
        input=columns, window_dimensions=(1, width), strides=(1, across), padding=(0, 0, left, right)
    )


BEFORE_INTEGERS: tuple[Rule, ...] = (repeated_channels, _quantized_by_phases)
RULES: tuple[Rule, ...] = (
    repeated_channels,
    _bias_apart,
    _one_window,
    rule_for(ops.conv_transpose2d)(_by_phases),
    whole_image,
    _rows_then_columns,
)
