"""LiteRT computes some functions of int16 by interpolating in a table, which can be many steps from the truth.

These give its answer, and the function itself for any other type.
"""

import math
from collections.abc import Callable

import numpy as np

from litewebnn import ops
from litewebnn.graph import Array, Operand, constant
from litewebnn.tflite.converters.registry import Call

_SEGMENTS = 512
_ONE = 32768


def _scales(op: Call) -> tuple[float, float] | None:
    """The scales of the input and the output, if both are quantized int16."""
    scales = [
        float(t.quantization.scale)
        for t in (op.inputs[0], op.outputs[0])
        if t and t.kind == "INT16" and t.quantization
    ]
    return (scales[0], scales[1]) if len(scales) == 2 else None


def _samples(low: float, high: float) -> Array:
    """The ends and the middles of a table's segments."""
    return np.linspace(low, high, 2 * _SEGMENTS + 1)


def _looked_up(values: Array, places: Operand) -> Operand:
    """Whole steps from the table of `values` at `_samples`. An entry makes up half its segment's error."""
    table, middles = values[::2].round(), values[1::2].round()
    errors = np.floor((table[:-1] + values[2::2]) / 2 + 0.5) - middles
    table[:-1] -= np.sign(errors) * np.ceil(np.abs(errors) / 2)
    table = table.clip(-_ONE, _ONE - 1)
    places = ops.clamp(places, min_value=0, max_value=_SEGMENTS)
    below = ops.floor(places)
    starts, slopes = (
        ops.gather(constant(row, "float32"), ops.cast(below, "int32")) for row in (table, np.diff(table))
    )
    return starts + ops.floor(slopes * (places - below) + 0.5)


def tabulated(op: Call, function: Callable[[Operand], Operand], x: Operand) -> Operand:
    """A function whose table spans the range of its input."""
    if not (scales := _scales(op)):
        return function(x)
    given, wanted = scales
    values = function(constant(_samples(-_ONE, _ONE - 1) * given, "float32")).evaluate().astype(float)
    steps = values / wanted * 65536 / 65535
    # Below its domain, it has the end of the range that it tends to.
    steps = np.nan_to_num(
        steps,
        nan=math.copysign(_ONE, values[_SEGMENTS + 1] - values[_SEGMENTS + 2]),
        posinf=1e12,
        neginf=-1e12,
    )
    return _looked_up(steps, ops.round_even(x / given) / 128 + _SEGMENTS // 2) * wanted


def tanh(op: Call, x: Operand) -> Operand:
    """LiteRT's tanh. Its int16 table has 48 segments to a unit, of 256 steps each, and a factor of 15 bits to them."""
    if not (scales := _scales(op)):
        return ops.tanh(x)
    fraction, exponent = math.frexp(scales[0] * 48 * 256)
    factor = math.ldexp(int(fraction * _ONE), exponent) / _ONE
    steps = abs(ops.floor(ops.round_even(x / scales[0]) * factor + 0.5))
    return ops.sign(x) * _looked_up(np.tanh(_samples(0, _SEGMENTS / 48)) * _ONE, steps / 256) / _ONE


def softmax(op: Call, x: Operand, beta: float) -> Operand:
    """Softmax along the last axis. For int16, one table has exponentials down to that of -10, and one reciprocals."""
    if not (scales := _scales(op)):
        return ops.softmax(x if beta == 1 else x * beta, x.rank - 1)
    last = {"axes": [x.rank - 1], "keep_dimensions": True}
    factor = scales[0] * beta * 65535 / 10
    shift = 2 ** max(0, -math.frexp(factor)[1])  # LiteRT's fixed point rounds before this shift, and after it
    drops = ops.round_even((ops.reduce_max(x, **last) - x) / scales[0]) * (factor * shift)
    below_peak = ops.floor(ops.ceil(drops - 0.5) / shift + 0.5)
    weights = _looked_up(np.exp(_samples(-10, 0)) * _ONE, (65535 - below_peak) / 128)
    total = ops.reduce_sum(weights, **last)
    power = 2 ** ops.floor(ops.log(total + 0.5) / math.log(2))
    return weights * _looked_up(_ONE / _samples(1, 2), (total / power - 1) * _SEGMENTS) / (power * _ONE)
