"""Rules that merge a builtin into the one before it."""

import numpy as np

from litewebnn.graph import Node, constant
from litewebnn.graph.rewrite import Replacement
from litewebnn.passes.fuse import IsShared
from litewebnn.tflite.writer.builtins import builtin, made_by

_ACTIVATIONS = ("RELU", "RELU6", "RELU_N1_TO_1")
_TAKE_ONE = "ADD SUB MUL CONV_2D DEPTHWISE_CONV_2D TRANSPOSE_CONV FULLY_CONNECTED".split()
_ARITHMETIC = {"ADD": np.add, "SUB": np.subtract, "MUL": np.multiply, "DIV": np.divide}


def arithmetic(node: Node, is_shared: IsShared) -> Replacement:
    """Move a constant offset or factor per unit, such as a batch normalization's, into a dense layer."""
    if node["kind"] not in _ARITHMETIC:
        return None
    x, other = (
        sorted(node.inputs, key=lambda x: x.is_constant) if node["kind"] in ("ADD", "MUL") else node.inputs
    )
    dense = made_by(x, "FULLY_CONNECTED")
    if not dense or dense["fused_activation_function"] or is_shared(x) or x.shape != node.output.shape:
        return None
    if other.data is None or other.shape[-1:] not in ((), (other.size,)):
        return None
    (rows, weights, bias), apply, values = dense.inputs, _ARITHMETIC[node["kind"]], other.data.ravel()
    if node["kind"] in ("MUL", "DIV"):
        old = weights.evaluate()
        # A quantized product sums whole numbers, which is exact only before it is scaled.
        if is_shared(weights) or not (np.isfinite(values) & (values != 0)).all() or not (old[:1] % 1).any():
            return None
        weights = constant(apply(old, values[:, None]))
    return builtin(**{**dense.arguments, "inputs": [rows, weights, constant(apply(bias.evaluate(), values))]})


def activation(node: Node, is_shared: IsShared) -> Replacement:
    first = made_by(node.input, *_TAKE_ONE) if node["kind"] in _ACTIVATIONS else None
    if not first or first["fused_activation_function"] or is_shared(first.output):
        return None
    return builtin(**first.arguments, fused_activation_function=node["kind"])
