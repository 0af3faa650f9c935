"""Stores the weights of builtins in 8 or 16 bits. All other tensors stay float32."""

from collections.abc import Hashable
from functools import cache
from typing import Literal

import numpy as np

from litewebnn.graph import Array, Graph, Node, Operand, TensorType
from litewebnn.graph.rewrite import Replacement, rewrite
from litewebnn.tflite.writer.builtins import Scaled, builtin

Width = Literal["int8", "float16", "float32"]

_WEIGHTS = {
    "CONV_2D": (1, 0),
    "DEPTHWISE_CONV_2D": (1, 3),
    "TRANSPOSE_CONV": (1, 0),
    "FULLY_CONNECTED": (1, 0),
    "BATCH_MATMUL": (1, -1),
    "GATHER": (0, 0),
}
"""Which input of each has the weights, and which axis of those gets a scale for each place."""
_LEAST_SAVED = 512
"""Bytes. Less wouldn't pay for the tables of one more tensor and operator."""
_CHANNEL_BYTES = 12
_LEAST_SCALE = 2.0**-60
"""For a channel of zeros: XNNPACK refuses a scale that isn't a normal float."""


def narrowed(graph: Graph, width: Width) -> Graph:
    equal: dict[Hashable, Operand] = {}

    @cache
    def stored(x: Operand, axis: int) -> Operand | None:
        """Tied weights come as several constants, and are stored once."""
        if x.data is None or x.dtype != np.float32 or not np.isfinite(x.data).all():
            return None
        narrow = _as_int8(x.data, axis % x.rank) if width == "int8" else _as_float16(x.data)
        if not narrow:
            return None
        scale = narrow.scale.tobytes() if isinstance(narrow, Scaled) else None
        return equal.setdefault((x.shape, narrow.evaluate().tobytes(), scale), narrow)

    @cache
    def widened(narrow: Operand) -> Operand:
        return builtin("DEQUANTIZE", [narrow], TensorType(narrow.shape, np.dtype(np.float32)))

    def rule(node: Node) -> Replacement:
        if node["kind"] not in _WEIGHTS:
            return None
        place, axis = _WEIGHTS[node["kind"]]
        if not (narrow := stored(node.inputs[place], axis)):
            return None
        is_int8, arguments, inputs = width == "int8", dict(node.arguments), [*node.inputs]
        if is_int8 and node["kind"] == "GATHER" and node["axis"] == 0 and narrow.rank == 2:
            return _looked_up(node, narrow)
        if is_int8 and node["kind"] == "FULLY_CONNECTED":
            arguments["asymmetric_quantize_inputs"] = True
        inputs[place] = narrow if is_int8 and _multiplies_integers(node) else widened(narrow)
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
