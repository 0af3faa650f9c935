"""Emitters for windows of floats in which each channel is on its own, and the geometry of all windows."""

from collections.abc import Sequence

import numpy as np

from litewebnn.backends.wasm import packing
from litewebnn.backends.wasm.records import Finish, Window
from litewebnn.backends.wasm.selection import ELEMENT, Step, Work, emits, is_float
from litewebnn.graph import Node, Operand
from litewebnn.graph.options import arrange
from litewebnn.ops.windows import relayout
from litewebnn.passes.epilogues import Chain, Epilogue
from litewebnn.passes.windows import is_depthwise, is_nhwc


def finish(epilogue: Epilogue) -> Finish:
    low, high = epilogue.bounds
    return Finish(
        epilogue.scale, epilogue.residual, low > -np.inf or high < np.inf, low, high, epilogue.slope
    )


def dense(x: Operand, y: Operand, rows: int, depth: int) -> Window:
    return Window(x, y, rows, depth, rows, y.shape[-1], x_step=depth, y_step=y.shape[-1])


def sliding(node: Node, y: Operand, window: Sequence[int], groups: int = 1) -> Window:
    (batch, height, width, channels), (_, out_height, out_width, outputs) = (
        node.input.shape,
        node.output.shape,
    )
    # A step that is never taken may be of any size, and would overflow in the kernels.
    top, bottom, left, right = node["padding"]
    stride_y, stride_x = map(min, node["strides"], (top + height + bottom, left + width + right))
    dilation_y, dilation_x = (step if count > 1 else 1 for step, count in zip(node["dilations"], window))
    return Window(
        x=node.input,
        y=y,
        batch=batch,
        height=height,
        width=width,
        channels=channels // groups,
        out_height=out_height,
        out_width=out_width,
        outputs=outputs // groups,
        x_step=channels,
        y_step=outputs,
        groups=groups,
        window_height=window[0],
        window_width=window[1],
        stride_y=stride_y,
        stride_x=stride_x,
        dilation_y=dilation_y,
        dilation_x=dilation_x,
        top=top,
        left=left,
    )


def has_readable_filter(node: Node) -> bool:
    return bool(node["filter"].is_constant or node["filter_layout"] == "hwio")


def cost_of_cells(window: Window) -> int:
    return window.pixels * window.channels * (2 * window.taps + ELEMENT)


def _step(kernel: str, window: Window, epilogue: Epilogue) -> Work:
    return [
        Step(
            kernel,
            window._replace(finish=finish(epilogue)),
            cost_of_cells(window),
            scratch=16 * window.taps + 8,
        )
    ]


@emits("conv2d", when=[is_float, is_nhwc, has_readable_filter, is_depthwise])
def _depthwise(node: Node, chain: Chain) -> Work:
    filter, layout, epilogue = node["filter"], node["filter_layout"], chain.epilogue()
    window = sliding(node, chain.result, arrange(filter.shape, layout, "hw"))
    bias = node["bias"] or packing.zeros(window.outputs)
    weights, zeros = relayout(filter, layout, "hwio"), packing.zeros(window.channels)
    return _step("depthwise", window._replace(weights=weights, bias=bias, zeros=zeros), epilogue)


@emits("max_pool2d", "average_pool2d", when=[is_float, is_nhwc])
def _pool(node: Node, chain: Chain) -> Work:
    epilogue = chain.epilogue()
    return _step(
        node.op.name.removesuffix("2d"), sliding(node, chain.result, node["window_dimensions"]), epilogue
    )
