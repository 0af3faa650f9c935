"""Activation functions."""

import math
from collections.abc import Callable

from litewebnn import ops
from litewebnn.graph import Operand, shapes
from litewebnn.onnx.converters.registry import Call, Maybe, chosen, converts, directly
from litewebnn.ops import pieces

directly(
    Relu=ops.relu,
    Sigmoid=ops.sigmoid,
    Tanh=ops.tanh,
    Softplus=ops.softplus,
    Softsign=ops.softsign,
    HardSwish=ops.hard_swish,
    Mish=ops.mish,
    PRelu=ops.prelu,
)


@converts("LeakyRelu")
def leaky_relu(op: Call, x: Operand, *, alpha: float = 0.01) -> Operand:
    return ops.leaky_relu(x, alpha=alpha)


@converts("Elu")
def elu(op: Call, x: Operand, *, alpha: float = 1) -> Operand:
    return ops.elu(x, alpha=alpha)


@converts("Selu")
def selu(op: Call, x: Operand, *, alpha: float = 1.6732632, gamma: float = 1.0507010) -> Operand:
    return ops.elu(x, alpha=alpha) * gamma


@converts("Celu")
def celu(op: Call, x: Operand, *, alpha: float = 1) -> Operand:
    return ops.relu(x) + ops.min(x.like(0), (ops.exp(x / alpha) - 1) * alpha)


@converts("HardSigmoid")
def hard_sigmoid(op: Call, x: Operand, *, alpha: float = 0.2, beta: float = 0.5) -> Operand:
    return ops.hard_sigmoid(x, alpha=alpha, beta=beta)


@converts("ThresholdedRelu")
def thresholded_relu(op: Call, x: Operand, *, alpha: float = 1) -> Operand:
    return ops.only(ops.greater(x, x.like(alpha)), x)


@converts("Shrink")
def shrink(op: Call, x: Operand, *, bias: float = 0, lambd: float = 0.5) -> Operand:
    return ops.only(ops.greater(abs(x), x.like(lambd)), x - ops.sign(x) * bias)


@converts("Swish", "SwiGLU")
def swish(op: Call, x: Operand, gated: Maybe = None, *, alpha: float = 1) -> Operand:
    y = x * ops.sigmoid(x if alpha == 1 else x * alpha)
    return y * gated if gated else y


@converts("Gelu", "GeGLU", "com.microsoft.Gelu")
def gelu(op: Call, x: Operand, gated: Maybe = None, *, approximate: str = "none") -> Operand:
    forms: dict[str, Callable[[Operand], Operand]] = {"none": ops.gelu, "tanh": pieces.approximate_gelu}
    y = chosen("the approximation", approximate, forms)(x)
    return y * gated if gated else y


@converts("Clip")
def clip(
    op: Call,
    x: Operand,
    low: Maybe = None,
    high: Maybe = None,
    *,
    min: float = -math.inf,
    max: float = math.inf,
) -> Operand:
    """The upper bound wins where the two cross."""
    if all(bound.is_constant for bound in (low, high) if bound):
        least, most = (
            bound.evaluate().item() if bound else usual for bound, usual in ((low, min), (high, max))
        )
        return ops.clamp(x, min_value=most if least > most else least, max_value=most)
    x = ops.max(x, pieces.scalar(low)) if low else x
    return ops.min(x, pieces.scalar(high)) if high else x


def _hardmax(x: Operand, axis: int) -> Operand:
    best = ops.arg_max(x, axis, keep_dimensions=True)
    return ops.cast(ops.equal(best, pieces.counting(x.shape[axis], axis, x.rank)), x.dtype)


@converts("Softmax", "LogSoftmax", "Hardmax")
def softmax(op: Call, x: Operand, *, axis: int | None = None) -> Operand:
    """Before opset 13, all the axes from `axis` on count as one."""
    forms: dict[str, Callable[[Operand, int], Operand]] = {
        "LogSoftmax": pieces.log_softmax,
        "Hardmax": _hardmax,
    }
    function, is_flattened = forms.get(op.kind, ops.softmax), op.opset < 13
    axis = shapes.axis_of((1 if is_flattened else -1) if axis is None else axis, x.rank)
    if not is_flattened or math.prod(x.shape[axis + 1 :]) == 1:
        return function(x, axis)
    return ops.reshape(
        function(ops.reshape(x, [math.prod(x.shape[:axis]), math.prod(x.shape[axis:])]), 1), x.shape
    )
