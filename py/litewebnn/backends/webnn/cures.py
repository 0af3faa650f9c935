"""Exact rewrites of single nodes into other WebNN calls. `faults` says when each is needed."""

import math
from copy import copy

import numpy as np

from litewebnn import ops
from litewebnn.backends.webnn import fusion
from litewebnn.graph import Dims, Node, Operand, constant, shapes
from litewebnn.graph.dtypes import saturate
from litewebnn.graph.options import arrange, permutation
from litewebnn.graph.rewrite import Replacement
from litewebnn.ops.convolution import spread
from litewebnn.ops.pooling import coverage
from litewebnn.ops.windows import pad_image, relayout
from litewebnn.passes.quantized import Scaled

# The same operators under other identities, so that no rule guards them again or finds them idle.
_guarded_div, _guarded_pow, _guarded_log = copy(ops.div), copy(ops.pow), copy(ops.log)
_guarded_reshape, _copy = copy(ops.reshape), copy(ops.expand)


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
    x, window = node.input, node["window_dimensions"]
    for axis, cells, stride, dilation in zip(
        permutation(node["layout"], "hw"), window, node["strides"], node["dilations"]
    ):
        starts = np.arange(node.output.shape[axis]) * stride
        x = x.gather(np.add.outer(starts, np.arange(cells) * dilation).ravel(), axis=axis)
    return node.again(input=x, strides=window, dilations=(1, 1))


def steps_taken(node: Node) -> dict[str, Dims]:
    """A window's strides and dilations, no larger than the image. One that is larger is never taken."""
    layout = node["input_layout"] or node["layout"]
    if node.op is ops.conv_transpose2d:
        room = arrange(node.output.shape, layout, "hw")
    else:
        room = shapes.padded(arrange(node.input.shape, layout, "hw"), node["padding"])
    return {name: tuple(map(min, node[name], room)) for name in ("strides", "dilations")}


def around(x: Operand, axis: int) -> Operand:
    """`x` at rank 3, with `axis` in the middle."""
    return ops.reshape(x, [math.prod(x.shape[:axis]), x.shape[axis], math.prod(x.shape[axis + 1 :])])


def reduce_by_axis(node: Node) -> Replacement:
    if node.op.define:
        return node.expand()
    x = node.input
    for axis in node["axes"]:
        x = ops.reshape(node.again(input=around(x, axis), axes=[1]), shapes.replaced(x.shape, axis, 1))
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


def reshape_and_copy(node: Node) -> Operand:
    return _copy(_guarded_reshape(node.input, node.output.shape), node.output.shape)


def quantize_apart(node: Node) -> Replacement:
    """Only the plainest quantization is left to the browser, and a product with 1 leaves it nothing to fuse.

    The scale stays, since the browser fuses the next operator only if that one's input has the same.
    """
    scaled = Scaled.of(node)
    if not scaled or scaled.scale.size > 1 or node.output.dtype.itemsize > 1 or not scaled.scale.item() > 0:
        return node.expand()
    return fusion.quantize(node.input * 1, node["scale"], node["zero_point"])


def pad_by_gathers(node: Node) -> Operand:
    x = node.input
    for axis, (before, size, after) in enumerate(
        zip(node["beginning_padding"], x.shape, node["ending_padding"])
    ):
        if before or after:
            x = x.gather(np.arange(-before, size + after).clip(0, size - 1), axis=axis)
    return x


def cut_afterwards(node: Node) -> Operand:
    """A transposed convolution in full, then cut to size."""
    full = node.again(padding=(0, 0, 0, 0), output_padding=(0, 0), bias=None)
    return _cut_and_biased(full, node)


def convolve_spread_input(node: Node) -> Operand:
    """A transposed convolution is a plain one, with the filter reversed, over an input with gaps."""
    x = relayout(node.input, node["input_layout"], "nhwc")
    for axis, stride in zip((1, 2), node["strides"]):
        cells = ops.reshape(x, [math.prod(x.shape[: axis + 1]), 1, math.prod(x.shape[axis + 1 :])])
        gapped = ops.pad(cells, [0, 0, 0], [0, stride - 1, 0])
        size = x.shape[axis] * stride
        x = ops.cut(ops.reshape(gapped, shapes.replaced(x.shape, axis, size)), axis, 0, size - stride + 1)

    filter = ops.reverse(relayout(node["filter"], node["filter_layout"], "ihwo"), axes=[1, 2])
    depth, height, width, outputs = filter.shape
    groups = node["groups"]
    by_group = ops.transpose(
        ops.reshape(filter, [groups, depth // groups, height * width, outputs]), permutation=[0, 3, 2, 1]
    )
    filter = ops.reshape(by_group, [groups * outputs, height, width, depth // groups])

    rows, columns = (span - 1 for span in spread((1, 1), (height, width), (1, 1), node["dilations"]))
    full = ops.conv2d(
        x,
        filter,
        padding=(rows, rows, columns, columns),
        dilations=node["dilations"],
        groups=groups,
        input_layout="nhwc",
        filter_layout="ohwi",
    )
    return _cut_and_biased(relayout(full, "nhwc", node["input_layout"]), node)


def _cut_and_biased(full: Operand, node: Node) -> Operand:
    layout, (below, beside), (top, _, left, _) = node["input_layout"], node["output_padding"], node["padding"]
    extended = pad_image(full, layout, (0, below, 0, beside))
    result = ops.slice(extended, arrange((0, top, left, 0), "nhwc", layout), node.output.shape)
    return result + ops.along(node["bias"], [layout.index("c")], 4) if node["bias"] else result


def in_range(indices: Operand, sizes: int | tuple[int, ...]) -> Operand:
    """int32 indices from 0 to below `sizes`, by WebNN's rule: clamp, and count negative ones from the end."""
    wide = indices if indices.dtype == np.int32 else ops.cast_to(indices, "int64")
    size = wide.like(sizes)
    clamped = ops.min(ops.max(wide, -size), size - 1)
    return ops.cast_to(ops.where(ops.lesser(clamped, wide.like(0)), clamped + size, clamped), "int32")


def index_flat(node: Node) -> Operand:
    """Gather or scatter elements by their places in the flattened input."""
    x, indices, axis = node.input, node["indices"], node["axis"]
    size, inner = x.shape[axis], math.prod(x.shape[axis + 1 :])
    outer = x.size // (size * inner)
    firsts = np.arange(outer)[:, None, None] * size * inner + np.arange(inner)
    places = in_range(ops.reshape(indices, [outer, indices.shape[axis], inner]), size) * inner + firsts
    flat = ops.reshape(x, [x.size])
    if node.op is ops.gather_elements:
        result = ops.gather(flat, places)
    else:
        result = ops.scatter_nd(
            flat, ops.reshape(places, [places.size, 1]), ops.reshape(node["updates"], [places.size])
        )
    return ops.reshape(result, node.output.shape)
