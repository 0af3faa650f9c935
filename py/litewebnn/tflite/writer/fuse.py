"""Rules that merge a builtin into the one before it."""

from litewebnn.graph import Node, constant
from litewebnn.graph.rewrite import Replacement
from litewebnn.passes.fuse import IsShared
from litewebnn.tflite.writer.builtins import builtin, made_by

_ACTIVATIONS = ("RELU", "RELU6", "RELU_N1_TO_1")
_TAKE_ONE = "ADD SUB MUL CONV_2D DEPTHWISE_CONV_2D TRANSPOSE_CONV FULLY_CONNECTED".split()


def bias(node: Node, is_shared: IsShared) -> Replacement:
    """Move a constant offset per unit into the bias of a dense layer."""
    if node["kind"] != "ADD":
        return None
    x, offset = sorted(node.inputs, key=lambda x: x.is_constant)
    dense = made_by(x, "FULLY_CONNECTED")
    if not dense or dense["fused_activation_function"] or is_shared(x) or x.shape != node.output.shape:
        return None
    if offset.data is None or offset.shape[-1:] not in ((), (offset.size,)):
        return None
    *others, old = dense.inputs
    return builtin(**{**dense.arguments, "inputs": [*others, constant(old.evaluate() + offset.data.ravel())]})


def activation(node: Node, is_shared: IsShared) -> Replacement:
    first = made_by(node.input, *_TAKE_ONE) if node["kind"] in _ACTIVATIONS else None
    if not first or first["fused_activation_function"] or is_shared(first.output):
        return None
    return builtin(**first.arguments, fused_activation_function=node["kind"])
