"""A convolution of sequences is one of images of one row. These rules keep what follows it in that shape.

It can then be fused with the convolution, and a change of layout passes through it.
"""

from litewebnn import ops
from litewebnn.graph import Node, Operand, shapes
from litewebnn.graph.ir import as_list
from litewebnn.graph.rewrite import Replacement, Rule, rule_for

_ALONG_AXES = {ops.slice, ops.pad, ops.concat, ops.split, ops.reverse, ops.reduce_mean, ops.reduce_sum}
_OF_THE_ROW = {"starts": 0, "sizes": 1, "strides": 1, "beginning_padding": 0, "ending_padding": 0}
"""What each option that has a number for each axis says of the new one."""


def _is_view_of_a_row(x: Operand) -> bool:
    view = x.made_by(ops.reshape) if x.rank == 3 else None
    return bool(view and view.input.shape == (*x.shape[:2], 1, x.shape[2]))


def _as_image(x: Operand) -> Operand:
    if x.node and _is_view_of_a_row(x):
        return x.node.input
    batch, channels, length = shapes.at_rank(x.shape, 3)
    return ops.reshape(x, (batch, channels, 1, length)) if x.rank else x


def _on_the_image(node: Node) -> Replacement:
    takes_any_rank = node.op.elementwise or node.op in _ALONG_AXES
    if not takes_any_rank or len(node.types[0].shape) != 3 or not any(map(_is_view_of_a_row, node.inputs)):
        return None
    if node.has_empty_tensor:
        return None
    arguments = node.mapped(_as_image)
    for name in _OF_THE_ROW.keys() & arguments.keys():
        arguments[name] = (*node[name][:2], _OF_THE_ROW[name], node[name][2])
    if "axis" in arguments:
        arguments["axis"] = (0, 1, 3)[node["axis"]]
    if "axes" in arguments:
        arguments["axes"] = [(0, 1, 3)[axis] for axis in node["axes"]]
    return [ops.reshape(y, own.shape) for y, own in zip(as_list(node.op(**arguments)), node.types)]


@rule_for(ops.transpose)
def _to_channels_last(node: Node) -> Replacement:
    if node["permutation"] != (0, 2, 1) or not _is_view_of_a_row(node.input):
        return None
    return ops.reshape(ops.transpose(_as_image(node.input), permutation=(0, 2, 3, 1)), node.output.shape)


@rule_for(ops.reshape)
def _from_channels_last(node: Node) -> Replacement:
    swap = node.input.made_by(ops.transpose)
    if not swap or swap["permutation"] != (0, 2, 1) or node.is_constant:
        return None
    batch, length, channels = swap.input.shape
    if node.output.shape != (batch, channels, 1, length):
        return None
    return ops.transpose(ops.reshape(swap.input, (batch, 1, length, channels)), permutation=(0, 3, 1, 2))


RULES: tuple[Rule, ...] = (_on_the_image, _to_channels_last, _from_channels_last)
