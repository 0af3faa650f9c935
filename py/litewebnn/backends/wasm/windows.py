"""Emitters for convolutions, matrix products and pools."""

import math
from collections.abc import Sequence

import numpy as np

from litewebnn import ops
from litewebnn.backends.wasm.movement import Box, copy
from litewebnn.backends.wasm.records import (
    MOST_TAPS,
    PANEL,
    Along,
    At,
    Finish,
    NarrowProduct,
    Products,
    Window,
)
from litewebnn.backends.wasm.selection import Step, Work, emits, floats, is_float
from litewebnn.graph import Node, Operand, constant
from litewebnn.graph.options import arrange
from litewebnn.ops.windows import relayout
from litewebnn.passes.epilogues import Chain, Epilogue

_WIDENED_AT_ONCE = 1 << 16
"""How many integer weights are made floats at a time. They then stay in the cache."""


def _panels(weights: Operand) -> Operand:
    """A constant whose last axis is the output channels, in panels of `PANEL` channels."""
    *inner, outputs = weights.shape
    count = -(-outputs // PANEL)
    padded = ops.pad(weights, [0] * weights.rank, [*[0] * len(inner), count * PANEL - outputs])
    order = [len(inner), *range(len(inner)), len(inner) + 1]
    return ops.transpose(ops.reshape(padded, [*inner, count, PANEL]), permutation=order)


def _zeros(count: int) -> Operand:
    return constant(np.zeros(count, np.float32))


def _finish(epilogue: Epilogue) -> Finish:
    low, high = epilogue.bounds
    return Finish(epilogue.scale, epilogue.residual, low, high, epilogue.slope)


def _sliding(node: Node, chain: Chain, window: Sequence[int]) -> Window:
    finish = _finish(chain.epilogue())
    (batch, height, width, channels), (_, out_height, out_width, outputs) = (
        node.input.shape,
        node.output.shape,
    )
    return Window(
        x=node.input,
        y=chain.result,
        batch=batch,
        height=height,
        width=width,
        channels=channels,
        out_height=out_height,
        out_width=out_width,
        outputs=outputs,
        window_height=window[0],
        window_width=window[1],
        stride_y=node["strides"][0],
        stride_x=node["strides"][1],
        dilation_y=node["dilations"][0],
        dilation_x=node["dilations"][1],
        top=node["padding"][0],
        left=node["padding"][2],
        finish=finish,
    )


def _dense(
    node: Node, chain: Chain, rows: int, weights: Operand, bias: Operand | None, epilogue: Epilogue
) -> Window:
    depth, outputs = node.input.shape[-1], node.output.shape[-1]
    return Window(
        x=node.input,
        y=chain.result,
        width=rows,
        channels=depth,
        out_width=rows,
        outputs=outputs,
        weights=weights,
        bias=bias or _zeros(outputs),
        finish=_finish(epilogue),
    )


def _is_plain_convolution(node: Node) -> bool:
    height, width, depth, outputs = arrange(node["filter"].shape, node["filter_layout"], "hwio")
    return (
        node["input_layout"] == "nhwc"
        and height * width <= MOST_TAPS
        and (node["groups"] == 1 or (depth, outputs) == (1, node["groups"]))
        and (node["filter"].is_constant or node["filter_layout"] == "hwio")
    )


@emits("conv2d", when=[is_float, _is_plain_convolution])
def _convolution(node: Node, chain: Chain) -> Work:
    filter = (
        relayout(node["filter"], node["filter_layout"], "hwio")
        if node["filter"].is_constant
        else node["filter"]
    )
    height, width, depth, outputs = filter.shape
    window = _sliding(node, chain, (height, width))._replace(
        bias=node["bias"] or _zeros(outputs), zeros=_zeros(width * depth)
    )
    if node["groups"] > 1:
        return [Step("depthwise", window._replace(weights=filter))]
    if filter.is_constant:
        return [Step("convolve", window._replace(weights=_panels(filter)))]
    count, rows = -(-outputs // PANEL), height * width * depth
    packed = floats(count, rows, PANEL)
    packing = copy(Box(At(filter), [PANEL, outputs, 1], At(packed), packed.shape))
    return [packing, Step("convolve", window._replace(weights=packed))]


def _is_whole_image(node: Node) -> bool:
    return (
        node["layout"] == "nhwc"
        and node["window_dimensions"] == node.input.shape[1:3]
        and not any(node["padding"])
    )


@emits("average_pool2d", when=[is_float, _is_whole_image])
def _mean_of_image(node: Node, chain: Chain) -> Work:
    batch, height, width, channels = node.input.shape
    return [
        Step("sum", Along(node.input, node.output, batch, height * width, channels, divisor=height * width))
    ]


def _is_small_pool(node: Node) -> bool:
    return node["layout"] == "nhwc" and math.prod(node["window_dimensions"]) <= MOST_TAPS


@emits("max_pool2d", "average_pool2d", when=[is_float, _is_small_pool])
def _pool(node: Node, chain: Chain) -> Work:
    return [Step(node.op.name.removesuffix("2d"), _sliding(node, chain, node["window_dimensions"]))]


@emits("matmul", when=[is_float, lambda node: node["b"].is_constant and math.prod(node["b"].shape[:-2]) == 1])
def _dense_layer(node: Node, chain: Chain) -> Work:
    a, b = node.inputs
    weights, bias = _panels(ops.reshape_to(b, b.shape[-2:])), chain.per_channel(ops.add)
    return [Step("convolve", _dense(node, chain, a.size // a.shape[-1], weights, bias, chain.epilogue()))]


def _has_even_batches(node: Node) -> bool:
    return all(math.prod(x.shape[:-2]) in (1, math.prod(node.output.shape[:-2])) for x in node.inputs)


@emits("matmul", when=[is_float, _has_even_batches])
def _matrix_products(node: Node, chain: Chain) -> Work:
    (a, b), (depth, columns) = node.inputs, node["b"].shape[-2:]
    a_step, b_step = (math.prod(x.shape[-2:]) * (math.prod(x.shape[:-2]) > 1) for x in (a, b))
    window = _dense(
        node, chain, a.shape[-2], floats(depth, columns + PANEL), None, Epilogue(bounds=chain.clamp())
    )
    return [Step("multiply_matrices", Products(window, b, math.prod(node.output.shape[:-2]), a_step, b_step))]


@emits(
    "quantized_product",
    when=[
        lambda node: (
            node.input.dtype == np.float32 and node["weights"].is_constant and node["scale"].is_constant
        )
    ],
)
def _narrow_product(node: Node, chain: Chain) -> Work:
    (outputs, depth), (groups, blocks) = node["weights"].shape, node["scale"].shape
    whole, block = ops.transpose(node["weights"]), depth // blocks
    bits = 4 if node["bits"] <= 4 and block % 2 == 0 else 8
    if bits == 4:  # a byte holds one row's weight plus 8, and above it the next row's
        whole = ops.cut(whole, 0, 0, depth, stride=2) + 8 + ops.cut(whole, 0, 1, depth - 1, stride=2) * 16
    scales = ops.expand(ops.reshape(node["scale"], [groups, 1, blocks]), [groups, outputs // groups, blocks])
    scales = _panels(ops.transpose(ops.reshape(scales, [outputs, blocks])))
    at_once = PANEL * min(max(1, _WIDENED_AT_ONCE // (depth * PANEL)), -(-outputs // PANEL))
    bias = node["bias"] or chain.per_channel(ops.add)
    window = _dense(node, chain, node.input.shape[0], floats(at_once, depth), bias, chain.epilogue())
    return [Step("multiply_narrow", NarrowProduct(window, _panels(whole), scales, bits, block, at_once))]
