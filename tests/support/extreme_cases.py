"""Values such as a raster's mark for no data, among ordinary ones, for the kernels that take a shortcut."""

import numpy as np

from litewebnn import ops
from litewebnn.graph import Graph, Operand
from litewebnn.graph.rewrite import substituted
from support.reference import computed
from support.simd_cases import Case, guarded

MARKS = [-999, -9999, 1e20, -3.4e38, np.inf, np.nan]
NHWC = {"input_layout": "nhwc", "filter_layout": "ohwi"}


def winograd(c):
    """Some taps have no weight, so an output may be ordinary though the mark is in its window."""
    channels, outputs = (c.pick([12, 13, 20, 70]) for _ in "io")
    x, padding = c.fed(2, c.int(14, 15), c.int(14, 15), channels), [c.int(0, 2) for _ in range(4)]
    values = c.random.normal(0, 0.01, (outputs, 3, 3, channels)) * (c.random.random((outputs, 3, 3, 1)) < 0.6)
    filter = c.fed(values=values) if c.flag() else c.constant(values, "float32")
    y = c.conv2d(x, filter, padding=padding, **NHWC)
    return y + c.fed(*y.shape) if c.flag() else y


def transposed(c):
    x, outputs = c.fed(2, 5, 6, 3), c.pick([1, 3, 9])
    filter = c.constant(c.random.normal(0, 0.01, (outputs, *c.pair(7), 3)), "float32")
    bias = c.pick([None, c.constant(c.random.normal(0, 0.01, outputs), "float32")])
    return c.conv_transpose2d(x, filter, strides=c.pick([(2, 2), c.pair(5)]), bias=bias, **NHWC)


def one_row_of_integers(c):
    bits = c.pick([4, 8])
    weights = c.constant(c.random.integers(-(2 ** (bits - 1)), 2 ** (bits - 1), (53, 96)), "int8")
    scale = c.constant(c.random.uniform(1e-4, 1e-3, (53, c.pick([1, 3]))), "float32")
    return ops.quantized_product(c.fed(1, 96), weights, scale, bits=bits)


async def check(name, count):
    for seed in range(count):
        case = Case(seed)
        model = case.build({"y": globals()[name](case)})
        session = await guarded("relaxed-threads").compile(model, rest=())
        for mark in MARKS:
            x = case.feeds[0].copy()
            if x.ndim == 4:  # a patch of one band, and the very last pixel
                row, column = case.int(0, x.shape[1] - 3), case.int(0, x.shape[2] - 3)
                x[0, row : row + case.int(1, 3), column : column + case.int(1, 3), 0] = mark
            x.flat[-1] = mark
            feeds = [x, *case.feeds[1:]]
            with np.errstate(all="ignore"):
                (expected,) = computed(model.graph, feeds)
                (terms,) = computed(_of_magnitudes(model.graph), [*map(np.abs, feeds)])
                actual = (await session.run(*feeds))["y"]
                is_right = (actual == expected) | (
                    abs(actual - expected) <= 1e-5 * terms + 2e-7
                ) & np.isfinite(terms)
            is_right |= np.isnan(actual) & np.isnan(expected)
            assert is_right.all(), (
                f"seed {seed}, {mark}: {actual[~is_right][:4]}, not {expected[~is_right][:4]}"
            )


def _of_magnitudes(graph):
    """The same sums with no negative weight. They bound the rounding of a direct sum, in any order."""
    constants = {x for node in graph.nodes for x in node.inputs if x.is_constant and not x.node}
    magnitudes = {x: Operand.of(np.abs(np.maximum(x.evaluate(), -127))) for x in constants}
    return Graph(graph.inputs, substituted(graph, magnitudes))
