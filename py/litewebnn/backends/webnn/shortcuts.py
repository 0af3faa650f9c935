"""Quicker spellings of the calls that Chromium's LiteRT backend is slow at. All were timed in Chromium 158."""

from functools import reduce

import numpy as np

from litewebnn import ops
from litewebnn.graph import Node, Operand, shapes
from litewebnn.graph.options import arrange, permutation
from litewebnn.graph.rewrite import Replacement
from litewebnn.passes.sealing import is_folded

_MOST_GROWTH = 1.3
"""The most that blocks may enlarge an image. Overlapping windows add a border, which past this costs too much."""

_ERF = (1.41893895e-7, -5.66902856e-6, 8.76398536e-5, -6.19789479e-4, -1.91827104e-4, 0.102769055, 1.12837927)
"""A minimax fit of p, highest power first, for erf(x) = tanh(x * p(x * x)) within a part in ten million."""


def shorten(node: Node) -> Replacement:
    """The rewrite rule. Other floats are left alone: they would be rounded after each step."""
    if node.op is ops.expand:
        return _expand_by_products(node)
    rule = _FOR_FLOAT32.get(node.op)
    return rule(node) if rule and node.output.dtype == np.float32 else None


def _expand_by_products(node: Node) -> Operand:
    """`expand` takes ten times as long as a product with ones. An axis at a time keeps the ones few."""
    shape = node.output.shape
    x = ops.reshape_to(node.input, shapes.at_rank(node.input.shape, len(shape)))
    for axis, size in enumerate(shape):
        if x.shape[axis] != size:
            x = x * np.ones(shapes.replaced((1,) * len(shape), axis, size), x.dtype)
    return x


def _has_quick_blocks(node: Node) -> bool:
    """Whether a transposed convolution's window is a whole number of strides, and small beside the image."""
    is_plain = (node["groups"], *node["dilations"]) == (1, 1, 1) and not any(node["output_padding"])
    if not is_plain or node["input_layout"] != "nhwc" or not all(map(is_folded, node.inputs[1:])):
        return False
    taps, rest = np.divmod(arrange(node["filter"].shape, node["filter_layout"], "hw"), node["strides"])
    image = node.input.shape[1:3]
    growth = np.prod((image + taps - 1) / image)
    return max(node["strides"]) > 1 and not rest.any() and bool(growth < _MOST_GROWTH)


def _transposed_by_blocks(node: Node) -> Replacement:
    """A plain convolution makes each stride's block of pixels as channels, and a transpose spreads them."""
    if not _has_quick_blocks(node):
        return None
    filter = ops.transpose(node["filter"], permutation=permutation(node["filter_layout"], "hwoi"))
    (height, width, channels, depth), (down, across) = filter.shape, node["strides"]
    rows, columns, run = height // down, width // across, across * channels
    taps = ops.reverse(ops.reshape(filter, [rows, down, columns, run, depth]), axes=[0, 2])
    blocks = ops.conv2d(
        node.input,
        ops.reshape(ops.transpose(taps, permutation=[1, 3, 0, 2, 4]), [down * run, rows, columns, depth]),
        bias=node["bias"] and ops.tile(node["bias"], [down * across]),
        padding=[rows - 1, rows - 1, columns - 1, columns - 1],
        input_layout="nhwc",
        filter_layout="ohwi",
    )
    batch, high, wide, _ = blocks.shape
    lines = ops.transpose(ops.reshape(blocks, [batch * high, wide, down, run]), permutation=[0, 2, 1, 3])
    image = ops.reshape(lines, [batch, high * down, wide * across, channels])
    top, _, left, _ = node["padding"]
    return ops.slice(image, [0, top, left, 0], node.output.shape)


def _mirror_by_gathers(node: Node) -> Replacement:
    """A reflection works out the place of each element, and a gather copies whole rows."""
    if node["mode"] != "reflection":
        return None
    return ops.pad_by_gathers(node.input, node["beginning_padding"], node["ending_padding"], "reflection")


def _power_by_products(node: Node) -> Replacement:
    """Small whole powers. Greater ones would gather rounding errors, and a square is quick as it is."""
    x, exponents = node["a"], node["b"].data
    if exponents is None or exponents.size != 1 or exponents.item() not in (-2, -1, 3, 4):
        return None
    exponent = int(exponents.item())
    factor = ops.reciprocal(x) if exponent < 0 else x
    return ops.reshape_to(reduce(ops.mul, [factor] * abs(exponent)), node.output.shape)


def _erf_by_tanh(node: Node) -> Operand:
    """The error function as tanh of a polynomial p. Past the range of the fit, p grows and tanh stays at 1."""
    x = node.input
    square, total = x * x, x.like(_ERF[0])
    for coefficient in _ERF[1:]:
        total = square * total + coefficient
    return ops.tanh(x * total)


_FOR_FLOAT32 = {
    ops.conv_transpose2d: _transposed_by_blocks,
    ops.pad: _mirror_by_gathers,
    ops.pow: _power_by_products,
    ops.erf: _erf_by_tanh,
}
