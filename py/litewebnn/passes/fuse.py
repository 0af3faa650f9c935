"""Rules that merge a node into its neighbour."""

import math
from collections.abc import Callable

import numpy as np

from litewebnn import ops
from litewebnn.graph import Array, Node, Operand, constant, shapes
from litewebnn.graph.options import arrange, permutation
from litewebnn.graph.rewrite import Replacement, rule_for

IsShared = Callable[[Operand], bool]


@rule_for(ops.conv2d, ops.max_pool2d)
def padding_into_window(node: Node, is_shared: IsShared) -> Replacement:
    """Let a convolution or a max pool do the padding before it."""
    pad = node.input.made_by(ops.pad)
    neutral = 0 if node.op is ops.conv2d else -math.inf
    if not pad or pad["mode"] != "constant" or pad["value"] != neutral or is_shared(pad.output):
        return None
    layout = node["input_layout"] or node["layout"]
    top, left, *others = arrange(pad["beginning_padding"], layout, "hwnc")
    bottom, right, *more = arrange(pad["ending_padding"], layout, "hwnc")
    padding = [a + b for a, b in zip((top, bottom, left, right), node["padding"])]
    if any(others + more):
        return None
    if node.op is ops.max_pool2d:
        may_see_only_padding = max(padding) >= min(node["window_dimensions"]) or max(node["dilations"]) > 1
        if may_see_only_padding:  # such a window gives 0
            return None
    return node.again(input=pad.input, padding=padding)


def _channel_values(operand: Operand, conv: Node) -> Array | None:
    """A finite constant's value for each of a convolution's output channels, if it varies by nothing else."""
    axis = conv["input_layout"].index("c")
    shape = shapes.at_rank(operand.shape, 4)
    channels = conv.output.shape[axis]
    if not operand.is_constant or shape not in ((1, 1, 1, 1), shapes.replaced((1, 1, 1, 1), axis, channels)):
        return None
    values = operand.evaluate().ravel()
    return np.full(channels, values) if np.isfinite(values).all() else None


@rule_for(ops.add, ops.sub, ops.mul, ops.div)
def arithmetic_into_convolution(node: Node, is_shared: IsShared) -> Replacement:
    """Move a constant offset or factor per channel into the bias and the filter."""
    if node.output.dtype == np.float16:
        return None
    x, other = node.inputs
    if x.is_constant and node.op in (ops.add, ops.mul):
        x, other = other, x
    conv = x.made_by(ops.conv2d, ops.conv_transpose2d)
    if not conv or is_shared(x) or not all(operand.is_constant for operand in conv.inputs[1:]):
        return None
    values = _channel_values(other, conv)
    if values is None or conv.input.made_by(ops.dequantize_linear):  # a quantized product keeps its integers
        return None
    bias = conv["bias"] or constant(np.zeros_like(values))
    changes = {"bias": node.op(bias, constant(values))}
    if node.op in (ops.mul, ops.div):
        if not values.all() or (conv.op is ops.conv_transpose2d and conv["groups"] > 1):
            return None
        factors = ops.along(constant(values), [conv["filter_layout"].index("o")], 4)
        changes["filter"] = node.op(conv["filter"], factors)
    # No type changes, so the new node needs no check.
    return Node(conv.op, {**conv.arguments, **changes}, conv.types).output


@rule_for(ops.batch_normalization, ops.normalize_batch)
def batch_normalization(node: Node, is_shared: IsShared) -> Replacement:
    """Expand a batch normalization. Its factor is then computed once, and a convolution before it takes the rest."""
    return node.expand()


def _is_pointwise(node: Node) -> bool:
    """Whether a convolution mixes the channels of each pixel alone."""
    if node.output.dtype == np.float16:
        return False
    window = arrange(node["filter"].shape, node["filter_layout"], "hw")
    return (*window, *node["strides"], node["groups"]) == (1,) * 5 and not any(node["padding"])


def _enlargement(x: Operand, layout: str) -> Node | None:
    node = x.made_by(ops.resample2d)
    return node if node and node["axes"] == permutation(layout, "hw") and x.size > node.input.size else None


@rule_for(ops.conv2d)
def convolution_before_enlargement(node: Node, is_shared: IsShared) -> Replacement:
    """A pointwise convolution gives the same before an image is enlarged, and has fewer pixels there."""
    resize = _enlargement(node.input, node["input_layout"])
    return (
        resize.again(input=node.again(input=resize.input))
        if resize and _is_pointwise(node) and not is_shared(resize.output)
        else None
    )


@rule_for(ops.conv2d)
def level_channels_apart(node: Node, is_shared: IsShared) -> Replacement:
    """Channels that were spread from one pixel, and joined to an image, need convolving just once."""
    join = node.input.made_by(ops.concat)
    if not join or not _is_pointwise(node) or not node["filter"].is_constant:
        return None
    layout = node["input_layout"]
    if join["axis"] != layout.index("c") or is_shared(join.output) or len(join.inputs) != 2:
        return None
    for side, spread in enumerate(join.inputs):
        resize = _enlargement(spread, layout)
        if resize and arrange(resize.input.shape, layout, "hw") == (1, 1):
            sizes = [x.shape[join["axis"]] for x in join.inputs]
            filters = ops.split(node["filter"], sizes, axis=node["filter_layout"].index("i"))
            level = node.again(input=resize.input, filter=filters[side], bias=None)
            return node.again(input=join.inputs[1 - side], filter=filters[1 - side]) + level
    return None


@rule_for(ops.relu, ops.clamp)
def clamps(node: Node, is_shared: IsShared) -> Replacement:
    """Make one of two clamps in a row: a browser fuses just one into the operator before."""
    first = node.input.made_by(ops.relu, ops.clamp)
    if not first or is_shared(first.output):
        return None
    low, high = ops.bounds_of(node)
    low, high = (min(max(bound, low), high) for bound in ops.bounds_of(first))
    return ops.clamp(first.input, min_value=low, max_value=high)


@rule_for(ops.add, ops.sub, ops.mul, ops.div)
def broadcast_for_expansion(node: Node, is_shared: IsShared) -> Replacement:
    """Drop an `expand` before arithmetic, which broadcasts by itself as far as its other operand reaches."""
    for name, other in ("a", "b"), ("b", "a"):
        if (spread := node[name].made_by(ops.expand)) and node[other].shape == node.output.shape:
            return node.again(**{name: spread.input})
    return None


RULES = (
    broadcast_for_expansion,
    padding_into_window,
    convolution_before_enlargement,
    level_channels_apart,
    arithmetic_into_convolution,
    batch_normalization,
    clamps,
)
