"""Rules that find what converters have spelled out, and one kernel does: norms, and x * sigmoid(x)."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from litewebnn import ops
from litewebnn.backends.wasm import fused
from litewebnn.graph import Node, Operand, Operator
from litewebnn.graph.rewrite import Replacement, Rule


def _made_by(x: Operand | None, op: Operator) -> Node | None:
    """Converters reshape what they have for each row as they please, so this looks past that."""
    return x and (node.input if (node := x.made_by(ops.reshape)) else x).made_by(op)


def _pairs(x: Operand | None, op: Operator) -> Iterator[tuple[Operand, Operand]]:
    """The operands of the sum or the product that `x` is, in both orders."""
    if node := _made_by(x, op):
        a, b = node.inputs
        yield from [(a, b), (b, a)]


def _under(x: Operand | None, op: Operator) -> Operand | None:
    return node.input if (node := _made_by(x, op)) else None


def _is_column(x: Operand, rows: Operand) -> bool:
    return x.shape == (*rows.shape[:-1], 1)


def _averaged(x: Operand) -> Operand | None:
    """The operand whose rows have the means `x`."""
    node = _made_by(x, ops.reduce_mean)
    if not node or node.input.rank - 1 not in node["axes"]:
        return None
    return node.input if x.size * node.input.shape[-1] == node.input.size else None


def _uncentred(x: Operand) -> Operand | None:
    node = x.made_by(ops.sub)
    return node.input if node and _averaged(node["b"]) is node.input and _is_column(node["b"], x) else None


class _Spread(NamedTuple):
    """The root of the mean square of each of some rows, with epsilon."""

    rows: Operand
    epsilon: float

    @classmethod
    def of(cls, x: Operand | None) -> "_Spread | None":
        for variance, epsilon in _pairs(_under(x, ops.sqrt), ops.add):
            node = squares.made_by(ops.mul) if (squares := _averaged(variance)) else None
            if node and node.input is node["b"] and epsilon.data is not None and epsilon.size == 1:
                return cls(node.input, epsilon.data.item())
        return None

    def normalized(self) -> Operand:
        source = _uncentred(self.rows)
        result: Operand = fused.normalize(
            self.rows.type, input=source or self.rows, is_centred=bool(source), epsilon=self.epsilon
        )
        return result


def _norm(node: Node) -> Replacement:
    if node.op not in (ops.mul, ops.div) or node.output.dtype != np.float32:
        return None
    for x, other in [node.inputs] if node.op is ops.div else _pairs(node.output, ops.mul):
        spread = _Spread.of(other if node.op is ops.div else _under(other, ops.reciprocal))
        if spread and spread.rows is x and _is_column(other, x):
            return spread.normalized()
    return None


def _norm_as_keras_writes_it(node: Node) -> Replacement:
    """x * factor + (bias - mean * factor), where the factor is 1 over the deviation, and perhaps scaled."""
    if node.op is not ops.add or node.output.dtype != np.float32:
        return None
    for scaled, rest in _pairs(node.output, ops.add):
        offset = _made_by(rest, ops.sub) if scaled.made_by(ops.mul) else None
        for (x, factor), (mean, again) in product(
            _pairs(scaled, ops.mul), _pairs(offset and offset["b"], ops.mul)
        ):
            if not offset or _averaged(mean) is not x or rest.shape != factor.shape:
                continue
            if again is factor and _is_column(mean, x) and offset.output is rest:
                splits = [(factor, None), *(_pairs(factor, ops.mul) if factor.made_by(ops.mul) else ())]
            else:  # all that each row has is reshaped, which leaves room for just one bias
                is_flat = (reshaped := factor.made_by(ops.reshape)) and reshaped.input is again
                is_plain = is_flat and mean.shape == again.shape and not offset.input.rank
                splits = [(factor, None)] if is_plain else []
            for inverse, scale in splits:
                spread = _Spread.of(_under(inverse, ops.reciprocal))
                if spread and _uncentred(spread.rows) is x and _is_column(inverse, x):
                    return (spread.normalized() * scale if scale else spread.normalized()) + offset.input
    return None


def _silu(node: Node) -> Replacement:
    for x, gate in _pairs(node.output, ops.mul):
        if (
            node.op is ops.mul
            and (sigmoid := gate.made_by(ops.sigmoid))
            and sigmoid.input is x
            and x.dtype == np.float32
        ):
            result: Operand = fused.silu(x.type, input=x)
            return result
    return None


RULES: tuple[Rule, ...] = (_norm, _norm_as_keras_writes_it, _silu)
