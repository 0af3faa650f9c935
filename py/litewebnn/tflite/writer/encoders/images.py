"""Convolution, pooling and resizing. LiteRT's images are nhwc, and its padding is SAME or VALID."""

from collections.abc import Callable
from typing import Any

import numpy as np

from litewebnn import ops
from litewebnn.graph import Dims, Node, Operand, constant, shapes
from litewebnn.ops.pooling import coverage
from litewebnn.ops.windows import pad_image, relayout
from litewebnn.passes import workarounds
from litewebnn.tflite.writer.builtins import builtin
from litewebnn.tflite.writer.encoders.registry import NUMBERS, as_builtin, encodes

Encode = Callable[[Node], Operand]


def _plainly(encode: Encode) -> Encode:
    """Give `encode` only nhwc images, and no step that is longer than the image: LiteRT's have 16 bits."""

    def rule(node: Node) -> Operand:
        option = "layout" if node["layout"] else "input_layout"
        layout, steps = node[option], {} if node.op is ops.conv_transpose2d else workarounds.steps_taken(node)
        if layout == "nhwc" and all(node[name] == taken for name, taken in steps.items()):
            return encode(node)
        result = node.again(input=relayout(node.input, layout, "nhwc"), **{option: "nhwc"}, **steps)
        return relayout(result, "nhwc", layout)

    return rule


def _window(node: Node, window: Dims, image: Operand, places: Operand) -> dict[str, Any] | None:
    """The options that put a window at the node's own `places` in `image`, if a kind of padding does."""
    axes = [*zip(image.shape[1:3], map(shapes.extent, window, node["dilations"]), node["strides"])]
    valid = [(0, (size - span) // stride + 1) for size, span, stride in axes]
    same = [(max(span - 1 - (size - 1) % stride, 0) // 2, -(-size // stride)) for size, span, stride in axes]
    wanted = [*zip(node["padding"][::2], places.shape[1:3])]
    if wanted not in (valid, same):
        return None
    return {"padding": "VALID" if wanted == valid else "SAME", **_pair("stride_{}", node["strides"])}


def _pair(pattern: str, values: Dims) -> dict[str, int]:
    return {pattern.format(axis): value for axis, value in zip("hw", values)}


def _filter_and_bias(node: Node) -> tuple[Operand, Operand]:
    filter = relayout(node["filter"], node["filter_layout"], "ohwi")
    return filter, node["bias"] or filter.like(np.zeros(node.output.shape[3]))


@encodes(ops.conv2d)
@_plainly
def conv2d(node: Node) -> Operand:
    x, (filter, bias) = node.input, _filter_and_bias(node)
    if not (options := _window(node, filter.shape[1:3], x, node.output)):
        return node.again(input=pad_image(x, "nhwc", node["padding"]), padding=(0, 0, 0, 0))
    kind, options = "CONV_2D", options | _pair("dilation_{}_factor", node["dilations"])
    if filter.shape[3] == 1 < node["groups"]:
        kind, options["depth_multiplier"] = "DEPTHWISE_CONV_2D", filter.shape[0] // node["groups"]
        filter = relayout(node["filter"], node["filter_layout"], "ihwo")
    return builtin(kind, [x, filter, bias], node.output.type, **options)


@encodes(ops.conv_transpose2d)
@_plainly
def conv_transpose2d(node: Node) -> Operand:
    if (node["groups"], *node["dilations"]) != (1, 1, 1):
        return node.expand()[0]
    x, (filter, bias) = node.input, _filter_and_bias(node)
    if not (options := _window(node, filter.shape[1:3], node.output, x)):
        return workarounds.cut_afterwards(node)
    return builtin("TRANSPOSE_CONV", [node.output.shape, filter, x, bias], node.output.type, **options)


@encodes(ops.average_pool2d)
@encodes(ops.max_pool2d, types=NUMBERS)
@_plainly
def pool(node: Node) -> Operand:
    x, window = node.input, node["window_dimensions"]
    is_builtin = x.dtype.kind == "f" and node["dilations"] == (1, 1)
    if is_builtin and (options := _window(node, window, x, node.output)):
        kind = "MAX_POOL_2D" if node.op is ops.max_pool2d else "AVERAGE_POOL_2D"
        return as_builtin(node, kind, **options, filter_height=window[0], filter_width=window[1])
    if any(node["padding"]):
        return workarounds.pad_then_pool(node)
    reduce = ops.reduce_max if node.op is ops.max_pool2d else ops.reduce_mean
    for axis, cells, stride, dilation in zip((1, 2), window, node["strides"], node["dilations"]):
        places = np.add.outer(np.arange(node.output.shape[axis]) * stride, np.arange(cells) * dilation)
        x = reduce(x.gather(places, axis=axis), axes=[axis + 1])
    return x


@encodes(ops.l2_pool2d)
@_plainly
def l2_pool2d(node: Node) -> Operand:
    """L2_POOL_2D takes the root of the mean, and XNNPACK lacks it."""
    x, geometry = node.input, {name: node[name] for name in ("padding", "strides", "dilations")}
    counts = coverage(x.shape[1:3], node["window_dimensions"], **geometry)
    return ops.sqrt(ops.average_pool2d(**{**node.arguments, "input": x * x}) * constant(counts))


@encodes(ops.resample2d)
def resample2d(node: Node) -> Operand | None:
    """LiteRT's nearest neighbor of a tie is the upper one, and only a whole factor is sure to have no tie."""
    is_linear, sizes = node["mode"] == "linear", node["sizes"]
    if node["axes"] == (2, 3):
        image = node.again(input=relayout(node.input, "nchw", "nhwc"), axes=(1, 2))
        return relayout(image, "nhwc", "nchw")
    if node["axes"] != (1, 2) or not (is_linear or not np.remainder(sizes, node.input.shape[1:3]).any()):
        return None
    kind = "RESIZE_BILINEAR" if is_linear else "RESIZE_NEAREST_NEIGHBOR"
    return as_builtin(node, kind, sizes, half_pixel_centers=True)
