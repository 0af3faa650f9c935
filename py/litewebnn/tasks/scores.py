"""Turns logits into chances."""

from typing import Literal

import numpy as np

from litewebnn.graph import Array
from litewebnn.model import Model

Scale = Literal["chances", "logits"]

_SLACK = 0.01
_PASSING = {"reshape", "transpose", "cast", "clamp", "quantize_linear", "dequantize_linear"}
_ENDS: dict[str, Scale] = {"softmax": "chances", "sigmoid": "chances"}
_ENDS |= dict.fromkeys(["gemm", "matmul", "quantized_product", "conv2d"], "logits")


def scale_of(model: Model, output: int) -> Scale | None:
    """What an output's scores are, where the operator that makes them shows it."""
    node = model.graph.outputs[output].node if model.program().is_whole else None
    while node and node.op.name in _PASSING:
        node = node.input.node
    return _ENDS.get(node.op.name) if node else None


def sigmoid(logits: Array) -> Array:
    result: Array = 1 / (1 + np.exp(-np.clip(logits, -80, 80)))
    return result


def chances(scores: Array, scale: Scale | None = None) -> Array:
    """Logits, of the classes along the last axis, as chances. With no `scale`, scores from 0 to 1 aren't logits."""
    if scale != "logits" and -_SLACK <= scores.min() <= scores.max() <= 1 + _SLACK:
        return scores.clip(0, 1)
    if scores.shape[-1] == 1:
        return sigmoid(scores)
    powers = np.exp(scores - scores.max(axis=-1, keepdims=True))
    result: Array = powers / powers.sum(axis=-1, keepdims=True)
    return result
