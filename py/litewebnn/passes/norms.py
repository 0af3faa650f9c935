"""Rules that find what converters have spelled out, and one kernel does: the norm of each row."""

from collections.abc import Iterator

import numpy as np

from litewebnn import ops
from litewebnn.graph import Node, Operand, Operator
from litewebnn.graph.rewrite import Replacement, Rule, rule_for
from litewebnn.passes import fused


def _made_by(x: Operand, op: Operator) -> Node | None:
    """The node of `op` that makes `x`, perhaps through a reshape: converters reshape per-row values as they please."""
    reshape = x.made_by(ops.reshape)
    return (reshape.input if reshape else x).made_by(op)


def _pairs(node: Node | None) -> Iterator[tuple[Operand, Operand]]:
    """The operands of a sum or a product, in both orders."""
    if node:
        a, b = node.inputs
        yield from [(a, b), (b, a)]


def _is_column(x: Operand, rows: Operand) -> bool:
    return x.shape == (*rows.shape[:-1], 1)


def _averaged(x: Operand) -> Operand | None:
    """The operand whose rows have the means `x`."""
    node = _made_by(x, ops.reduce_mean)
    if not node or node.input.rank - 1 not in node["axes"]:
        return None
    return node.input if x.size * node.input.shape[-1] == node.input.size else None


def _uncentred(rows: Operand) -> Operand | None:
    """The x of x - mean(x)."""
    node = rows.made_by(ops.sub)
    return node.input if node and _averaged(node["b"]) is node.input and _is_column(node["b"], rows) else None


def _norm_by(divisor: Operand) -> tuple[Operand, Operand] | None:
    """If `divisor` is sqrt(mean(rows * rows) + epsilon): the rows, and one node that divides them by it."""
    root = _made_by(divisor, ops.sqrt)
    for variance, epsilon in _pairs(_made_by(root.input, ops.add) if root else None):
        squares = _averaged(variance)
        square = squares.made_by(ops.mul) if squares else None
        if square and square.input is square["b"] and epsilon.data is not None and epsilon.size == 1:
            rows, source = square.input, _uncentred(square.input)
            options = {"is_centred": bool(source), "epsilon": epsilon.data.item()}
            return rows, fused.normalize(rows.type, input=source or rows, **options)
    return None


def _norm_times(factor: Operand) -> tuple[Operand, Operand] | None:
    """What `_norm_by` gives, if `factor` is 1 over such a divisor."""
    inverse = _made_by(factor, ops.reciprocal)
    return _norm_by(inverse.input) if inverse else None


@rule_for(ops.div, ops.mul)
def _norm(node: Node) -> Replacement:
    if node.op is ops.div:
        tries = [(node.input, node["b"], _norm_by(node["b"]))]
    else:
        tries = [(x, factor, _norm_times(factor)) for x, factor in _pairs(node)]
    for x, column, found in tries:
        if found and found[0] is x and _is_column(column, x) and x.dtype == np.float32:
            return found[1]
    return None


@rule_for(ops.add)
def _norm_as_keras_writes_it(node: Node) -> Replacement:
    """x * factor + (bias - mean * factor), where the factor is 1 over the deviation, and perhaps scaled."""
    if node.output.dtype != np.float32:
        return None
    for scaled, rest in _pairs(node):
        for x, factor in _pairs(scaled.made_by(ops.mul)):
            if (bias := _bias_of(rest, x, factor)) and (norm := _scaled_norm(x, factor)):
                return norm + bias
    return None


def _bias_of(rest: Operand, x: Operand, factor: Operand) -> Operand | None:
    """The bias, if `rest` is bias - mean(x) * factor."""
    offset = _made_by(rest, ops.sub)
    if not offset or rest.shape != factor.shape:
        return None
    reshape = factor.made_by(ops.reshape)
    for mean, again in _pairs(_made_by(offset["b"], ops.mul)):
        is_plain = again is factor and _is_column(mean, x) and offset.output is rest
        # Or all that each row has is flat, which allows just one bias.
        is_flat = reshape and again is reshape.input and mean.shape == again.shape and not offset.input.rank
        if _averaged(mean) is x and (is_plain or is_flat):
            return offset.input
    return None


def _scaled_norm(x: Operand, factor: Operand) -> Operand | None:
    """(x - mean(x)) * factor, if the factor is 1 over the deviation, perhaps times a scale."""
    for inverse, scale in [(factor, None), *_pairs(factor.made_by(ops.mul))]:
        if _is_column(inverse, x) and (found := _norm_times(inverse)):
            rows, norm = found
            if _uncentred(rows) is x:
                return norm * scale if scale else norm
    return None


RULES: tuple[Rule, ...] = (_norm, _norm_as_keras_writes_it)
