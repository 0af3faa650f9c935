"""Rules for operators that have no kernel, but are a small step from some that have."""

import math
from collections.abc import Callable

import numpy as np

from litewebnn import ops
from litewebnn.backends.wasm import fused
from litewebnn.backends.wasm.emitters.elementwise import INTEGERS, WIDE, broadcast
from litewebnn.backends.wasm.emitters.folds import FOLDED
from litewebnn.backends.wasm.selection import is_bytes
from litewebnn.graph import Node, Operand, constant, shapes
from litewebnn.graph.dtypes import name_of, saturate
from litewebnn.graph.ir import as_list
from litewebnn.graph.options import arrange
from litewebnn.graph.rewrite import Replacement, rule_for
from litewebnn.ops.indexing import in_range
from litewebnn.ops.movement import pad_by_gathers
from litewebnn.passes.table import OperatorTable
from litewebnn.passes.workarounds import index_rows

Spelling = Callable[[Node, Operand], Replacement]
_SPELLINGS = OperatorTable[Spelling](
    {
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
)
_DEFINED = (ops.abs, ops.is_nan, ops.is_infinite, ops.softplus, ops.conv_transpose2d, ops.unpack)
"""The operators whose definitions run quicker on the kernels than NumPy computes them."""


def respelled(node: Node) -> Replacement:
    """A node that has no kernel, in operators that are nearer to having one."""
    types = {name_of(x.dtype) for x in node.inputs}
    if "float16" in types and node.op.webnn and node.op is not ops.cast:
        results = as_list(
            node.op(**node.mapped(lambda x: ops.cast(x, "float32") if x.dtype == np.float16 else x))
        )
        return [ops.cast_to(result, y.dtype) for result, y in zip(results, node.outputs)]
    if node.op.elementwise and not broadcast(node):
        return _in_four_loops(node)
    is_usual = node.input.dtype in ("float32", *INTEGERS, *WIDE)
    if (spell := _SPELLINGS.get(node.op)) and (is_usual or not node.op.elementwise):
        return spell(node, node.input)
    is_defined = not node.op.compute or (node.op in _DEFINED and is_usual)
    return node.expand() if is_defined and node.op.define else None


def _in_four_loops(node: Node) -> Operand:
    """Repeat the inputs along all axes but the first three, which are then one loop."""
    shape = node.output.shape

    def repeated(x: Operand) -> Operand:
        own = shapes.at_rank(x.shape, len(shape))
        return ops.expand(x, own[:3] + shape[3:]) if math.prod(own[3:]) > 1 else x

    return node.again(**node.mapped(repeated))


@rule_for(ops.mul)
def silu(node: Node) -> Replacement:
    if node.output.dtype != np.float32:
        return None
    for x, gate in node.inputs, node.inputs[::-1]:
        if (sigmoid := gate.made_by(ops.sigmoid)) and sigmoid.input is x:
            result: Operand = fused.silu(x.type, input=x)
            return result
    return None


@_SPELLINGS.of(ops.clamp, ops.relu)
def _clamp(node: Node, x: Operand) -> Operand:
    low, high = (x.like(saturate(bound, x.dtype)) for bound in ops.bounds_of(node))
    return ops.min(ops.max(x, low), high)


@_SPELLINGS.of(ops.sign)
def _sign(node: Node, x: Operand) -> Replacement:
    (sign,) = node.expand()
    return ops.where(ops.equal(x, x), sign, x) if x.dtype.kind == "f" else sign


@_SPELLINGS.of(ops.erf)
def _erf(node: Node, x: Operand) -> Operand:
    """The error function, from the tail that GELU has, and by Taylor's series near zero, as in `ops/special.py`."""
    far, square, series = abs(x).clamp(max_value=6) * -math.sqrt(2), x * x, x.like(0)
    for n in reversed(range(6)):
        series = series * square + (-1) ** n * 2 / math.sqrt(math.pi) / (math.factorial(n) * (2 * n + 1))
    return ops.where(
        ops.lesser(square, x.like(1 / 4)), series * x, (1 - 2 * ops.gelu(far) / far) * ops.sign(x)
    )


@_SPELLINGS.of(ops.l2_pool2d)
def _l2_pool(node: Node, x: Operand) -> Operand:
    """The padding's zeros count in this average, so all windows have one size."""
    top, bottom, left, right = node["padding"]
    before, after = (
        arrange((0, *pair, 0), "nhwc", node["layout"]) for pair in ((top, left), (bottom, right))
    )
    options = {**node.arguments, "input": ops.pad(x * x, before, after), "padding": (0, 0, 0, 0)}
    return ops.sqrt(ops.average_pool2d(**options) * math.prod(node["window_dimensions"]))


@_SPELLINGS.of(ops.top_k)
def _top_k(node: Node, x: Operand) -> Replacement:
    dtype = "float32" if x.dtype.kind == "f" else "int32"
    if not np.can_cast(x.dtype, dtype):
        return None
    values, places = ops.top_k(ops.cast(x, dtype), node["k"])
    return [ops.cast(values, x.dtype), places]


def _as_wider_integers(node: Node, x: Operand) -> Replacement:
    """Compute in wider integers. The cast back wraps around, as the narrow ones would have."""
    if x.dtype not in (*INTEGERS, *WIDE):
        return None
    return ops.cast(node.again(input=ops.cast(x, "int64" if x.dtype == np.uint32 else "int32")), x.dtype)


@_SPELLINGS.of(ops.reduce_sum, ops.reduce_mean, ops.reduce_product, ops.reduce_max, ops.reduce_min)
def _reduction(node: Node, x: Operand) -> Replacement:
    if is_bytes(x) and node.op in (ops.reduce_max, ops.reduce_min):
        return ops.cast(node.again(input=ops.cast(x, "float32")), x.dtype)
    if x.dtype not in ("float32", *FOLDED):
        return _as_wider_integers(node, x)
    first, *rest = sorted(axis for axis in node["axes"] if x.shape[axis] > 1)
    return node.again(input=node.again(axes=rest if len(rest) == 1 else [first], keep_dimensions=True))


@_SPELLINGS.of(ops.arg_max, ops.arg_min)
def _place(node: Node, x: Operand) -> Replacement:
    if node.output.dtype == np.int64:
        return ops.cast(node.again(output_data_type="int32"), "int64")
    if x.dtype in ("int32", *WIDE):
        extreme = ops.reduce_max if node.op is ops.arg_max else ops.reduce_min
        is_extreme = ops.equal(x, extreme(x, axes=[node["axis"]], keep_dimensions=True))
        return ops.arg_max(**{**node.arguments, "input": is_extreme})
    if x.dtype != np.float32 and not is_bytes(x):
        return None
    x = ops.cast_to(x, "float32")
    return ops.arg_max(**{**node.arguments, "input": x if node.op is ops.arg_max else -x})


@_SPELLINGS.of(ops.softmax)
def _softmax(node: Node, x: Operand) -> Replacement:
    if x.dtype != np.float32:
        return None
    weights = ops.exp(x - x.reduce_max(axes=[node["axis"]], keep_dimensions=True))
    return weights / weights.reduce_sum(axes=[node["axis"]], keep_dimensions=True)


@_SPELLINGS.of(ops.cumulative_sum)
def _running_sum(node: Node, x: Operand) -> Replacement:
    axis = node["axis"]
    if x.dtype not in ("float32", *FOLDED):
        return _as_wider_integers(node, x)
    if node["reversed"]:
        return ops.reverse(node.again(input=ops.reverse(x, axes=[axis]), reversed=False), axes=[axis])
    shifted = ops.pad(node.again(exclusive=False), shapes.replaced((0,) * x.rank, axis, 1), [0] * x.rank)
    return ops.cut(shifted, axis, 0, x.shape[axis])


@_SPELLINGS.of(ops.pad)
def _mirrored(node: Node, x: Operand) -> Replacement:
    if node["mode"] == "constant" or x.dtype == object:
        return None
    return pad_by_gathers(x, node["beginning_padding"], node["ending_padding"], node["mode"])


def _places(indices: Operand, sizes: tuple[int, ...] | int) -> Operand:
    """An index that has been checked fits in 32 bits."""
    indices = ops.cast_to(indices, "int32") if indices.made_by(ops.require) else indices
    return in_range(indices, sizes)


@_SPELLINGS.of(ops.gather)
def _at_unsigned_indices(node: Node, x: Operand) -> Replacement:
    indices = node["indices"]
    return node.again(indices=ops.cast(indices, "int64")) if indices.dtype == np.uint32 else None


@_SPELLINGS.of(ops.gather_nd, ops.scatter_nd)
def _at_coordinates(node: Node, x: Operand) -> Replacement:
    indices = node["indices"]
    *picks, depth = indices.shape
    if depth == 1 and node.op is ops.gather_nd:
        return ops.gather(x, ops.reshape(indices, picks))
    if depth == 1:
        return node.again(indices=ops.cast(indices, "int64")) if indices.dtype == np.uint32 else None
    return index_rows(node, _places(indices, x.shape[:depth]))


@_SPELLINGS.of(ops.gather_elements, ops.scatter_elements)
def _at_elements(node: Node, x: Operand) -> Replacement:
    (outer, size, inner), indices = shapes.around(x.shape, node["axis"]), node["indices"]
    places = _places(indices, size)
    starts = constant(np.add.outer(np.arange(outer) * size * inner, np.arange(inner))[:, None], "int32")
    flat = ops.reshape(ops.around(places, node["axis"]) * inner + starts, [indices.size, 1])
    cells = ops.reshape(x, [x.size])
    if node.op is ops.gather_elements:
        return ops.reshape(ops.gather_nd(cells, flat), indices.shape)
    return ops.reshape(ops.scatter_nd(cells, flat, ops.reshape(node["updates"], [indices.size])), x.shape)
