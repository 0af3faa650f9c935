"""Rules that find what converters have spelled out, and one kernel does: norms, and x * sigmoid(x)."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from litewebnn import ops
from litewebnn.backends.wasm import fused
from litewebnn.graph import Node, Operand, Operator
from litewebnn.graph.rewrite import Replacement, Rule


def _pairs(x: Operand, op: Operator) -> Iterator[tuple[Operand, Operand]]:
    """The operands of the sum or the product that `x` is, in both orders."""
    if node := x.made_by(op):
        a, b = node.inputs
        yield from [(a, b), (b, a)]


def _under(x: Operand | None, op: Operator) -> Operand | None:
    return node.input if x and (node := x.made_by(op)) else None


def _averaged(x: Operand) -> Operand | None:
    """The operand whose rows have the means `x`."""
    node = (_under(x, ops.reshape) or x).made_by(ops.reduce_mean)
    if not node or node["axes"] != (node.input.rank - 1,) or x.shape != (*node.input.shape[:-1], 1):
        return None
    return node.input


def _uncentred(x: Operand) -> Operand | None:
    node = x.made_by(ops.sub)
    return node.input if node and _averaged(node["b"]) is node.input else None


class _Spread(NamedTuple):
    """The root of the mean square of each of some rows, with epsilon."""

    rows: Operand
    epsilon: float

    @classmethod
    def of(cls, x: Operand | None) -> "_Spread | None":
        for variance, epsilon in _pairs(root, ops.add) if (root := _under(x, ops.sqrt)) else ():
            if epsilon.data is not None and epsilon.size == 1 and (squares := _averaged(variance)):
                for a, b in _pairs(squares, ops.mul):
                    if a is b and x and x.shape == variance.shape:
                        return cls(a, epsilon.data.item())
        return None

    def normalized(self) -> Operand:
        source = _uncentred(self.rows)
        result: Operand = fused.normalize(
            self.rows.type, input=source or self.rows, is_centred=bool(source), epsilon=self.epsilon
        )
        return result


def _norm(node: Node) -> Replacement:
    if node.output.dtype != np.float32:
        return None
    quotients = [(x, _under(other, ops.reciprocal)) for x, other in _pairs(node.output, ops.mul)]
    for x, divisor in [node.inputs] if node.op is ops.div else quotients:
        if (spread := _Spread.of(divisor)) and spread.rows is x:
            return spread.normalized()
    return None


def _norm_as_keras_writes_it(node: Node) -> Replacement:
    """x * factor + (bias - mean * factor), where the factor is 1 over the deviation, and perhaps scaled."""
    if node.output.dtype != np.float32:
        return None
    for scaled, rest in _pairs(node.output, ops.add):
        if not (offset := rest.made_by(ops.sub)):
            continue
        for x, factor in _pairs(scaled, ops.mul):
            if not any(
                _averaged(mean) is x and other is factor for mean, other in _pairs(offset["b"], ops.mul)
            ):
                continue
            for inverse, scale in [(factor, None), *_pairs(factor, ops.mul)]:
                if (spread := _Spread.of(_under(inverse, ops.reciprocal))) and _uncentred(spread.rows) is x:
                    return (spread.normalized() * scale if scale else spread.normalized()) + offset.input
    return None


def _silu(node: Node) -> Replacement:
    for x, gate in _pairs(node.output, ops.mul):
        if _under(gate, ops.sigmoid) is x and x.dtype == np.float32:
            result: Operand = fused.silu(x.type, input=x)
            return result
    return None


RULES: tuple[Rule, ...] = (_norm, _norm_as_keras_writes_it, _silu)
