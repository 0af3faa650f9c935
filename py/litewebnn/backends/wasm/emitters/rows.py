"""Emitters for operators that work along one axis."""

import numpy as np

from litewebnn import ops
from litewebnn.backends.wasm.records import Along, Interpolation, MaskedRows, Normalization
from litewebnn.backends.wasm.selection import ELEMENT, Step, Work, emits, is_float
from litewebnn.graph import Dims, Node, constant, shapes
from litewebnn.ops.resampling import neighbours
from litewebnn.passes.epilogues import Chain

_REDUCTIONS = {"reduce_sum": "sum", "reduce_mean": "sum", "reduce_max": "largest", "reduce_min": "smallest"}


def reduced(node: Node) -> Dims:
    """The input as [outer, size, inner], if the axes that it loses are neighbours."""
    axes = [axis for axis in node["axes"] if node.input.shape[axis] > 1]
    outer, size, inner = (
        shapes.around(node.input.shape, min(axes), max(axes)) if axes else (1, 1, node.input.size)
    )
    return (outer, size, inner) if outer * inner == node.output.size else ()


@emits(*_REDUCTIONS, when=[is_float, reduced])
def _reduction(node: Node, chain: Chain) -> Work:
    outer, size, inner = reduced(node)
    record = Along(node.input, node.output, outer, size, inner, size if node.op is ops.reduce_mean else 1)
    return [Step(_REDUCTIONS[node.op.name], record, ELEMENT // 2 * node.input.size)]


def _along(kernel: str, node: Node, cost: int = ELEMENT) -> Work:
    outer, size, inner = shapes.around(node.input.shape, node["axis"])
    return [Step(kernel, Along(node.input, node.output, outer, size, inner), cost * node.input.size)]


@emits("softmax", when=[is_float, lambda node: shapes.around(node.input.shape, node["axis"])[2] == 1])
def _softmax(node: Node, chain: Chain) -> Work:
    return _along("softmax", node, 4 * ELEMENT)


@emits("arg_max", when=[lambda node: node.input.dtype == np.float32 and node.output.dtype == np.int32])
def _place_of_largest(node: Node, chain: Chain) -> Work:
    return _along("place_of_largest", node)


@emits("cumulative_sum", when=[is_float, lambda node: not (node["exclusive"] or node["reversed"])])
def _running_sum(node: Node, chain: Chain) -> Work:
    return _along("running_sum", node)


@emits("visible", when=[])
def _visible(node: Node, chain: Chain) -> Work:
    mask, size = node.input, node.input.shape[-1]
    return [Step("visible", Along(mask, node.output, mask.size // size, size, 1))]


@emits("masked_softmax", when=[])
def _masked_softmax(node: Node, chain: Chain) -> Work:
    x, mask, size = node.input, node["mask"], node.input.shape[-1]
    rows = np.broadcast_to(np.arange(mask.size // size).reshape(mask.shape[:-1]), x.shape[:-1])
    record = MaskedRows(
        x, node.output, rows.size, size, node["columns"], mask, constant(rows, "int32"), *node["bounds"]
    )
    return [Step("masked_softmax", record, 4 * ELEMENT * x.size)]


@emits("normalize", when=[])
def _normalize(node: Node, chain: Chain) -> Work:
    x, size = node.input, node.input.shape[-1]
    scale, bias = chain.per_channel(ops.mul), chain.per_channel(ops.add)
    record = Normalization(
        x, chain.result, x.size // size, size, node["is_centred"], node["epsilon"], scale, bias
    )
    return [Step("normalize", record, 2 * ELEMENT * x.size)]


@emits("interpolate", when=[is_float])
def _interpolate(node: Node, chain: Chain) -> Work:
    outer, size, inner = shapes.around(node.input.shape, node["axis"])
    below, shares = neighbours(node["positions"], size)
    record = Interpolation(
        node.input, node.output, constant(below), constant(shares, "float32"), outer, size, inner, len(below)
    )
    return [Step("interpolate", record, ELEMENT * node.output.size)]
