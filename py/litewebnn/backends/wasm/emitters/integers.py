"""Emitters for bytes that stand for real values."""

import math

import numpy as np

from litewebnn import ops
from litewebnn.backends.wasm import fused, packing
from litewebnn.backends.wasm.emitters import products, windows
from litewebnn.backends.wasm.emitters.elementwise import long_loops
from litewebnn.backends.wasm.records import (
    LANE,
    PANEL,
    ByteRows,
    ByteSums,
    Bytewise,
    Combining,
    Conversion,
    Format,
    IntegerWindow,
    Real,
    Rounding,
    Table,
    Window,
)
from litewebnn.backends.wasm.selection import ELEMENT, Step, Work, emits, is_bytes, rounded_up
from litewebnn.graph import Node, Operand, constant, shapes
from litewebnn.ops.pooling import has_empty_windows
from litewebnn.passes.epilogues import Bounds, Chain
from litewebnn.passes.weights import padded
from litewebnn.passes.windows import is_depthwise, is_nhwc

_ROW_BYTES_AT_ONCE = 1 << 15
_SUMS_AT_ONCE = 256


def _flip(x: Operand) -> int:
    return 128 * (x.dtype == np.uint8)


def _bytewise(x: Operand, zero: int = 0, bounds: Bounds = (-np.inf, np.inf)) -> Bytewise:
    low, high = (int(min(max(bound - _flip(x), -128), 127)) for bound in bounds)
    return Bytewise(zero - _flip(x), low, high, _flip(x))


def _window(node: Node, y: Operand) -> Window:
    if node.input.rank == 2:
        return windows.dense(node.input, y, *node.input.shape)
    groups = 1 if is_depthwise(node) else node["groups"]
    return windows.sliding(node, y, node["weights"].shape[1:3], groups)


def _multiply(record: IntegerWindow, stored: packing.Stored) -> Work:
    window, weights = record.window, packing.for_integers(stored)
    window = window._replace(
        weights=weights, format=stored.format, group_bytes=weights.nbytes // window.groups
    )
    row_bytes = 2 * (rounded_up(window.depth, 16) + 16)
    rows = max(4, min(2 * _ROW_BYTES_AT_ONCE // row_bytes, _SUMS_AT_ONCE // window.blocks, 64) // 4 * 4)
    widened = 2 * PANEL * rounded_up(window.depth, LANE) * (stored.format is Format.NIBBLES)
    scratch = rows * (row_bytes + 16 + 64 * window.blocks) + widened
    record = record._replace(window=window, rows=rows, row_bytes=row_bytes)
    return [
        Step(
            "multiply_integers",
            record,
            products.cost(window) // 3 + ELEMENT * window.pixels * window.y_step,
            scratch,
        )
    ]


@emits("integer_product", when=[])
def _integer_product(node: Node, chain: Chain) -> Work:
    output = _bytewise(node.output, node["output_zero"], chain.clamp())
    input, window, filter = (
        _bytewise(node.input, node["input_zero"]),
        _window(node, chain.result),
        node["weights"],
    )
    outputs = filter.shape[0]
    whole = ops.reshape(
        ops.cast(filter - 128, "int8") if _flip(filter) else filter, [outputs, filter.size // outputs]
    )
    weight_zero = node["weight_zero"] - _flip(filter)
    totals = fused.row_sums(whole) - weight_zero * whole.shape[1]
    bias = (node["bias"] or totals.like(0)) - totals * (input.zero + 128)
    if is_depthwise(node):
        window = window._replace(bias=bias, scales=node["scales"])
        cells = ops.reshape(whole, filter.shape[:3])
        return _depthwise(IntegerWindow(window, input, output, totals=totals), cells, weight_zero)
    bias, scales, totals = (packing.by_group(x, window.groups) for x in (bias, node["scales"], totals))
    stored = packing.Stored(ops.reshape(whole, [window.groups, window.outputs, window.depth]), Format.BYTES)
    return _multiply(
        IntegerWindow(window._replace(bias=bias, scales=scales), input, output, weight_zero, totals), stored
    )


def _by_strips(kernel: str, record: IntegerWindow) -> Work:
    """`byte_windows.h` says what the scratch holds."""
    window = record.window
    zeros = np.full(window.channels, record.input.zero, np.int8).view(np.uint8) ^ record.input.flip
    quads = -(-window.window_height // LANE)
    columns = (window.out_width - 1) * window.stride_x + shapes.extent(window.window_width, window.dilation_x)
    strip = quads * columns * LANE * rounded_up(window.channels, 16)
    scratch = 4 * window.blocks * quads * window.window_width + 68 * window.out_width + 192 + strip
    record = record._replace(window=window._replace(zeros=constant(zeros)))
    return [Step(kernel, record, windows.cost_of_cells(window) // 3, scratch)]


def _depthwise(record: IntegerWindow, weights: Operand, zero: int) -> Work:
    """`weights` are int8 [channels, height, width]. Their zero point is taken off by further blocks of them."""
    offsets = [each for each in (min(-zero, 127), max(-zero - 127, 0)) if each]
    blocks = ops.stack([weights, *(constant(np.full(weights.shape, each, np.int8)) for each in offsets)], 1)
    whole = padded(padded(blocks, 0, 16), 2, LANE)
    channels, count, height, width = whole.shape
    grid = ops.reshape(whole, [channels // 16, 16, count * height // LANE, LANE, width])
    packed = ops.transpose(grid, permutation=[0, 2, 4, 1, 3])
    window = record.window._replace(
        weights=packed, format=Format.BYTES, group_bytes=packed.nbytes, blocks=count
    )
    return _by_strips("depthwise_bytes", record._replace(window=window))


@emits("average_bytes", when=[])
def _average(node: Node, chain: Chain) -> Work:
    source, target = node["source"], node["target"]
    input, output = _bytewise(node.input, source.zero), _bytewise(node.output, target.zero, chain.clamp())
    window = windows.sliding(node, chain.result, node["window_dimensions"])
    is_whole = node["window_dimensions"] == node.input.shape[1:3] and not any(node["padding"])
    cells = window.taps if is_whole else rounded_up(window.window_height, LANE) * window.window_width
    totals = np.full(window.channels, cells, np.int32)
    window = window._replace(
        bias=constant(-(input.zero + 128) * totals),
        scales=constant(np.full(window.channels, source.factor / target.factor, np.float32)),
    )
    if is_whole:  # it takes no dot products, so there is nothing for the totals to make up for
        record = IntegerWindow(window, input, output, totals=constant(0 * totals))
        return [Step("average_image_bytes", record, node.input.size)]
    window = window._replace(weights=constant(np.ones(16 * cells, np.int8)))
    return _by_strips("average_bytes", IntegerWindow(window, input, output, totals=constant(totals)))


@emits(
    "max_pool2d",
    when=[lambda node: is_bytes(node.input), is_nhwc, lambda node: not has_empty_windows(node)],
)
def _largest(node: Node, chain: Chain) -> Work:
    output = _bytewise(node.output, bounds=chain.clamp())
    window = windows.sliding(node, chain.result, node["window_dimensions"])
    record = IntegerWindow(window, _bytewise(node.input), output)
    return [Step("largest_bytes", record, windows.cost_of_cells(window) // 4, scratch=8 * window.taps + 8)]


@emits("round_items", when=[])
def _round(node: Node, chain: Chain) -> Work:
    x, (whole, ranges) = node.input, node.outputs
    record = Rounding(x, whole, ranges, items=x.shape[0], size=x.size // x.shape[0])
    return [
        Step("measure", record, ELEMENT * x.size * (x.shape[0] > 1)),
        Step("round_items", record, ELEMENT * x.size),
    ]


@emits("rounded_product", when=[])
def _rounded_product(node: Node, chain: Chain) -> Work:
    bias = node["bias"] or chain.per_channel(ops.add) or packing.zeros(node.output.shape[-1])
    finish = windows.finish(chain.epilogue())
    window = _window(node, chain.result)
    stored = packing.integers(node["weights"], node["scale"], window.groups, node["bits"])
    assert stored.scales
    blocks = stored.scales.shape[2]
    are_nibbles = stored.format is Format.NIBBLES
    in_blocks = ops.reshape(stored.values, [*stored.scales.shape, stored.values.shape[2] // blocks])
    totals = packing.panels(fused.row_sums(in_blocks, are_nibbles))
    scales = packing.panels(stored.scales / 16 if are_nibbles else stored.scales)
    window = window._replace(
        bias=packing.by_group(bias, window.groups), scales=scales, blocks=blocks, finish=finish
    )
    return _multiply(
        IntegerWindow(window, totals=totals, rounding=node["ranges"], items=node.input.shape[0]), stored
    )


@emits("quantize", "dequantize", when=[])
def _convert(node: Node, chain: Chain) -> Work:
    x, (factor, zero) = node.input, node["scale"]
    bytewise = _bytewise(x, zero) if is_bytes(x) else _bytewise(node.output, zero, chain.clamp())
    return [Step(node.op.name, Conversion(x, chain.result, x.size, bytewise, factor), ELEMENT * x.size)]


@emits("add_bytes", "multiply_bytes", when=[])
def _combine(node: Node, chain: Chain) -> Work:
    target, (before, sizes, terms) = node["target"], long_loops(node)
    first, second = factors = [np.float32(scale.factor) for scale in node["scales"]]
    zeros = [scale.zero + 128 - _flip(x) for scale, x in zip(node["scales"], node.inputs)]
    numbers, offset, shift = zeros, 0, 0
    if node.op is fused.add_bytes:
        ratios = [float(factor / np.float32(target.factor)) for factor in factors]
        shift = min(21 - math.frexp(max(map(abs, ratios)))[1], 30)
        numbers = [round(ratio * 2**shift) for ratio in ratios]
        offset = 2 ** (shift - 1) - sum(map(math.prod, zip(numbers, zeros)))
    a, b = (Real(x, steps, 128 - _flip(x), number) for (x, steps), number in zip(terms, numbers))
    output = _bytewise(node.output, target.zero, chain.clamp())
    scale = float(first * second / np.float32(target.factor))
    record = Combining(chain.result, sizes, output, a, b, offset, shift, scale)
    return [*before, Step(node.op.name, record, ELEMENT * node.output.size)]


def _is_along_rows(node: Node) -> bool:
    x, y = node.input, node.output
    last = min(node["axes"], default=x.rank) if node["axis"] is None else node["axis"]
    return is_bytes(x) and y.dtype != np.int64 and math.prod(x.shape[:last]) == y.size < x.size


@emits("reduce_max", "reduce_min", "arg_max", "arg_min", when=[_is_along_rows])
def _extreme(node: Node, chain: Chain) -> Work:
    x, y, name = node.input, node.output, node.op.name
    record = ByteRows(
        x, y, y.size, x.size // y.size, _flip(x) ^ 255 * name.endswith("min"), name.startswith("arg")
    )
    return [Step("largest_in_rows", record, 2 * x.size)]


@emits("row_sums", when=[])
def _row_sums(node: Node, chain: Chain) -> Work:
    x, y = node.input, node.output
    return [Step("sum_bytes", ByteSums(x, y, y.size, x.shape[-1], node["are_nibbles"]), 2 * x.size)]


@emits("look_up", when=[])
def _look_up(node: Node, chain: Chain) -> Work:
    return [
        Step(
            "look_up",
            Table(node.input, node.output, node["table"], node.input.size),
            ELEMENT * node.input.size,
        )
    ]
