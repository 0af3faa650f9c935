"""The form of a graph that suits NumPy's kernels."""

from litewebnn import ops
from litewebnn.graph import Graph, Node, Operand
from litewebnn.graph.rewrite import Replacement, Rule, rewrite, rule_for
from litewebnn.ops.windows import relayout
from litewebnn.passes import layout, quantized, tidy


def lower(graph: Graph, convert_layout: bool = True) -> Graph:
    """A simplified graph in the layouts that the kernels like, and of operators that have kernels."""
    graph = rewrite(rewrite(graph, quantized.integer_product), quantized.round_trip)
    rules: list[Rule] = [tidy.plain_transpose, _tiles, _spelled_out]
    if convert_layout:
        graph = layout.convert(graph, "nhwc", _filter_layout)
        rules.append(layout.filters.given(wanted=_filter_layout))
    return rewrite(graph, *tidy.RULES, *rules, tidy.repeats())


def _spelled_out(node: Node) -> Replacement:
    if node.is_constant or node.op.compute or not node.op.define:
        return None
    return ops.as_loop(node) if node.op is ops.scan else node.expand()


def _filter_layout(node: Node) -> str:
    return "hwio" if node.op is ops.conv2d else "hwoi"


@rule_for(ops.conv_transpose2d)
def _tiles(node: Node) -> Operand | None:
    """A transposed convolution whose copies of the filter just touch is one matrix product, rearranged."""
    if node["input_layout"] != "nhwc":
        return None
    filter = relayout(node["filter"], node["filter_layout"], "ihwo")
    (batch, height, width, channels), (_, rows, columns, outputs) = node.input.shape, filter.shape
    is_plain = (node["groups"], *node["dilations"]) == (1, 1, 1) and not any(
        node["padding"] + node["output_padding"]
    )
    if not is_plain or node["strides"] != (rows, columns):
        return None
    tiles = node.input @ ops.reshape(filter, [channels, rows * columns * outputs])
    tiles = tiles + ops.tile(node["bias"], [rows * columns]) if node["bias"] else tiles
    lines = ops.reshape(tiles, [batch * height, width, rows, columns * outputs])
    return ops.reshape(ops.transpose(lines, permutation=[0, 2, 1, 3]), node.output.shape)
