"""Converts a graph's images to the layout that a backend prefers.

Each operator on images is wrapped in transposes. The one after it then sinks through whatever
doesn't care for the order of axes, until it cancels against the one before the next.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial

import numpy as np

from litewebnn import ops
from litewebnn.graph import Dims, Graph, Node, Operand, Operator, shapes
from litewebnn.graph.options import permutation
from litewebnn.graph.rewrite import Replacement, Rule, rewrite, rule_for
from litewebnn.passes import sequences, tidy, unchecked

FilterLayout = Callable[[Node], str]
"""A function that says in which layout a backend wants the filter of a convolution."""

_IMAGE_OPERATORS: dict[Operator, str] = {
    ops.conv2d: "input_layout",
    ops.conv_transpose2d: "input_layout",
    ops.average_pool2d: "layout",
    ops.max_pool2d: "layout",
    ops.l2_pool2d: "layout",
    ops.instance_normalization: "layout",
}
_PER_AXIS = ("starts", "sizes", "strides", "beginning_padding", "ending_padding", "repetitions")
_AXES_ARE_OPTIONS = {
    *(ops.slice, ops.pad, ops.tile, ops.reverse, ops.concat, ops.split, ops.cumulative_sum),
    *(ops.resample2d, ops.interpolate, ops.layer_normalization, ops.softmax),
}
_QUANTIZERS = (ops.quantize_linear, ops.dequantize_linear)


def has_other_images(graph: Graph, layout: str) -> bool:
    return any(
        node[_IMAGE_OPERATORS[node.op]] != layout for node in graph.nodes if node.op in _IMAGE_OPERATORS
    )


def convert(graph: Graph, layout: str, filter_layout: FilterLayout) -> Graph:
    rules: list[Rule] = [_images.given(layout=layout), filters.given(wanted=filter_layout)]
    if has_other_images(graph, layout):
        rules.append(partial(_sink, order=permutation(layout, "nchw" if layout == "nhwc" else "nhwc")))
        rules += sequences.RULES if layout == "nhwc" else ()
    return rewrite(graph, *tidy.RULES, *rules, tidy.repeats())


@rule_for(*_IMAGE_OPERATORS)
def _images(node: Node, layout: str) -> Replacement:
    option = _IMAGE_OPERATORS[node.op]
    if node[option] == layout:
        return None
    order = permutation(node[option], layout)
    arguments = {**node.arguments, "input": _transposed(node.input, order), option: layout}
    result = Node(node.op, arguments, [unchecked.permuted(node.types[0], order)]).output
    return unchecked.transpose(result, permutation(layout, node[option]))


@rule_for(ops.conv2d, ops.conv_transpose2d)
def filters(node: Node, wanted: FilterLayout) -> Replacement:
    if node["filter_layout"] == (layout := wanted(node)):
        return None
    filter = _transposed(node["filter"], permutation(node["filter_layout"], layout))
    return node.again(filter=filter, filter_layout=layout)


@lru_cache
def _inverse(order: Dims) -> Dims:
    return tuple(np.argsort(order).tolist())


def _transposed(x: Operand, order: Dims) -> Operand:
    """`x` at rank 4, transposed. Quantized values move as integers, so their reader still follows a dequantize."""
    if x.node and x.node.op is ops.transpose and x.node["permutation"] == _inverse(order):
        return x.node.input
    if real := x.made_by(ops.dequantize_linear, ops.dynamic_weights):
        return real.again(**real.mapped(partial(_transposed, order=order)))
    x = ops.reshape_to(x, shapes.at_rank(x.shape, 4))
    return x if x.size == 1 and x.is_constant else unchecked.transpose(x, order)


def _sink(node: Node, order: Dims) -> Replacement:
    """Move a transposition by `order` from a node's inputs to its outputs."""
    # Beside a transposition of another kind there is nothing to gain, and the two could trade places for ever.
    if {x.node["permutation"] for x in node.inputs if x.node and x.node.op is ops.transpose} != {order}:
        return None
    inverse = _inverse(order)

    def before(x: Operand) -> Operand:
        return _transposed(x, inverse)

    def after(x: Operand, axes: Sequence[int] = order) -> Operand:
        return ops.transpose(x, permutation=[sorted(axes).index(axis) for axis in axes])

    if node.op.elementwise or (node.op in _QUANTIZERS and not node.is_constant):
        if len(node.types[0].shape) != 4:
            return None
        moved_node = Node(node.op, node.mapped(before), [unchecked.permuted(node.types[0], inverse)])
        return unchecked.transpose(moved_node.output, order)
    is_reduction = "keep_dimensions" in node.arguments
    picks_slices = node.op is ops.gather and node["indices"].rank == 1
    if not (is_reduction or picks_slices or node.op in _AXES_ARE_OPTIONS) or node.input.rank != 4:
        return None
    if node.op is not ops.concat and not node.input.made_by(ops.transpose):
        return None
    changes = (
        {"inputs": [*map(before, node.inputs)]} if node.op is ops.concat else {"input": before(node.input)}
    )
    moved: dict[str, int | list[int]] = {}
    if "axis" in node.arguments:
        moved["axis"] = order[node["axis"]]
    elif "axes" in node.arguments:
        moved["axes"] = [order[axis] for axis in node["axes"]]
    else:
        moved = {name: [node[name][axis] for axis in inverse] for name in _PER_AXIS if name in node.arguments}
    results = node.op(**{**node.arguments, **changes, **moved})
    if is_reduction and not node["keep_dimensions"]:
        gone = node.arguments.get("axes", [node["axis"]])
        return after(results, [order[axis] for axis in range(4) if axis not in gone])
    return [*map(after, results)] if isinstance(results, list) else after(results)
