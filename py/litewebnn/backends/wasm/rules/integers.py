"""Rules that keep quantized tensors 8 bits wide, and have their operators work in integers."""

from typing import Any

import numpy as np

from litewebnn import ops
from litewebnn.backends.wasm import fused, packing
from litewebnn.backends.wasm.emitters.elementwise import broadcast
from litewebnn.backends.wasm.emitters.products import has_fixed_weights
from litewebnn.backends.wasm.emitters.rows import reduced
from litewebnn.backends.wasm.fused import Scale
from litewebnn.backends.wasm.records import LANE, PANEL
from litewebnn.backends.wasm.selection import is_bytes
from litewebnn.graph import Node, Operand, TensorType, constant
from litewebnn.graph.ir import in_order
from litewebnn.graph.rewrite import Replacement, Rule, rule_for
from litewebnn.io.quantization import Quantization
from litewebnn.ops.pooling import has_empty_windows
from litewebnn.ops.windows import relayout
from litewebnn.passes.quantized import Sandwich, Scaled
from litewebnn.passes.windows import is_depthwise, is_nhwc

_GEOMETRY = ("strides", "dilations", "padding", "groups", "window_dimensions")
_MOST_TERMS = 1 << 16
"""The most products of bytes whose sum fits in 32 bits."""
_LONGEST_TABLED = 24
_STEEPEST = 256
"""The largest ratio of a term's scale to its sum's. Beyond it, fixed point is too coarse."""


def _scale(node: Node | None) -> Scale | None:
    """The scale of a quantize or a dequantize node between floats and bytes, if the whole tensor has one."""
    scaled = Scaled.of(node)
    if not node or not scaled or scaled.scale.size != 1 or not is_bytes(node["zero_point"]):
        return None
    return Scale(scaled.scale.item(), scaled.zero_point.item()) if 0 < scaled.scale.item() < np.inf else None


def _source(real: Operand) -> tuple[Operand, Scale | None]:
    """The bytes that `real` was dequantized from, with their scale, or else `real` itself."""
    node = real.made_by(ops.dequantize_linear)
    return (node.input, scale) if node and (scale := _scale(node)) else (real, None)


def _geometry(node: Node) -> dict[str, object]:
    return {name: node[name] for name in _GEOMETRY}


@rule_for(
    ops.reshape, ops.transpose, ops.expand, ops.slice, ops.reduce_max, ops.reduce_min, ops.pad, ops.max_pool2d
)
def _moved_as_bytes(node: Node) -> Replacement:
    x, scale = _source(node.input)
    if not scale or (node.op is ops.pad and node["value"] != 0):
        return None
    if node.op is ops.max_pool2d and has_empty_windows(node):
        return None
    moved = node.again(input=x, **({"value": scale.zero} if node.op is ops.pad else {}))
    return Quantization(*scale).dequantize(moved)


@rule_for(ops.matmul)
def _as_dense_layer(node: Node) -> Replacement:
    if not _source(node.input)[1]:
        return None
    a, b = node.inputs
    if b.rank != 2 or not b.is_constant:
        return None
    transpose = b.made_by(ops.transpose)
    rows = ops.reshape_to(a, [a.size // a.shape[-1], a.shape[-1]])
    product = ops.gemm(rows, transpose.input if transpose else b, b_transpose=bool(transpose))
    return ops.reshape_to(product, node.output.shape)


@rule_for(ops.quantize_linear)
def _quantized(node: Node) -> Replacement:
    if not (target := _scale(node)):
        return None
    rules = (_moved_afterwards, _product, _average, _arithmetic, _tabled)
    found = (
        next(filter(None, (rule(node, node.input.node, target) for rule in rules)), None)
        if node.input.node
        else None
    )
    return found or _requantized(node, target)


def _requantized(node: Node, target: Scale) -> Operand:
    x, scale = _source(node.input)
    if scale == target and x.dtype == node.output.dtype:
        return x
    if scale:
        terms, scales = (x, constant(1, "int8")), (scale, Scale(1, 0))
        result: Operand = fused.multiply_bytes(*node.types, terms=terms, scales=scales, target=target)
    else:
        result = fused.quantize(*node.types, input=x, scale=target)
    return result


def _moved_afterwards(node: Node, inner: Node, target: Scale) -> Replacement:
    is_trim = inner.op is ops.slice and inner.input.size <= 2 * inner.output.size
    if not is_trim and inner.op not in (ops.reshape, ops.transpose, ops.concat):
        return None
    return inner.again(**inner.mapped(lambda x: Quantization(*target).quantize(x, node.output.dtype)))


def _product(node: Node, inner: Node, target: Scale) -> Replacement:
    sandwich = Sandwich.under(node)
    if not sandwich or (scales := sandwich.product_scales()) is None:
        return None
    (x, source), (_, weights, *biases) = _source(inner.input), sandwich.inputs
    filter, bias = weights.operand, biases[0].operand if biases else None
    if not (source and filter.is_constant and is_bytes(filter)) or np.ptp(weights.zero_point):
        return None
    if inner.op is ops.conv2d and not is_nhwc(inner):
        return None
    if inner.op is ops.conv2d:
        filter = relayout(filter, inner["filter_layout"], "ohwi")
    elif not inner["b_transpose"]:
        filter = ops.transpose(filter)
    if bias and not (bias.is_constant and bias.shape == filter.shape[:1] and bias.dtype == np.int32):
        return None
    geometry = _geometry(inner)
    if inner.op is ops.conv2d and not is_depthwise(inner):
        filter, geometry["groups"] = _joined(filter, inner["groups"], weights.zero_point.flat[0])
    result: Operand = fused.integer_product(
        *node.types,
        input=x,
        weights=filter,
        bias=bias,
        scales=constant(np.broadcast_to(scales / np.float32(target.factor), filter.shape[:1])),
        input_zero=source.zero,
        weight_zero=int(weights.zero_point.flat[0]),
        output_zero=target.zero,
        **geometry,
    )
    return result


def _joined(filter: Operand, groups: int, zero: Any) -> tuple[Operand, int]:
    """A filter for fewer groups that fill their panels, with zeros where they meet, and how many those are."""
    outputs, depth = filter.shape[0], filter.shape[3]
    count = max(
        n
        for n in range(1, 2 * PANEL + 1)
        if groups % n == 0 and (n == 1 or n * outputs <= 2 * PANEL * groups)
    )
    if count == 1:
        return filter, groups
    own = np.equal.outer(np.arange(outputs) // (outputs // groups) % count, np.arange(count * depth) // depth)
    is_own = constant(own.reshape(outputs, 1, 1, count * depth), "uint8")
    return ops.where(is_own, ops.tile(filter, [1, 1, 1, count]), filter.like(zero)), groups // count


def _average(node: Node, inner: Node, target: Scale) -> Replacement:
    x, source = _source(inner.input)
    if source and inner.op is ops.reduce_mean and (sizes := reduced(inner)) and sizes[2] >= 8:
        image = Quantization(*source).dequantize(ops.reshape(x, [*sizes[:2], 1, sizes[2]]))
        pooled = Quantization(*target).quantize(ops.average_pool2d(image, layout="nhwc"), node.output.dtype)
        return ops.reshape(pooled, node.output.shape)
    if not source or inner.op is not ops.average_pool2d or not is_nhwc(inner):
        return None
    if np.prod(inner["window_dimensions"]) > _MOST_TERMS:
        return None
    result: Operand = fused.average_bytes(
        *node.types, input=x, source=source, target=target, **_geometry(inner)
    )
    return result


def _arithmetic(node: Node, inner: Node, target: Scale) -> Replacement:
    if inner.op not in (ops.add, ops.sub, ops.mul) or not broadcast(inner):
        return None
    (a, first), (b, second) = map(_source, inner.inputs)
    if not first or not second or max(first.factor, second.factor) > _STEEPEST * target.factor:
        return None
    second = Scale(-second.factor, second.zero) if inner.op is ops.sub else second
    op = fused.multiply_bytes if inner.op is ops.mul else fused.add_bytes
    result: Operand = op(*node.types, terms=(a, b), scales=(first, second), target=target)
    return result


def _tabled(node: Node, inner: Node, target: Scale) -> Replacement:
    """A lookup table for an elementwise function of one tensor of bytes, which has just 256 values."""
    sources, waiting = set(), [node.input]
    for _ in range(_LONGEST_TABLED):
        if waiting:
            x, scale = _source(real := waiting.pop())
            if real.is_constant and real.size == 1:
                continue
            if scale and not x.is_constant:
                sources.add(x)
            elif real.node and real.node.op.elementwise and not real.is_constant:
                waiting += real.node.inputs
            else:
                return None
    if waiting or len(sources) != 1 or not inner.op.elementwise:
        return None
    (x,) = sources
    if not x.rank or x.shape != node.output.shape:
        return None
    values = {x: np.arange(256, dtype=np.uint8).view(x.dtype).reshape(*[1] * (x.rank - 1), 256)}
    with np.errstate(all="ignore"):
        for each in in_order(node.outputs, known=sources):
            values.update(zip(each.outputs, each.compute(values)))
    result: Operand = fused.look_up(*node.types, input=x, table=constant(values[node.output].ravel()))
    return result


@rule_for(ops.quantized_product, ops.conv2d)
def _rounded(node: Node) -> Replacement:
    """A product of a dynamic-range model, which rounds its input to int8 and multiplies integers."""
    if node.op is ops.quantized_product and node["rounds_input"] and has_fixed_weights(node):
        filter, scale = node["weights"], node["scale"]
    elif node.op is ops.conv2d and node["filter"].made_by(ops.dynamic_weights) and is_nhwc(node):
        if not (parts := packing.dequantized(relayout(node["filter"], node["filter_layout"], "ohwi"))):
            return None
        filter, scale = parts
    else:
        return None
    blocks, x, bias = scale.shape[1], node.input, node["bias"]
    block = filter.size // filter.shape[0] // blocks
    blocks_fit = block <= _MOST_TERMS and (blocks == 1 or block % LANE == 0)
    only_input_varies = not x.is_constant and (not bias or bias.is_constant)
    has_group_per_channel = node["groups"] == x.shape[-1] > 1
    if not blocks_fit or not only_input_varies or has_group_per_channel:
        return None
    types = TensorType(x.shape, np.dtype(np.int8)), TensorType((x.shape[0], 2), x.dtype)
    whole, ranges = fused.round_items(*types, input=x)
    result: Operand = fused.rounded_product(
        *node.types,
        input=whole,
        ranges=ranges,
        weights=filter,
        scale=scale,
        bias=bias,
        bits=node["bits"] or 8,
        **_geometry(node),
    )
    return result


@rule_for(ops.dequantize_linear)
def dequantized(node: Node) -> Replacement:
    """The kernel that dequantizes. This rule runs after `RULES`, once all that can read the bytes directly does."""
    if not (scale := _scale(node)):
        return None
    result: Operand = fused.dequantize(*node.types, input=node.input, scale=scale)
    return result


RULES: tuple[Rule, ...] = (_moved_as_bytes, _as_dense_layer, _quantized, _rounded)
