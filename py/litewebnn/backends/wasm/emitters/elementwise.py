"""Emitters for operators that treat each element alone."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from litewebnn import ops
from litewebnn.backends.wasm.emitters.movement import Box, copy
from litewebnn.backends.wasm.records import At, Binary, Check, Function, Mixed, Operation, Term, Unary
from litewebnn.backends.wasm.selection import (
    ELEMENT,
    Step,
    Work,
    emits,
    is_float,
    nest,
    type_of,
)
from litewebnn.graph import Dims, Node, Operand, constant, shapes
from litewebnn.graph.dtypes import name_of, saturate
from litewebnn.passes.assembly import View
from litewebnn.passes.epilogues import Chain
from litewebnn.passes.strides import steps_of

INTEGERS = ("int32", "int8", "uint8")
WIDE = ("int64", "uint32", "int16", "uint16")
"""The integers that go one at a time."""
_ARITHMETIC = "add sub mul div max min".split()
_RELATIONS = "equal not_equal lesser lesser_or_equal logical_and logical_or logical_xor".split()
_INT32 = np.dtype(np.int32)
_LONG_ROW = 256


def broadcast(node: Node) -> Sequence[Dims]:
    """The sizes of four loops over the output, and each input's steps in them."""
    return _loops(node.output.shape, *[x.shape for x in node.inputs])


@lru_cache(256)
def _loops(shape: Dims, *inputs: Dims) -> Sequence[Dims]:
    return nest(shape, *(steps_of(shapes.at_rank(own, len(shape))) for own in inputs), depth=4)


def long_loops(node: Node) -> tuple[list[Step], Dims, list[tuple[Operand, Dims]]]:
    """`broadcast`, as the steps to do first, the sizes, and each input with its steps.

    A short row that all of a picture's pixels meet is repeated first, so that the innermost loop is long.
    """
    sizes, *steps = broadcast(node)
    (*outer, rows, row), terms = sizes, [*zip(node.inputs, steps)]
    times = max(count for count in range(1, 2 + _LONG_ROW // row) if rows % count == 0)
    if (
        row >= _LONG_ROW // 4
        or rows < 8 * times
        or any(own[2:] != (row, 1) and (x.size, *own[2:]) != (row, 0, 1) for x, own in terms)
    ):
        return [], sizes, terms
    repeated = {x: Operand((times, row), x.dtype) for x in node.inputs if x.size == row}
    before = [copy(Box(At(x), [0, 1], At(y), y.shape)) for x, y in repeated.items()]
    terms = [(repeated.get(x, x), (*own[:2], own[2] * times, 1)) for x, own in terms]
    return before, (*outer, rows // times, row * times), terms


@emits(
    *(function.name.lower() for function in Function),
    "relu",
    when=[is_float, lambda node: node["alpha"] in (None, 1)],
)
def _unary(node: Node, chain: Chain) -> Work:
    is_clamp = node.op in (ops.relu, ops.clamp)
    function = Function.CLAMP if is_clamp else Function[node.op.name.upper()]
    low, high = ops.bounds_of(node) if is_clamp else chain.clamp()
    cost = ELEMENT * node.output.size * (4 if function >= Function.EXP else 1)
    return [Step("unary", Unary(node.input, chain.result, function, node.output.size, low, high), cost)]


@emits(*_ARITHMETIC, "pow", "prelu", when=[is_float, broadcast])
def _binary(node: Node, chain: Chain) -> Work:
    (before, sizes, ((a, a_steps), (b, b_steps))), (low, high) = long_loops(node), chain.clamp()
    operation = Operation[node.op.name.upper()]
    cost = ELEMENT * node.output.size * (12 if node.op is ops.pow else 1)
    return [
        *before,
        Step("binary", Binary(a, b, chain.result, operation, sizes, a_steps, b_steps, low, high), cost),
    ]


def _fits_lanes(node: Node) -> bool:
    """The kernel works in 32 bits, and so takes int64 and float16 only to cast them from or to their own kind."""
    types = {name_of(x.dtype) for x in (*node.inputs, node.output)}
    is_other_width = types <= {"int64", *INTEGERS} or types == {"float16", "float32"}
    return types <= {"float32", *INTEGERS} or (node.op is ops.cast and is_other_width)


def _is_wide(node: Node) -> bool:
    """The kernel `wide` works in int64, and takes floats only to cast them."""
    types = {name_of(x.dtype) for x in (*node.inputs, node.output)}
    others = {*INTEGERS, "float32"} if node.op is ops.cast else {*INTEGERS}
    return not types.isdisjoint(WIDE) and types <= {*WIDE, *others}


@emits(*_ARITHMETIC, when=[lambda node: node.input.dtype in (*INTEGERS, *WIDE), broadcast])
@emits(*_RELATIONS, "where", "cast", when=[lambda node: _fits_lanes(node) or _is_wide(node), broadcast])
def _mixed(node: Node, chain: Chain) -> Work:
    sizes, *steps = broadcast(node)
    terms = (
        Term(x, type_of(x), tuple(step * x.dtype.itemsize for step in own))
        for x, own in zip(node.inputs, steps)
    )
    record = Mixed(node.output, type_of(node.output), Operation[node.op.name.upper()], sizes, *terms)
    kernel, cost = ("mixed", 2 * ELEMENT) if _fits_lanes(node) else ("wide", 8 * ELEMENT)
    return [Step(kernel, record, cost * node.output.size)]


@emits("require", when=[lambda node: all(saturate(n, _INT32) == n for n in (node["least"], *node["most"]))])
def _check(node: Node, chain: Chain) -> Work:
    x, most = node.input, constant(node["most"], _INT32)
    return [
        Step("check", Check(x, type_of(x), x.size, node["least"], most, most.size)),
        View(node.output, At(x)),
    ]
