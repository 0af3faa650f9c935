"""Activations, as operators and fused into others, and normalizations along the last axis."""

from collections.abc import Callable
from functools import partial

import numpy as np

from litewebnn import limits, ops
from litewebnn.graph import Operand
from litewebnn.ops import pieces
from litewebnn.tflite.converters import tables
from litewebnn.tflite.converters.registry import Call, converts, directly

_CLIPS: dict[str, Callable[[Operand], Operand]] = {
    "RELU": ops.relu,
    "RELU6": partial(ops.clamp, min_value=0, max_value=6),
    "RELU_N1_TO_1": partial(ops.clamp, min_value=-1, max_value=1),
}

directly(
    raw=False,
    webnn=True,
    **_CLIPS,
    RELU_0_TO_1=partial(ops.clamp, min_value=0, max_value=1),
    LOGISTIC=ops.sigmoid,
    HARD_SWISH=ops.hard_swish,
    ELU=ops.elu,
    PRELU=ops.prelu,
)
converts("TANH")(tables.tanh)


def clipped(op: Call, x: Operand) -> Operand:
    """Apply an operator's fused activation. As in LiteRT's kernels, one that doesn't clip does nothing."""
    clip = _CLIPS.get(op.enum("ActivationFunctionType", "fused_activation_function"))
    return clip(x) if clip else x


def saturated(x: Operand) -> Operand:
    """`x` with the largest finite floats in the place of infinities."""
    largest = float(np.finfo(np.float32).max)
    return ops.clamp(x, min_value=-largest, max_value=largest) if x.dtype == np.float32 else x


def activated(op: Call, x: Operand) -> Operand:
    """Apply the fused activation of a recurrent operator, for which any kind counts."""
    kind = op.enum("ActivationFunctionType", "fused_activation_function")
    if kind == "SIGN_BIT":
        return ops.cast(ops.lesser(x, x.like(0)), x.dtype)
    return ops.tanh(x) if kind == "TANH" else clipped(op, x)


@converts("LEAKY_RELU")
def leaky_relu(op: Call, x: Operand) -> Operand:
    return ops.leaky_relu(x, alpha=op.options.alpha)


@converts("GELU")
def gelu(op: Call, x: Operand) -> Operand:
    return tables.tabulated(op, pieces.approximate_gelu if op.options.approximate else ops.gelu, x)


@converts("SOFTMAX")
def softmax(op: Call, x: Operand) -> Operand:
    # A row that a mask of -inf hides wholly comes out even, since LiteRT's sums stop at the largest float.
    return tables.softmax(op, saturated(x) if x.made_by(ops.add, ops.sub) else x, op.options.beta)


@converts("LOG_SOFTMAX")
def log_softmax(op: Call, x: Operand) -> Operand:
    return pieces.log_softmax(x, x.rank - 1)


@converts("L2_NORMALIZATION")
def l2_normalization(op: Call, x: Operand) -> Operand:
    return x / ops.max(ops.reduce_l2(x, axes=[x.rank - 1], keep_dimensions=True), x.like(1e-6))


@converts("LOCAL_RESPONSE_NORMALIZATION")
def local_response_normalization(op: Call, x: Operand) -> Operand:
    limits.check_shape(x.shape[-1:] * 2)
    channels = np.arange(x.shape[-1])
    neighbours = np.abs(channels[:, None] - channels) <= op.options.radius
    energy = (x * x) @ x.like(neighbours * op.options.alpha) + x.like(op.options.bias)
    return x * energy ** x.like(-op.options.beta)
