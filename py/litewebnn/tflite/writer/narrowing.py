"""Stores the weights of builtins in 8 or 16 bits. All other tensors stay float32, as do weights that need it."""

from collections.abc import Hashable
from functools import cache
from typing import Literal

import numpy as np

from litewebnn.graph import Array, Graph, Node, Operand, TensorType
from litewebnn.graph.rewrite import Replacement, rewrite
from litewebnn.tflite.writer.builtins import Scaled, builtin
from litewebnn.tflite.writer.channels import Channels
from litewebnn.tflite.writer.layers import Layer
from litewebnn.tflite.writer.precision import relative_error

Width = Literal["int8", "float16", "float32"]

_MOST_ERROR = {"int8": 0.1, "float16": 0.005}
"""A layer stays wide if its estimated error is larger. Estimates err high: ResNet-18's and MiniLM's reach 0.08 in
int8, where their outputs move by 2% and 5% in all."""
_LEAST_SAVED = 512
"""The fewest bytes that are worth saving. Less wouldn't pay for the tables of one more tensor and operator."""
_CHANNEL_BYTES = 12
_LEAST_SCALE = 2.0**-60
"""The scale of a channel of zeros: XNNPACK refuses a scale that isn't a normal float."""


@np.errstate(over="ignore", invalid="ignore")  # an estimate that overflows leaves its layer wide
def narrowed(graph: Graph, width: Width) -> Graph:
    equal: dict[Hashable, Operand] = {}

    @cache
    def stored(x: Operand, axis: int) -> Operand | None:
        """Tied weights come as several constants, and are stored once."""
        narrow = _as_int8(x.evaluate(), axis) if width == "int8" else _as_float16(x.evaluate())
        if not narrow:
            return None
        scale = narrow.scale.tobytes() if isinstance(narrow, Scaled) else None
        return equal.setdefault((x.shape, narrow.evaluate().tobytes(), scale), narrow)

    @cache
    def widened(narrow: Operand) -> Operand:
        return builtin("DEQUANTIZE", [narrow], TensorType(narrow.shape, np.dtype(np.float32)))

    def is_harmless(layer: Layer, rounds_input: bool) -> bool:
        if not (narrow := stored(layer.weights, layer.scale_axis)):
            return False
        restored = narrow.evaluate() * (narrow.scale if isinstance(narrow, Scaled) else np.float32(1))
        return relative_error(layer, restored, channels, rounds_input) <= _MOST_ERROR[width]

    # Layers that share weights are treated alike, since a wide copy beside a narrow one would save nothing.
    layers = {node: layer for node in graph.nodes if (layer := Layer.of(node))}
    channels, is_int8 = Channels(graph, layers), width == "int8"
    need_float_input: set[Operand] = set()
    need_wide: set[Operand] = set()
    for layer in layers.values():
        if is_int8 and _multiplies_integers(layer.node):
            if is_harmless(layer, rounds_input=True):
                continue
            need_float_input.add(layer.weights)
        if not is_harmless(layer, rounds_input=False):
            need_wide.add(layer.weights)

    def rule(node: Node) -> Replacement:
        layer = Layer.of(node)
        if not layer or layer.weights in need_wide or not (narrow := stored(layer.weights, layer.scale_axis)):
            return None
        if is_int8 and node["kind"] == "GATHER" and node["axis"] == 0 and narrow.rank == 2:
            return _looked_up(node, narrow)
        arguments, inputs = dict(node.arguments), [*node.inputs]
        rounds_input = is_int8 and _multiplies_integers(node) and layer.weights not in need_float_input
        if rounds_input and node["kind"] == "FULLY_CONNECTED":
            arguments["asymmetric_quantize_inputs"] = True
        inputs[layer.place] = narrow if rounds_input else widened(narrow)
        return builtin(**{**arguments, "inputs": inputs})

    return rewrite(graph, rule)


def _as_float16(values: Array) -> Operand | None:
    fits = np.abs(values).max() <= np.finfo(np.float16).max
    return Operand.of(values.astype(np.float16)) if fits and 2 * values.size > _LEAST_SAVED else None


def _as_int8(values: Array, axis: int) -> Operand | None:
    if 3 * values.size - _CHANNEL_BYTES * values.shape[axis] <= _LEAST_SAVED:
        return None
    peaks = np.abs(values).max(tuple(i for i in range(values.ndim) if i != axis), keepdims=True)
    scale = np.maximum(peaks / 127, _LEAST_SCALE, dtype=np.float32)
    whole = np.rint(values / scale).astype(np.int8)
    # LiteRT's convolution takes equal scales for a single one, and then finds none.
    return Scaled(whole, scale.ravel()[:1] if scale.min() == scale.max() else scale)


def _multiplies_integers(node: Node) -> bool:
    """Whether LiteRT has a fast kernel for it, which rounds the input to 8 bits as it runs."""
    if node["kind"] != "CONV_2D":
        return bool(node["kind"] == "FULLY_CONNECTED")
    is_dilated = max(node["dilation_h_factor"], node["dilation_w_factor"]) > 1
    return not is_dilated and node.input.shape[3] == node.inputs[1].shape[3]


def _looked_up(node: Node, table: Operand) -> Operand:
    """The rows of an embedding are widened only as they are read."""
    ids, y = node.inputs[1], node.output
    if ids.rank == 1:
        return builtin("EMBEDDING_LOOKUP", [ids, table], y.type)
    row = builtin("RESHAPE", [ids, [ids.size]], TensorType((ids.size,), ids.dtype))
    rows = builtin("EMBEDDING_LOOKUP", [row, table], TensorType((ids.size, table.shape[1]), y.dtype))
    return builtin("RESHAPE", [rows, y.shape], y.type)
