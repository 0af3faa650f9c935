"""Emitters for convolutions and matrix products of floats."""

import math

import numpy as np

from litewebnn import ops
from litewebnn.backends.wasm import packing
from litewebnn.backends.wasm.emitters import windows
from litewebnn.backends.wasm.records import PANEL, Format, Products, Sparse, Window, Winograd
from litewebnn.backends.wasm.selection import Step, Work, emits, is_float, rounded_up
from litewebnn.graph import Node, Operand, constant
from litewebnn.graph.options import arrange
from litewebnn.ops.windows import relayout
from litewebnn.passes.epilogues import Chain
from litewebnn.passes.windows import is_nhwc

_WEIGHTS_AT_ONCE = 1 << 15
"""The number of weights that go through all the pixels together, and stay in the cache meanwhile."""
_LEAST_SKIPPING, _SKIPPING_AT_ONCE = 24, 96
"""The fewest output channels that pay for listing the terms that aren't zero, and the most that one list serves."""
_POINTS = 16
_ALONG_AN_AXIS = np.array([[1, 0, 0], [0.5, 0.5, 0.5], [0.5, -0.5, 0.5], [0, 0, 1]], np.float32)
_TO_POINTS = np.vstack(
    [np.kron(_ALONG_AN_AXIS, _ALONG_AN_AXIS), np.eye(9, dtype=np.float32)[[1, 3, 4, 5, 7]]]
)
"""Winograd's transform of a 3 by 3 filter, which keeps the four corners as they are, and then the other five taps.

With those the kernel can convolve extreme values directly.
"""


def _at_once(window: Window) -> Window:
    least = _SKIPPING_AT_ONCE // PANEL if window.skips_zeros else 1
    panels = max(least, _WEIGHTS_AT_ONCE // (window.depth * PANEL))
    return window._replace(at_once=min(PANEL * panels, rounded_up(window.outputs, PANEL)))


def _scratch(window: Window) -> int:
    if window.skips_zeros:
        return 16 * window.taps + 20 * (window.depth + 1)
    is_repacked = window.format not in (Format.FLOATS, Format.ROWS)
    return 16 * window.taps + 4 * window.depth * window.at_once * is_repacked


def cost(window: Window) -> int:
    """A product's cost counts its weights too: with few pixels, reading them is what takes the time."""
    return window.products + 4 * window.depth * window.y_step


def _convolve(window: Window) -> Work:
    window = _at_once(window)
    return [Step("convolve", window, cost(window), _scratch(window))]


def _with_weights(window: Window, stored: packing.Stored) -> Window:
    run = window.channels * (window.window_width if window.dilation_x == window.groups == 1 else 1)
    if stored.format is Format.FLOATS and window.outputs <= min(4, run // 4) and window.depth >= 16:
        stored = stored._replace(format=Format.ROWS)
    weights = packing.for_floats(stored)
    return window._replace(
        weights=weights,
        format=stored.format,
        group_bytes=weights.nbytes // window.groups,
        scales=stored.scales and packing.panels(stored.scales),
        blocks=stored.scales.shape[2] if stored.scales else 1,
    )


def _can_pad_bias(node: Node) -> bool:
    return node["groups"] == 1 or not node["bias"] or node["bias"].is_constant


@emits("conv2d", when=[is_float, is_nhwc, windows.has_readable_filter, _can_pad_bias])
def _convolution(node: Node, chain: Chain) -> Work:
    filter, layout, groups = node["filter"], node["filter_layout"], node["groups"]
    finish = windows.finish(chain.epilogue())
    window = windows.sliding(node, chain.result, arrange(filter.shape, layout, "hw"), groups)
    may_overhang = window.taps > 1 or any(node["padding"])
    window = window._replace(
        bias=packing.by_group(node["bias"] or packing.zeros(window.y_step), groups),
        zeros=packing.zeros(window.window_width * window.channels) if may_overhang else None,
        finish=finish,
    )
    if not filter.is_constant:
        window = window._replace(row_step=window.y_step, column_step=1, group_bytes=4 * window.outputs)
        return _convolve(window._replace(weights=filter, format=Format.STRIDED))
    weights = relayout(filter, layout, "ohwi")
    if _may_be_pruned(window) and (pruned := packing.pruned(weights)):
        values, starts, places = pruned
        record = Sparse(window._replace(weights=values), starts, places)
        return [Step("multiply_sparse", record, cost(window) // 2, scratch=128 * (window.depth + PANEL))]
    stored = packing.narrowest(weights, groups)
    if stored.format is Format.FLOATS and suits_winograd(window):
        return _winograd(window, winograd_points(relayout(filter, layout, "hwoi")))
    window = _with_weights(window, stored)
    is_wide = window.format is Format.FLOATS and window.outputs >= _LEAST_SKIPPING
    return _convolve(window._replace(skips_zeros=True) if is_wide and _is_rectified(node.input) else window)


def _is_rectified(x: Operand) -> bool:
    node = x.made_by(ops.relu, ops.clamp)
    return bool(node and not node["min_value"])


def _may_be_pruned(window: Window) -> bool:
    is_pointwise = (window.taps, window.stride_y, window.stride_x, window.groups) == (
        1,
    ) * 4 and not window.zeros
    return is_pointwise and window.pixels >= 16 and 4 <= window.depth < 1 << 16


def suits_winograd(window: Window) -> bool:
    """Whether there are enough channels to pay for the transforms, and enough pixels for the larger weights."""
    is_plain = (window.stride_y, window.stride_x, window.dilation_y, window.dilation_x, window.groups) == (
        1,
    ) * 5
    is_large = min(window.channels, window.outputs) >= 12 and window.pixels >= 48
    is_square = (window.window_height, window.window_width) == (3, 3)
    return is_plain and is_large and is_square and min(window.out_height, window.out_width) >= 4


def winograd_points(filter: Operand) -> Operand:
    """Winograd's points of an hwoi filter, in panels."""
    points = _TO_POINTS @ ops.reshape(filter, [9, filter.size // 9])
    return packing.panels(ops.reshape(points, [len(_TO_POINTS), *filter.shape[2:]]))


def _winograd(window: Window, points: Operand) -> Work:
    channels = window.channels
    at_once, tiles = min(rounded_up(window.outputs, PANEL), 64), 16 if channels <= 64 else 32
    window = window._replace(weights=points, at_once=at_once, zeros=packing.zeros(max(3 * channels, at_once)))
    scratch = 4 * _POINTS * (tiles * (rounded_up(channels, 4) + at_once) + 32)
    return [Step("winograd", Winograd(window, tiles), window.products // 2, scratch)]


@emits("winograd", when=[])
def _by_points(node: Node, chain: Chain) -> Work:
    finish, bias = windows.finish(chain.epilogue()), node["bias"] or packing.zeros(node.output.shape[3])
    return _winograd(
        windows.sliding(node, chain.result, (3, 3))._replace(bias=bias, finish=finish), node["points"]
    )


def _layer(node: Node, chain: Chain, stored: packing.Stored) -> Work:
    x, outputs = node.input, node.output.shape[-1]
    bias = node["bias"] or chain.per_channel(ops.add) or packing.zeros(outputs)
    finish = windows.finish(chain.epilogue())
    window = windows.dense(x, chain.result, x.size // x.shape[-1], x.shape[-1])
    return _convolve(_with_weights(window._replace(bias=bias, finish=finish), stored))


def is_dense_layer(node: Node) -> bool:
    return node["b"].is_constant and math.prod(node["b"].shape[:-2]) == 1


@emits("matmul", when=[is_float, is_dense_layer])
def _dense_layer(node: Node, chain: Chain) -> Work:
    weights = ops.transpose(ops.reshape_to(node["b"], node["b"].shape[-2:]))
    return _layer(node, chain, packing.narrowest(weights, groups=1))


def has_fixed_weights(node: Node) -> bool:
    return node.input.dtype == np.float32 and node["weights"].is_constant and node["scale"].is_constant


@emits("quantized_product", when=[has_fixed_weights])
def _narrow_layer(node: Node, chain: Chain) -> Work:
    return _layer(node, chain, packing.integers(node["weights"], node["scale"], 1, node["bits"]))


@emits("strided_product", when=[])
def _matrix_products(node: Node, chain: Chain) -> Work:
    left, right, batch = node["left"], node["right"], node.output.shape[:-2]
    bias = chain.per_channel(ops.add) or packing.zeros(node.output.shape[-1])
    finish = windows.finish(chain.epilogue())
    row_step, column_step = right.matrix_steps()
    window = windows.dense(node["a"], chain.result, node.output.shape[-2], node["depth"])._replace(
        x_step=left.matrix_steps()[0],
        weights=node["b"],
        format=Format.STRIDED,
        row_step=row_step,
        column_step=column_step,
        bias=bias,
        finish=finish,
    )
    offsets = np.stack([np.broadcast_to(side.offsets(), batch) for side in (left, right)], -1)
    window, length = _at_once(window), math.prod(batch)
    record = Products(window, constant(offsets, "int32"), length, node["columns"], node["terms"])
    return [Step("multiply_matrices", record, length * cost(window), _scratch(window))]
