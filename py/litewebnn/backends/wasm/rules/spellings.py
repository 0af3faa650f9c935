"""Rules for operators that have no kernel, but are a small step from some that have."""

import math
from collections.abc import Callable

import numpy as np

from litewebnn import ops
from litewebnn.backends.wasm.emitters.elementwise import INTEGERS
from litewebnn.backends.wasm.selection import has_kernel, is_bytes
from litewebnn.graph import Node, Operand, Operator, constant, shapes
from litewebnn.graph.dtypes import saturate
from litewebnn.graph.ir import as_list
from litewebnn.graph.rewrite import Replacement
from litewebnn.ops.indexing import in_range
from litewebnn.ops.movement import pad_by_gathers

Spelling = Callable[[Node, Operand], Replacement]
_SPELLINGS: dict[Operator, Spelling] = {
    ops.greater: lambda node, x: ops.lesser(node["b"], x),
    ops.greater_or_equal: lambda node, x: ops.lesser_or_equal(node["b"], x),
    ops.logical_not: lambda node, x: ops.equal(x, x.like(0)),
    ops.neg: lambda node, x: 0 - x,
    ops.leaky_relu: lambda node, x: ops.prelu(x, x.like(node["alpha"])),
    ops.elu: lambda node, x: ops.prelu(ops.elu(x), x.like(node["alpha"])),
    ops.linear: lambda node, x: x * node["alpha"] + node["beta"],
    ops.hard_sigmoid: lambda node, x: (x * node["alpha"] + node["beta"]).clamp(min_value=0, max_value=1),
    ops.softsign: lambda node, x: x / (abs(x) + 1),
}
_DEFINED = (ops.abs, ops.is_nan, ops.is_infinite, ops.softplus, ops.conv_transpose2d)
"""NumPy has kernels for these, but their definitions are quicker."""


def _spells(*kinds: Operator) -> Callable[[Spelling], Spelling]:
    def register(spell: Spelling) -> Spelling:
        _SPELLINGS.update(dict.fromkeys(kinds, spell))
        return spell

    return register


def respelled(node: Node) -> Replacement:
    if has_kernel(node):
        return None
    types = {x.dtype.name for x in node.inputs}
    if "float16" in types and node.op.webnn and node.op is not ops.cast:
        results = as_list(
            node.op(**node.mapped(lambda x: ops.cast(x, "float32") if x.dtype == np.float16 else x))
        )
        return [ops.cast_to(result, y.dtype) for result, y in zip(results, node.outputs)]
    fits_lanes = node.input.dtype in ("float32", *INTEGERS)
    if (spell := _SPELLINGS.get(node.op)) and (fits_lanes or not node.op.elementwise):
        return spell(node, node.input)
    is_defined = not node.op.compute or (node.op in _DEFINED and fits_lanes)
    return node.expand() if is_defined and node.op.define else None


def small_power(node: Node) -> Replacement:
    if (
        node.op is not ops.pow
        or node["b"].data is None
        or node["b"].size > 1
        or node.input.type != node.output.type
    ):
        return None
    x, exponent = node.input, node["b"].data.item()
    return x * x if exponent == 2 else x * x * x if exponent == 3 else None


@_spells(ops.clamp, ops.relu)
def _clamp(node: Node, x: Operand) -> Operand:
    low, high = (x.like(saturate(bound, x.dtype)) for bound in ops.bounds_of(node))
    return ops.min(ops.max(x, low), high)


@_spells(ops.sign)
def _sign(node: Node, x: Operand) -> Replacement:
    (sign,) = node.expand()
    return ops.where(ops.equal(x, x), sign, x) if x.dtype.kind == "f" else sign


@_spells(ops.reduce_sum, ops.reduce_mean, ops.reduce_max, ops.reduce_min)
def _reduction(node: Node, x: Operand) -> Replacement:
    if is_bytes(x) and node.op is not ops.reduce_sum:
        return ops.cast(node.again(input=ops.cast(x, "float32")), x.dtype)
    if x.dtype != np.float32:
        return None
    first, *rest = sorted(axis for axis in node["axes"] if x.shape[axis] > 1)
    return node.again(input=node.again(axes=rest if len(rest) == 1 else [first], keep_dimensions=True))


@_spells(ops.arg_max, ops.arg_min)
def _place(node: Node, x: Operand) -> Replacement:
    if x.dtype != np.float32 and not is_bytes(x):
        return None
    x = ops.cast_to(x, "float32")
    places = ops.arg_max(
        x if node.op is ops.arg_max else -x, node["axis"], keep_dimensions=node["keep_dimensions"]
    )
    return ops.cast_to(places, node.output.dtype)


@_spells(ops.softmax)
def _softmax(node: Node, x: Operand) -> Replacement:
    if x.dtype != np.float32:
        return None
    weights = ops.exp(x - x.reduce_max(axes=[node["axis"]], keep_dimensions=True))
    return weights / weights.reduce_sum(axes=[node["axis"]], keep_dimensions=True)


@_spells(ops.cumulative_sum)
def _running_sum(node: Node, x: Operand) -> Replacement:
    axis = node["axis"]
    if x.dtype != np.float32:
        return None
    if node["reversed"]:
        return ops.reverse(node.again(input=ops.reverse(x, axes=[axis]), reversed=False), axes=[axis])
    shifted = ops.pad(node.again(exclusive=False), shapes.replaced((0,) * x.rank, axis, 1), [0] * x.rank)
    return ops.cut(shifted, axis, 0, x.shape[axis])


@_spells(ops.pad)
def _mirrored(node: Node, x: Operand) -> Replacement:
    if node["mode"] == "constant" or x.dtype == object:
        return None
    return pad_by_gathers(x, node["beginning_padding"], node["ending_padding"], node["mode"])


def _places(indices: Operand, sizes: tuple[int, ...] | int) -> Operand | None:
    """An index that has been checked fits in 32 bits."""
    indices = ops.cast_to(indices, "int32") if indices.made_by(ops.require) else indices
    return in_range(indices, sizes) if indices.dtype == np.int32 or indices.is_constant else None


@_spells(ops.gather_nd, ops.scatter_nd)
def _at_coordinates(node: Node, x: Operand) -> Replacement:
    indices = node["indices"]
    *picks, depth = indices.shape
    if depth == 1 and node.op is ops.gather_nd:
        return ops.gather(x, ops.reshape(indices, picks))
    if depth == 1 or not (places := _places(indices, x.shape[:depth])):
        return None
    first, *others = ops.split(places, depth, axis=places.rank - 1)
    for size, place in zip(x.shape[1:], others):
        first = first * size + place
    rows = ops.reshape(x, [math.prod(x.shape[:depth]), *x.shape[depth:]])
    return ops.reshape(node.again(input=rows, indices=first), node.output.shape)


@_spells(ops.gather_elements, ops.scatter_elements)
def _at_elements(node: Node, x: Operand) -> Replacement:
    (outer, size, inner), indices = shapes.around(x.shape, node["axis"]), node["indices"]
    if not (places := _places(indices, size)):
        return None
    starts = constant(np.add.outer(np.arange(outer) * size * inner, np.arange(inner))[:, None], "int32")
    flat = ops.reshape(ops.around(places, node["axis"]) * inner + starts, [indices.size, 1])
    cells = ops.reshape(x, [x.size])
    if node.op is ops.gather_elements:
        return ops.reshape(ops.gather_nd(cells, flat), indices.shape)
    return ops.reshape(ops.scatter_nd(cells, flat, ops.reshape(node["updates"], [indices.size])), x.shape)
