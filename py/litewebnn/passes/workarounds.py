"""Exact rewrites of single nodes into plainer ones, for a backend or a file format that gets them wrong."""

import math

import numpy as np

from litewebnn import ops
from litewebnn.graph import Dims, Node, Operand, constant, shapes
from litewebnn.graph.dtypes import saturate
from litewebnn.graph.options import arrange, permutation
from litewebnn.graph.rewrite import Replacement, rule_for
from litewebnn.ops.convolution import cut_and_biased
from litewebnn.ops.pooling import coverage
from litewebnn.ops.windows import pad_image, side_by_side
from litewebnn.passes.sealing import sealed

# A workaround that calls the faulty operator itself seals it, or the fault would strike again.
_guarded_div, _guarded_pow, _guarded_log = sealed(ops.div), sealed(ops.pow), sealed(ops.log)


def pad_then_pool(node: Node) -> Operand:
    layout, window, dtype = node["layout"], node["window_dimensions"], node.input.dtype
    neutral = saturate(-math.inf, dtype) if node.op is ops.max_pool2d else 0
    pooled = node.again(input=pad_image(node.input, layout, node["padding"], neutral), padding=(0, 0, 0, 0))
    geometry = {name: node[name] for name in ("padding", "strides", "dilations")}
    counts = coverage(arrange(node.input.shape, layout, "hw"), window, **geometry).transpose(
        permutation("nhwc", layout)
    )
    if node.op is ops.average_pool2d:
        return pooled * constant(math.prod(window) / np.maximum(counts, 1), dtype)
    return pooled if counts.all() else ops.where(constant(counts > 0, "uint8"), pooled, pooled.like(0))


def pool_gathered_windows(node: Node) -> Operand:
    """Lay the cells of each window side by side, and pool those."""
    if any(node["padding"]):
        return pad_then_pool(node)
    window = node["window_dimensions"]
    x = side_by_side(node.input, node["layout"], window, node["strides"], node["dilations"])
    return node.again(input=x, strides=window, dilations=(1, 1))


def steps_taken(node: Node) -> dict[str, Dims]:
    """A window's strides and dilations, no larger than the image. One that is larger is never taken."""
    layout = node["input_layout"] or node["layout"]
    if node.op is ops.conv_transpose2d:
        image = arrange(node.output.shape, layout, "hw")
    else:
        image = shapes.padded(arrange(node.input.shape, layout, "hw"), node["padding"])
    return {name: tuple(map(min, node[name], image)) for name in ("strides", "dilations")}


def move_in_wider_type(node: Node) -> Operand:
    """Move bytes as int32, and uint32 as int64."""
    dtype = node.output.dtype
    wider = "int32" if dtype.itemsize == 1 else "int64"
    return ops.cast(node.again(**node.mapped(lambda x: ops.cast(x, wider) if x.dtype == dtype else x)), dtype)


def reduce_by_axis(node: Node) -> Replacement:
    if node.op.define:
        return node.expand()
    x = node.input
    for axis in node["axes"]:
        x = ops.reshape(node.again(input=ops.around(x, axis), axes=[1]), shapes.replaced(x.shape, axis, 1))
    return ops.reshape(x, node.output.shape)


def guard_division(node: Node) -> Operand:
    """Divide by 1 in the place of 0, and of -1, which overflows. Multiplying by those gives the answer."""
    a, b = node.inputs
    unsafe = ops.equal(b, b.like(0))
    if b.dtype.kind == "i":
        unsafe = ops.logical_or(unsafe, ops.equal(b, b.like(-1)))
    one = b.like(1)
    return _guarded_div(a, ops.where(unsafe, one, b)) * ops.where(unsafe, b, one)


def guard_power(node: Node) -> Operand:
    """A negative power rounds to 0, unless the base is 1 or -1; then only the exponent's parity counts."""
    a, b = node.inputs
    if b.dtype.kind == "u":
        return _guarded_pow(a, b)
    negative = ops.lesser(b, b.like(0))
    power = _guarded_pow(a, ops.where(negative, b / 2 * 2 - b, b))
    return ops.where(ops.logical_and(negative, ops.not_equal(abs(a), a.like(1))), a.like(0), power)


def guard_logarithm(node: Node) -> Replacement:
    x = node.input
    return (
        ops.where(ops.lesser(x, x.like(math.inf)), _guarded_log(x), x)
        if node.op is ops.log
        else node.expand()
    )


def cut_afterwards(node: Node) -> Operand:
    """A transposed convolution in full, then cut to size."""
    full = node.again(padding=(0, 0, 0, 0), output_padding=(0, 0), bias=None)
    return cut_and_biased(full, node["input_layout"], node["padding"], node["output_padding"], node["bias"])


def index_flat(node: Node) -> Operand:
    """Gather or scatter elements by their places in the flattened input."""
    x, indices, axis = node.input, node["indices"], node["axis"]
    outer, size, inner = shapes.around(x.shape, axis)
    firsts = np.arange(outer)[:, None, None] * size * inner + np.arange(inner)
    places = ops.in_range(ops.around(indices, axis), size) * inner + firsts
    flat = ops.reshape(x, [x.size])
    if node.op is ops.gather_elements:
        result = ops.gather(flat, places)
    else:
        result = ops.scatter_nd(
            flat, ops.reshape(places, [places.size, 1]), ops.reshape(node["updates"], [places.size])
        )
    return ops.reshape(result, node.output.shape)


def index_rows(node: Node, places: Operand) -> Operand:
    """Gather or scatter at one coordinate in place of several, given their `places` in range."""
    x, depth = node.input, places.shape[-1]
    first, *others = ops.split(places, depth, axis=places.rank - 1)
    for size, place in zip(x.shape[1:], others):
        first = first * size + place
    rows = ops.reshape(x, [math.prod(x.shape[:depth]), *x.shape[depth:]])
    return ops.reshape(node.again(input=rows, indices=first), node.output.shape)


@rule_for(ops.pow)
def small_power(node: Node) -> Replacement:
    """Squares and cubes as products."""
    if node["b"].data is None or node["b"].size > 1 or node.input.type != node.output.type:
        return None
    x, exponent = node.input, node["b"].data.item()
    return x * x if exponent == 2 else x * x * x if exponent == 3 else None
