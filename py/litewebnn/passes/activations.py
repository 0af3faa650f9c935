"""Rules that find the activations which exporters spell out in arithmetic."""

import math

from litewebnn import ops
from litewebnn.graph import Node, Operand
from litewebnn.graph.rewrite import Replacement, Rule, rule_for

_ROUNDING = 1e-3
"""How far from the true constant a file's may be, since it may have been a float16."""


def _number(x: Operand) -> float | None:
    return x.data.item() if x.data is not None and x.size == 1 else None


def _is_near(number: float | None, wanted: float) -> bool:
    return number is not None and math.isclose(number, wanted, rel_tol=_ROUNDING)


def scaled(x: Operand) -> tuple[Operand, float]:
    """The y and the number of x = y * number, or of y / (1 / number). Any other operand is itself times 1."""
    if node := x.made_by(ops.mul, ops.div):
        a, b = node.inputs
        if number := _number(b):
            return a, number if node.op is ops.mul else 1 / number
        if node.op is ops.mul and (number := _number(a)):
            return b, number
    return x, 1


def _offset(x: Operand, by: float) -> Operand | None:
    """The y of x = y + by."""
    node = x.made_by(ops.add)
    pairs = (node.inputs, node.inputs[::-1]) if node else ()
    return next((y for y, other in pairs if _number(other) == by), None)


def _gated(x: Operand, gate: Operand, number: float) -> Operand | None:
    """The activation that number * x * gate is, if any."""
    if (shifted := _offset(gate, 1)) and (erf := shifted.made_by(ops.erf)):
        source, factor = scaled(erf.input)
        return ops.gelu(x) if source is x and _is_near(factor, math.sqrt(0.5)) and number == 0.5 else None
    if clamp := gate.made_by(ops.clamp):
        is_ramp = ops.bounds_of(clamp) == (0, 6) and _offset(clamp.input, 3) is x and _is_near(number, 1 / 6)
    elif ramp := gate.made_by(ops.hard_sigmoid):
        is_ramp = ramp.input is x and _is_near(ramp["alpha"], 1 / 6) and (ramp["beta"], number) == (0.5, 1)
    else:
        return None
    return ops.hard_swish(x) if is_ramp else None


@rule_for(ops.mul, ops.div)
def _gelu_or_hard_swish(node: Node) -> Replacement:
    """Each is its input times a gate. A number may multiply the result, the input or the gate."""
    inner, outer = scaled(node.output)
    product = inner.made_by(ops.mul) if node.output.dtype.kind == "f" else None
    for a, b in (product.inputs, product.inputs[::-1]) if product else ():
        gate, of_gate = scaled(b)
        for x, of_input in (a, 1), scaled(a):
            if (found := _gated(x, gate, outer * of_gate * of_input)) and found.type == node.output.type:
                return found
    return None


RULES: tuple[Rule, ...] = (_gelu_or_hard_swish,)
