"""Activations, as operators and fused into others."""

from collections.abc import Callable
from functools import partial

from litewebnn import ops
from litewebnn.errors import UnsupportedError
from litewebnn.graph import Operand
from litewebnn.tflite.converters.registry import Call, converts, directly
from litewebnn.tflite.flatbuffer import enum_name

_FUSABLE: dict[str, Callable[[Operand], Operand]] = {
    "RELU": ops.relu,
    "RELU6": partial(ops.clamp, min_value=0, max_value=6),
    "RELU_N1_TO_1": partial(ops.clamp, min_value=-1, max_value=1),
    "TANH": ops.tanh,
}

directly(**_FUSABLE, LOGISTIC=ops.sigmoid, HARD_SWISH=ops.hard_swish, PRELU=ops.prelu)


def activate(x: Operand, function: int) -> Operand:
    """Apply an `ActivationFunctionType`."""
    name = enum_name("ActivationFunctionType", function)
    if name != "NONE" and name not in _FUSABLE:
        raise UnsupportedError(f"the fused activation {name} is not supported")
    return x if name == "NONE" else _FUSABLE[name](x)


@converts("SOFTMAX")
def softmax(op: Call, x: Operand) -> Operand:
    return ops.softmax(x if op.options.beta == 1 else x * op.options.beta, x.rank - 1)
