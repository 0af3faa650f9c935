"""Rules for operators that have no shader, but are a small step from some that have."""

import math
from collections.abc import Callable, Hashable
from itertools import accumulate

import numpy as np

from litewebnn import ops
from litewebnn.backends.webgpu import fused
from litewebnn.backends.webgpu.device import Target
from litewebnn.backends.webgpu.formulas import has_formula
from litewebnn.backends.webgpu.kernels.registry import enough
from litewebnn.backends.webgpu.kernels.rows import REDUCTIONS
from litewebnn.backends.webgpu.shader import MOST_READ
from litewebnn.graph import Node, Operand, constant, shapes
from litewebnn.graph.ir import as_list
from litewebnn.graph.rewrite import Replacement, Rule, rule_for
from litewebnn.ops.movement import pad_by_gathers
from litewebnn.ops.resampling import neighbours
from litewebnn.passes import fit, windows, workarounds
from litewebnn.passes.table import OperatorTable

Spelling = Callable[[Node, Operand], Replacement]
_SPELLINGS = OperatorTable[Spelling](
    {
        ops.gather_elements: lambda node, x: workarounds.index_flat(node),
        ops.scatter_elements: lambda node, x: workarounds.index_flat(node),
        ops.softmax: lambda node, x: fused.finite_softmax(x.type, input=_finite(x), axis=node["axis"]),
        ops.scan: lambda node, x: ops.as_loop(node) if ops.is_loop(node) else node.expand(),
    }
)
_HAS_A_KERNEL = (ops.update_slice,)
_COMPUTE_IN_32_BITS = (
    *REDUCTIONS,
    *(ops.conv2d, ops.conv_transpose2d, ops.matmul, ops.softmax, ops.interpolate, ops.cumulative_sum),
    *(ops.average_pool2d, ops.l2_pool2d),
)
_LONGEST_LINE, _PIECE = 4096, 512
"""A workgroup takes too long over a longer line, so its pieces are reduced first."""


def respelled(node: Node) -> Replacement:
    if spell := _SPELLINGS.get(node.op):
        return spell(node, node.input)
    return (
        node.expand() if node.op.define and not has_formula(node) and node.op not in _HAS_A_KERNEL else None
    )


def in_32_bits(node: Node) -> Replacement:
    if node.op not in _COMPUTE_IN_32_BITS or node.input.dtype.itemsize == 4:
        return None
    return fit.widened(node, "float32" if node.input.dtype.kind == "f" else "int32")


def in_pieces(node: Node, target: Target) -> Replacement:
    """A table that is too large to bind is looked up a few of its columns at a time."""
    table = node.input
    if node.op is not ops.gather or not table.is_constant or table.nbytes <= target.binding_bytes:
        return None
    if node["axis"] == table.rank - 1 or table.shape[-1] == 1:
        return None
    half = table.shape[-1] // 2
    pieces = (ops.cut(table, table.rank - 1, *span) for span in ((0, half), (half, table.shape[-1] - half)))
    return ops.concat([node.again(input=piece) for piece in pieces], node.output.rank - 1)


def shared_numbers() -> Rule:
    """A rule that makes one operand of equal numbers, so that `tidy.repeats` finds what is computed twice."""
    seen: dict[Hashable, Operand] = {}

    def first(x: Operand) -> Operand:
        return seen.setdefault((x.type, x.data.tobytes()), x) if x.data is not None and x.size == 1 else x

    def rule(node: Node) -> Replacement:
        if not node.op.elementwise or all(first(x) is x for x in node.inputs):
            return None
        return Node(node.op, node.mapped(first), node.types).outputs

    return rule


def _finite(x: Operand, depth: int = 4) -> Operand:
    """WGSL leaves arithmetic on infinities open, so a mask loses its -inf before it is added."""
    node = x.made_by(ops.add, ops.reshape, ops.clamp) if depth and not x.is_constant else None
    if node:
        return node.again(**node.mapped(lambda term: _finite(term, depth - 1)))
    if x.is_constant:
        return ops.max(x, x.like(-(2.0**124)))
    result: Operand = fused.finite(x.type, input=x)
    return result


@_SPELLINGS.of(ops.clamp)
def _open_clamp(node: Node, x: Operand) -> Replacement:
    low, high = ops.bounds_of(node)
    if low == -math.inf:
        return ops.min(x, x.like(high))
    return ops.max(x, x.like(low)) if high == math.inf else None


@_SPELLINGS.of(ops.split)
def _slices(node: Node, x: Operand) -> Replacement:
    sizes = node["splits"]
    return [ops.cut(x, node["axis"], end - size, size) for size, end in zip(sizes, accumulate(sizes))]


@_SPELLINGS.of(ops.concat)
def _few_at_a_time(node: Node, x: Operand) -> Replacement:
    if len(node.inputs) <= MOST_READ:
        return None
    starts = range(0, len(node.inputs), MOST_READ)
    return node.again(inputs=[node.again(inputs=node.inputs[i : i + MOST_READ]) for i in starts])


@_SPELLINGS.of(ops.pad)
def _mirrored(node: Node, x: Operand) -> Replacement:
    if node["mode"] == "constant":
        return None
    return pad_by_gathers(x, node["beginning_padding"], node["ending_padding"], node["mode"])


@_SPELLINGS.of(ops.gather_nd, ops.scatter_nd)
def _at_coordinates(node: Node, x: Operand) -> Replacement:
    indices = node["indices"]
    *picks, depth = indices.shape
    if depth > 1:
        return workarounds.index_rows(node, ops.in_range(indices, x.shape[:depth]))
    return ops.gather(x, ops.reshape(indices, picks)) if node.op is ops.gather_nd else None


@_SPELLINGS.of(ops.interpolate)
def _blend(node: Node, x: Operand) -> Replacement:
    table = constant(np.stack(neighbours(node["positions"], x.shape[node["axis"]]), 1), "float32")
    return as_list(fused.blend(*node.types, input=x, table=table, axis=node["axis"]))


@_SPELLINGS.of(ops.conv_transpose2d)
def _by_phases(node: Node, x: Operand) -> Replacement:
    if (node["groups"], *node["dilations"]) != (1, 1, 1):
        return node.expand()
    return windows.trimmed(windows.interleaved(windows.phases_together(node), node["strides"]), node)


@_SPELLINGS.of(*REDUCTIONS)
def _along_one_line(node: Node, x: Operand) -> Replacement:
    axes, y = sorted(axis for axis in node["axes"] if x.shape[axis] > 1), node.output
    if not axes:
        return ops.reshape(x, y.shape)
    if len(axes) < len(node["axes"]):
        return ops.reshape_to(node.again(axes=axes), y.shape)
    outer, size, inner = shapes.around(x.shape, min(axes), max(axes))
    if outer * inner != y.size:  # an axis that stays lies between them
        x = ops.transpose(x, permutation=[*(axis for axis in range(x.rank) if axis not in axes), *axes])
        return ops.reshape(node.again(input=ops.reshape(x, [y.size, x.size // y.size]), axes=[1]), y.shape)
    if size <= _LONGEST_LINE or y.size >= _LONGEST_LINE:
        return None
    op, count = ops.reduce_sum if node.op is ops.reduce_mean else node.op, enough(size, _PIECE)
    lines, missing = ops.reshape(x, [outer, size, inner]), -size % _PIECE
    if op in (ops.reduce_max, ops.reduce_min):  # an element that is there twice changes nothing
        lines = ops.concat([lines, ops.cut(lines, 1, 0, missing)], 1) if missing else lines
    else:
        lines = ops.pad(lines, [0, 0, 0], [0, missing, 0], value=int(op is ops.reduce_product))
    pieces = op(ops.reshape(lines, [outer, count, _PIECE, inner]), axes=[2])
    total = ops.reshape(op(pieces, axes=[1]), y.shape)
    return total / size if node.op is ops.reduce_mean else total


@rule_for(ops.is_nan)
def masked_rows(node: Node) -> Replacement:
    """PyTorch finds a wholly masked row by its softmax's NaN. Ours gives none, so the test looks at the logits."""
    part = node.input.made_by(ops.slice)
    if not (softmax := (part or node).input.made_by(ops.softmax)):
        return None
    logits = softmax.input
    peaks = logits.reduce_max(axes=[softmax["axis"]], keep_dimensions=True)
    is_masked = peaks.lesser(peaks.like(np.finfo(logits.dtype).min)).expand(logits.shape)
    return part.again(input=is_masked) if part else is_masked
