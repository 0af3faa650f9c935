"""Rules that let a change of layout pass between nchw images and sequences.

A convolution of sequences is one of images of one row, and a vision transformer reads an image's pixels as tokens.
"""

from litewebnn import ops
from litewebnn.graph import Node, Operand, shapes
from litewebnn.graph.ir import as_list
from litewebnn.graph.options import arrange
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
    """What follows a convolution of sequences stays in its shape, and can then be fused with it too."""
    if len(node.types[0].shape) != 3 or not (node.op.elementwise or node.op in _ALONG_AXES):
        return None
    if node.has_empty_tensor or not any(map(_is_view_of_a_row, node.inputs)):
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
def _pixels_as_tokens(node: Node) -> Replacement:
    """[batch, channels, pixels] with its last two axes swapped is the image in nhwc."""
    view = node.input.made_by(ops.reshape) if node["permutation"] == (0, 2, 1) else None
    if not view or view.input.rank != 4 or view.input.shape[:2] != node.input.shape[:2] or node.is_constant:
        return None
    return ops.reshape(ops.transpose(view.input, permutation=(0, 2, 3, 1)), node.output.shape)


@rule_for(ops.reshape)
def _tokens_as_pixels(node: Node) -> Replacement:
    swap, image = node.input.made_by(ops.transpose), node.output.shape
    if not swap or swap["permutation"] != (0, 2, 1) or node.is_constant:
        return None
    if len(image) != 4 or image[:2] != node.input.shape[:2]:
        return None
    return ops.transpose(ops.reshape(swap.input, arrange(image, "nchw", "nhwc")), permutation=(0, 3, 1, 2))


RULES: tuple[Rule, ...] = (_on_the_image, _pixels_as_tokens, _tokens_as_pixels)
