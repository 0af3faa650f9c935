"""Emitters for operators that treat each element alone, or a row of them, and rules that bring others to those."""

import numpy as np

from litewebnn import ops
from litewebnn.backends.wasm.records import (
    Along,
    At,
    Binary,
    Check,
    Function,
    Mixed,
    Operation,
    Term,
    Type,
    Unary,
)
from litewebnn.backends.wasm.selection import Step, View, Work, emits, is_float, nest, steps_of
from litewebnn.graph import Dims, Node, Operand, constant, shapes
from litewebnn.graph.dtypes import saturate
from litewebnn.graph.rewrite import Replacement
from litewebnn.passes.epilogues import Chain

_ARITHMETIC = "add sub mul div max min".split()
_RELATIONS = "equal not_equal lesser lesser_or_equal logical_and logical_or logical_xor".split()
_INTEGERS = ("int32", "int8", "uint8")
_INT32 = np.dtype(np.int32)


def respelled(node: Node) -> Replacement:
    """The rewrite rule for operators that have no kernel, but are a small step from one that has."""
    op, x = node.op, node.input
    if op in (ops.greater, ops.greater_or_equal):
        return (ops.lesser if op is ops.greater else ops.lesser_or_equal)(node["b"], x)
    if op is ops.logical_not:
        return ops.equal(x, x.like(0))
    if op in (ops.reduce_max, ops.reduce_min) and x.dtype in ("int8", "uint8") and x.size:
        return ops.cast(node.again(input=ops.cast(x, "float32")), x.dtype)
    if x.dtype not in _INTEGERS:
        return None
    if op in (ops.clamp, ops.relu):
        low, high = (x.like(saturate(bound, x.dtype)) for bound in ops.bounds_of(node))
        return ops.min(ops.max(x, low), high)
    return 0 - x if op is ops.neg else node.expand() if op in (ops.abs, ops.sign) else None


def type_of(x: Operand) -> Type:
    return Type[x.dtype.name.upper()]


def _broadcast(node: Node) -> list[Dims]:
    """The sizes of four loops over the output, and each input's steps in them."""
    shape = node.output.shape
    return nest(shape, *(steps_of(shapes.at_rank(x.shape, len(shape))) for x in node.inputs), depth=4)


@emits(*(function.name.lower() for function in Function), "relu", when=[is_float])
def _unary(node: Node, chain: Chain) -> Work:
    is_clamp = node.op in (ops.relu, ops.clamp)
    function = Function.CLAMP if is_clamp else Function[node.op.name.upper()]
    low, high = ops.bounds_of(node) if is_clamp else chain.clamp()
    return [Step("unary", Unary(node.input, chain.result, function, node.output.size, low, high))]


@emits(*_ARITHMETIC, "pow", "prelu", when=[is_float, _broadcast])
def _binary(node: Node, chain: Chain) -> Work:
    (a, b), (sizes, a_steps, b_steps), (low, high) = node.inputs, _broadcast(node), chain.clamp()
    operation = Operation[node.op.name.upper()]
    return [Step("binary", Binary(a, b, chain.result, operation, sizes, a_steps, b_steps, low, high))]


def _fits_lanes(node: Node) -> bool:
    """The kernel works in 32 bits, and so takes int64 only to cast it from or to other integers."""
    types = {x.dtype.name for x in (*node.inputs, node.output)}
    return types <= {"float32", *_INTEGERS} or (node.op is ops.cast and types <= {"int64", *_INTEGERS})


@emits(*_ARITHMETIC, when=[lambda node: node.input.dtype in _INTEGERS, _broadcast])
@emits(*_RELATIONS, "where", "cast", when=[_fits_lanes, _broadcast])
def _mixed(node: Node, chain: Chain) -> Work:
    sizes, *steps = _broadcast(node)
    terms = (
        Term(x, type_of(x), tuple(step * x.dtype.itemsize for step in own))
        for x, own in zip(node.inputs, steps)
    )
    return [
        Step(
            "mixed", Mixed(node.output, type_of(node.output), Operation[node.op.name.upper()], sizes, *terms)
        )
    ]


def _reduced(node: Node) -> Dims:
    """The input as [outer, size, inner], if the axes that it loses are neighbours."""
    axes = [axis for axis in node["axes"] if node.input.shape[axis] > 1]
    outer, size, inner = (
        shapes.around(node.input.shape, min(axes), max(axes)) if axes else (1, 1, node.input.size)
    )
    return (outer, size, inner) if outer * inner == node.output.size else ()


_REDUCTIONS = {"reduce_sum": "sum", "reduce_mean": "sum", "reduce_max": "largest", "reduce_min": "smallest"}


@emits(*_REDUCTIONS, when=[is_float, _reduced])
def _reduction(node: Node, chain: Chain) -> Work:
    outer, size, inner = _reduced(node)
    divisor = size if node.op is ops.reduce_mean else 1
    return [Step(_REDUCTIONS[node.op.name], Along(node.input, node.output, outer, size, inner, divisor))]


@emits("softmax", when=[is_float, lambda node: shapes.around(node.input.shape, node["axis"])[2] == 1])
def _softmax(node: Node, chain: Chain) -> Work:
    outer, size, inner = shapes.around(node.input.shape, node["axis"])
    return [Step("softmax", Along(node.input, node.output, outer, size, inner))]


@emits("require", when=[lambda node: all(saturate(n, _INT32) == n for n in (node["least"], *node["most"]))])
def _check(node: Node, chain: Chain) -> Work:
    x, most = node.input, constant(node["most"], _INT32)
    return [
        Step("check", Check(x, type_of(x), x.size, node["least"], most, most.size)),
        View(node.output, At(x)),
    ]
