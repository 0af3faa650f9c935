"""Graphs for each SIMD kernel, on odd sizes and strides, to hold to the plain NumPy kernels."""

from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np

import litewebnn as lw
from litewebnn import ops
from litewebnn.backends.wasm import device, packing, records
from support import byte_cases, signal_cases
from support.dice import Dice
from support.guarded import Guarded
from support.reference import computed

FUNCTIONS = [
    function.name.lower() for function in records.Function if function.name not in ("SILU", "GELU_SLOPE")
]
OPERATIONS = "add sub mul div max min prelu".split()
EXTREMES = [0, -0.0, 1e-30, -1e-4, 0.2, -0.5, 1.5, 2.5, 20, -20, 88.5, -88.5, 200, -200, 1e30, np.inf, np.nan]


class Case(lw.GraphBuilder, Dice):
    def __init__(self, seed):
        lw.GraphBuilder.__init__(self)
        Dice.__init__(self, seed)
        self.feeds = []

    def fed(self, *shape, values=None):
        self.feeds.append(
            np.asarray(self.random.normal(size=shape) if values is None else values, np.float32)
        )
        return self.input(str(len(self.feeds)), self.feeds[-1].shape)

    def typed(self, dtype, *shape):
        """Values of any type, small ones and extremes alike."""
        if dtype == "float32":
            ends = [-3e9, -200.7, -1.5, 0, 0.9, 2, 300.2, 3e9, np.inf]
        else:
            ends = np.array([np.iinfo(dtype).min, np.iinfo(dtype).max, -1, 0, 1, 2, 77]).astype(dtype)
        self.feeds.append(np.asarray(self.random.choice(ends, shape), dtype))
        return self.input(str(len(self.feeds)), shape, dtype)

    def whole(self, values, dtype="int32"):
        self.feeds.append(np.asarray(values, dtype))
        return self.input(str(len(self.feeds)), self.feeds[-1].shape, dtype)

    def fixed(self, *shape):
        return self.constant(self.random.normal(size=shape), "float32")

    def bytes(self, dtype, *shape, is_fed=False):
        """Any bytes, or just the two extremes, or one of those throughout, which a sum that saturates gets wrong."""
        ends = [np.iinfo(dtype).min, np.iinfo(dtype).max]
        values = self.random.choice(self.pick([range(ends[0], ends[1] + 1), ends, ends[:1], ends[1:]]), shape)
        return (self.whole if is_fed else self.constant)(values, dtype)

    def size(self):
        return self.pick([1, 2, 3, 4, 5, 7, 8, 9, 13, 16, 17, 33])

    def sizes(self, most=4):
        return [self.pick([1, 2, 3, 5, 9]) for _ in range(self.int(1, most))]

    def image(self, channels):
        return self.fed(self.int(1, 2), self.int(7, 11), self.int(9, 21), channels)

    def geometry(self):
        return self.some(
            padding=[self.int(0, 3) for _ in range(4)], strides=self.pair(3), dilations=self.pair(2)
        )

    def finished(self, y):
        """Some of what a kernel can fuse."""
        y = y + self.fed(*y.shape) if self.flag() else y
        y = self.pick([lambda y: y, self.relu, lambda y: self.clamp(y, min_value=-1, max_value=2)])(y)
        return self.pick([lambda y: y, self.leaky_relu, lambda y: self.prelu(y, self.fixed(y.shape[-1]))])(y)

    def convolution(self, channels, shape, groups):
        layouts = {"input_layout": "nhwc", "filter_layout": "hwio", "groups": groups}
        is_whole = self.int(0, 3) == 0  # then the sums are exact, and can be rounded alike
        filter, bias = (self.pick([self.fixed, self.fed])(*own) for own in (shape, shape[3:]))
        x = self.image(channels)
        if is_whole:
            x, filter, bias = (self.round_even(operand * 3) for operand in (x, filter, bias))
        y = self.conv2d(x, filter, **layouts, **self.geometry(), **self.some(bias=bias))
        return y, is_whole


def convolve(c, depthwise=False):
    groups = c.size() + 1 if depthwise else c.pick([1, 1, 2, 3])
    depth, outputs = (1, c.pick([1, 1, 2, 3])) if depthwise else (c.size() + (groups > 1), c.size())
    window = c.pick([c.pair(4), (3, 3), (2, 5)]) if depthwise else c.pick([(1, 1), c.pair(4)])
    y, is_whole = c.convolution(depth * groups, (*window, depth, outputs * groups), groups)
    return c.finished(c.round_even(y * c.fixed(y.shape[3])) if is_whole else y)


def long_window(c):
    x, filter = c.fed(1, 1, c.int(400, 600), 1), c.fixed(c.size(), 1, c.int(129, 300), 1)
    return c.conv2d(x, filter, strides=[1, c.int(1, 99)], input_layout="nhwc", filter_layout="ohwi")


def winograd(c):
    channels, outputs = (c.pick([12, 13, 16, 33, 70]) for _ in "io")
    x, padding = c.fed(c.int(1, 2), c.int(9, 12), c.int(9, 15), channels), [c.int(0, 2) for _ in range(4)]
    options = {"input_layout": "nhwc", "filter_layout": "ohwi", **c.some(bias=c.fixed(outputs))}
    return c.finished(c.conv2d(x, c.fixed(outputs, 3, 3, channels), padding=padding, **options))


def winograd_of_a_fed_filter(c):
    channels, outputs = (c.pick([12, 13, 16]) for _ in "io")
    x, padding = c.fed(2, c.int(14, 15), c.int(14, 15), channels), [c.int(0, 1) for _ in range(4)]
    options = {"input_layout": "nhwc", "filter_layout": "ohwi", **c.some(bias=c.fed(outputs))}
    return c.finished(c.conv2d(x, c.fed(outputs, 3, 3, channels), padding=padding, **options))


def lstm_there_and_back(c):
    steps, size, batch, backward = c.int(1, 3), c.int(1, 6), c.pick([1, 7, 8, 13, 37]), c.flag()
    weight, (h, first) = c.fed(4 * size, size), (c.fed(size, batch) for _ in "hc")
    hs, cs, gates = ops.lstm_history(c.fed(steps, 4 * size, batch), weight, h, first, backward)
    seeds = (c.fed(*hs.shape) for _ in "hc")
    return [hs, cs, gates, *ops.lstm_gradients(*seeds, cs, gates, weight.transpose(), first, backward)]


def pruned(c):
    shape = c.pick([7, 8, 33]), 1, 1, c.pick([37, 64])
    filter = c.constant(c.random.normal(size=shape) * (c.random.random(shape) < c.pick([0, 0.3])), "float32")
    x = c.fed(1, c.int(1, 3), c.int(16, 40), shape[3])
    return c.finished(c.conv2d(x, filter, bias=c.fixed(shape[0]), input_layout="nhwc", filter_layout="ohwi"))


def rectified(c):
    """Whole terms are zero after the ReLU: none, some or all."""
    shape = c.int(1, 2), c.int(7, 11), c.int(9, 21), c.size()
    x = c.fed(*shape, values=c.random.normal(c.pick([-9, -1, 0, 9]), size=shape))
    filter = c.fixed(outputs := c.pick([24, 33, 104]), *c.pick([(1, 1), c.pair(2)]), shape[3])
    layouts = {"input_layout": "nhwc", "filter_layout": "ohwi"}
    return c.finished(c.conv2d(c.relu(x), filter, bias=c.fixed(outputs), **layouts, **c.geometry()))


def few_outputs(c):
    return c.finished(c.convolution(depth := c.pick([7, 16, 21]), (*c.pair(3), depth, c.int(1, 4)), 1)[0])


def transposed(c):
    x, strides, outputs = c.fed(c.int(1, 2), c.int(3, 6), c.int(3, 6), c.size()), c.pair(3), c.size()
    filter = c.pick([c.fixed, c.fed])(outputs, *c.pair(5), x.shape[3])
    options = c.some(
        padding=[c.int(0, 1) for _ in range(4)],
        output_padding=[c.int(0, s - 1) for s in strides],
        bias=c.fixed(outputs),
    )
    return c.conv_transpose2d(
        x, filter, strides=strides, input_layout="nhwc", filter_layout="ohwi", **options
    )


def narrow_filter(c):
    """Weights are narrow from a size on, which the test lowers."""
    groups, outputs = c.pick([1, 1, 2]), 2 * c.size()
    shape = outputs, *c.pick([(1, 1), (3, 3)]), c.pick([400, 1100] if outputs > 16 else [8200])
    if c.flag():
        filter = c.cast(c.constant(c.random.normal(size=shape) * c.pick([1, 1e-5]), "float16"), "float32")
    else:
        scale = c.fixed(c.pick([1, outputs]), 1, 1, 1) / 1000
        filter = c.dequantize_linear(
            c.bytes("int8", *shape), scale, c.constant(np.zeros(scale.shape), "int8")
        )
    x = c.fed(1, *c.pick([shape[1:3], (3, 4)]), shape[3] * groups)
    return c.conv2d(x, filter, groups=groups, input_layout="nhwc", filter_layout="ohwi")


def pool(op):
    return lambda c: c.finished(
        getattr(c, op)(
            c.image(c.size()), window_dimensions=c.pick([c.pair(4), (4, 4)]), layout="nhwc", **c.geometry()
        )
    )


def dense(c):
    depth, columns = c.pick([c.size(), 700]), c.pick([c.size(), 210])
    return c.finished(c.fed(*c.sizes(2), depth) @ c.fixed(depth, columns) + c.fixed(columns))


def row(c):
    depth, columns = c.pick([c.size(), 300]), c.pick([c.size(), 31, 32, 70])
    return c.finished(c.fed(1, depth) @ c.fixed(depth, columns) + c.fixed(columns))


def narrow(c):
    bits, block, blocks = c.pick([4, 8]), c.pick([c.size(), 32, 1500]), c.pick([1, 1, 3])
    outputs, reach = c.pick([c.size(), 24, 53]), 2 ** (bits - 1)
    weights = c.constant(c.random.integers(-reach, reach, (outputs, block * blocks)), "int8")
    scale = c.fixed(c.pick([1, outputs]), blocks) / (reach * block**0.5)  # so that sums are near the clamp
    bias = c.pick([None, c.fixed(outputs)])
    x = c.fed(c.pick([1, c.size()]), block * blocks)
    return c.finished(ops.quantized_product(x, weights, scale, bias=bias, bits=bits))


def multiply(c):
    depth, batch = c.size(), c.sizes(2)
    a, b = c.shuffled([batch, c.pick([batch, [], [1, *batch[1:]]])])
    return c.finished(c.fed(*a, c.pick([1, c.size()]), depth) @ c.fed(*b, depth, c.pick([c.size(), 70])))


def attention(c):
    """Heads share keys and values, which lie in a cache of either layout."""
    steps, length, groups, sharing, depth = (
        c.pick([1, c.size()]),
        c.size(),
        c.int(1, 3),
        c.int(1, 3),
        c.size(),
    )

    def cached(order):
        x = (
            c.fed(1, length + 1, groups, 1, depth)
            if c.flag()
            else c.fed(1, depth, groups, 1, length + 1).transpose(permutation=[0, 4, 2, 3, 1])
        )
        x = c.expand(ops.cut(x, 1, c.int(0, 1), length), [1, length, groups, sharing, depth])
        x = c.reshape(x, [1, length, groups * sharing, depth])
        return c.transpose(c.pick([x, x * 0.5]), permutation=order)

    queries = c.transpose(c.fed(1, steps, groups * sharing, depth), permutation=[0, 2, 1, 3])
    return c.softmax(queries @ cached([0, 2, 3, 1]), 3) @ cached([0, 2, 1, 3])


def masked_attention(c):
    steps, length, depth, heads = c.pick([1, c.size()]), c.pick([c.size(), 70]), c.size(), c.int(2, 3)
    is_open = np.arange(length) <= c.random.integers(
        c.pick([length, 3]), size=(c.pick([1, heads]), c.pick([1, steps]), 1)
    )
    mask = np.where(
        is_open & (c.random.random(length) < c.pick([0.7, 1])), 0.5, c.pick([-3e38, -np.inf, -1e9])
    )
    mask = c.pick([lambda: c.fed(values=mask), lambda: c.constant(mask, "float32")])()
    logits = c.fed(heads, steps, depth) @ c.fed(heads, depth, length) + mask
    return c.softmax(c.pick([logits, c.clamp(logits, min_value=-3.4e38)]), 2) @ c.fed(heads, length, depth)


def norm(c):
    x = c.fed(*c.sizes(2), c.pick([c.size() + 1, 600])) + c.pick([0, 5])
    last, (scale, bias) = x.rank - 1, (c.fixed(x.shape[-1]) for _ in "sb")
    mean = x.reduce_mean(axes=[last], keep_dimensions=True)
    rows = c.pick([x, x - mean])
    factor = c.reciprocal(c.sqrt((rows * rows).reduce_mean(axes=[last], keep_dimensions=True) + 1e-3))
    keras = factor * scale
    return [
        rows * factor * scale,
        x * keras + (bias - mean * keras),
        c.layer_normalization(x, axes=[last], bias=bias),
    ]


def resize(c):
    x = c.fed(c.int(1, 2), c.int(2, 6), c.int(2, 6), c.pick([c.size(), 70]))
    return c.resample2d(x, mode="linear", sizes=[c.int(7, 12), c.int(1, 12)], axes=[1, 2])


def unary(c):
    x = c.fed(values=c.pick([EXTREMES, c.random.normal(0, 3, c.size())]))
    others = "relu leaky_relu hard_sigmoid softsign sign linear erf".split()
    slope = ops.gelu_slope(near := c.fed(c.size()), c.gelu(near))
    return c.concat(
        [x * c.sigmoid(x), slope, *(getattr(c, name)(x) for name in [*FUNCTIONS[1:], *others])], 0
    )


def binary(c):
    shape = c.sizes()
    a, b = (
        c.pick([c.fed, c.fixed][: i + 1])(*(c.pick([1, n, n]) for n in shape[c.int(0, 1) :]))
        for i in range(2)
    )
    return c.finished(c.reshape(y := getattr(c, c.pick(OPERATIONS))(*c.shuffled([a, b])), y.shape or [1]))


def long_binary(c):
    a, b = c.fed(c.int(1, 3), length := c.int(30, 140)), c.fed(*c.pick([(length,), (1,)]))
    return c.finished(getattr(c, c.pick(OPERATIONS))(*c.shuffled([a, b])))


def one_window(c):
    x = c.fed(c.int(1, 2), c.int(1, 4), c.int(2, 4), c.size())
    filter = c.fixed(*x.shape[1:], outputs := c.size())
    options = {"input_layout": "nhwc", "filter_layout": "hwio", **c.some(bias=c.fixed(outputs))}
    return c.finished(c.conv2d(x, filter, strides=c.pair(3), **options))


def power(c):
    ends = [0, -1, 1, -2.5, 2, 3, 0.5, np.inf, -np.inf, np.nan]
    x = c.fed(values=c.random.choice(ends, (c.size(), 1)))
    return [x ** c.fed(values=c.random.choice(ends, c.size())), x**2, x**3, abs(c.fed(9)) ** c.fed(9)]


def mixed(c):
    shape = [*c.sizes(3), c.pick([c.size(), 600])]
    dtype = c.pick(["float32", "int32", "int8", "uint8"])
    a, b, flags, others = (
        c.typed(own, *(c.pick([1, n, n]) for n in shape)) for own in (dtype, dtype, "uint8", "uint8")
    )
    relations = "equal not_equal greater greater_or_equal lesser lesser_or_equal".split()
    results = [getattr(c, name)(a, b) for name in relations + OPERATIONS[:6] * (dtype != "float32")]
    results += [getattr(c, f"logical_{name}")(flags, others) for name in ("and", "or", "xor")]
    results += [c.logical_not(flags), c.where(flags, a, b), c.clamp(a, min_value=1, max_value=9)]
    results += [c.cast(a, own) for own in ("float32", "int32", "int8", "uint8")]
    if dtype != "float32":
        results += [c.cast(a, "int64"), c.cast(c.typed("int64", *shape), dtype)]
    else:
        halves = c.cast(
            c.fed(values=c.random.normal(size=99) * 10.0 ** c.random.integers(-9, 6, 99)), "float16"
        )
        results += [halves, c.cast(halves, "float32"), c.cast(a, "float16"), halves * halves]
    return results + ([-a, abs(a), c.sign(a), c.relu(a)] if dtype in ("int8", "int32") else [])


def add_up(c, reductions=("sum", "mean")):
    x = c.fed(*c.sizes(2), c.pick([c.size(), 600]), *c.sizes(2)[1:])
    return getattr(c, f"reduce_{c.pick(reductions)}")(x, axes=c.shuffled(range(x.rank))[: c.int(1, x.rank)])


def along(c):
    x = c.round_even(c.fed(*c.sizes(2), c.pick([c.size(), 300]), *c.sizes(2)[1:]) * 2)
    return x, c.int(0, x.rank - 1)


def place(c):
    x, axis = along(c)
    x = c.where(c.equal(x, c.constant(c.pick([99.0, 3.0]), "float32")), c.constant(np.nan, "float32"), x)
    return [c.arg_max(x, axis), c.arg_min(x, axis, output_data_type="int64")]


def running_sum(c):
    return c.cumulative_sum(*along(c), exclusive=c.flag(), reversed=c.flag())


def softmax(c):
    x = c.fed(*c.sizes(2), c.size() + 1) * c.pick([1, 60])
    return [c.softmax(x, x.rank - 1), c.softmax(x, 0)]


def any_type(c, *shape):
    dtype = c.pick(["float32", "float32", "float16", "int8", "int64"])
    return c.whole(c.random.integers(-100, 100, shape), dtype)


def move(c):
    x = any_type(c, *(size + 1 for size in c.sizes()))
    x = c.pad(x, *([c.int(0, 2) for _ in x.shape] for _ in "ab"), value=c.pick([0, 7]))
    x = c.transpose(x, permutation=c.shuffled(range(x.rank)))
    x = c.slice(x, [1] * x.rank, [size - 1 for size in x.shape], strides=[c.int(1, 2) for _ in x.shape])
    other = c.whole(c.random.integers(9, size=[c.pick([1, size]) for size in x.shape]), x.dtype)
    axis = c.int(0, x.rank - 1)
    x = c.concat([x, c.expand(other, x.shape), c.reverse(x, axes=c.shuffled(range(x.rank))[:2])], axis)
    first, rest = c.split(x, [1, x.shape[axis] - 1], axis=axis)
    return [c.tile(first, [c.int(1, 3) if i < 2 else 1 for i in range(x.rank)]), rest]


def update(c):
    x = any_type(c, *c.sizes())
    x = c.pick([x, c.reverse(x)])
    part = c.whole(c.random.integers(9, size=[c.int(1, size) for size in x.shape]), x.dtype)
    y = ops.update_slice(x, part, c.whole(c.random.integers(-2, 9, x.rank)))
    return c.pick([[y], [y, c.transpose(x)], [ops.update_slice(y, part, c.whole([0] * x.rank))]])


def gather(c):
    x, indices = any_type(c, *c.sizes()), c.random.integers(-12, 12, c.sizes(2))
    indices = c.pick([indices, c.whole(indices), c.whole(indices << c.pick([0, 32]), "int64")])
    return x.gather(indices, axis=c.int(0, x.rank - 1))


def pick(c):
    x = any_type(c, *(size + 1 for size in c.sizes()))
    axis, depth = c.int(0, x.rank - 1), c.int(1, x.rank)
    elements = c.whole(
        c.random.integers(-12, 12, [c.size() if i == axis else n for i, n in enumerate(x.shape)])
    )
    ones = [1] * x.rank
    return [
        c.gather_nd(x, c.whole(c.random.integers(-12, 12, (c.size(), depth)))),
        c.gather_elements(x, elements, axis=axis),
        c.pad(x, ones, ones, mode=c.pick(["edge", "reflection"])),
        c.pad(c.fed(2, 1100), [0, c.int(0, 2)], [0, c.int(1, 9)], mode=c.pick(["edge", "reflection"])),
    ]


def scatter(c):
    x = any_type(c, *c.sizes())
    depth, count = c.int(1, x.rank), c.size()
    updates = c.whole(c.random.integers(9, size=(count, *x.shape[depth:])), x.dtype)
    return c.scatter_nd(x, c.whole(c.random.integers(-12, 12, (count, depth))), updates)


def scatter_add(c):
    size, terms = c.size(), c.fed(c.int(1, 2), c.size(), c.size())
    return ops.scatter_add(terms, c.whole(c.random.integers(size, size=terms.shape[1])), size)


def loop(c):
    """Its two states trade places, and one is cut from the other's last value."""
    size, weights = c.size(), c.fixed(3, 3) / 2

    def step(now, state):
        a, b, kept = state
        return c.tanh(now @ weights + a) * outer, [b, c.pick([a, a + now]), c.pick([kept, a * kept])]

    outer, state = c.fed(size, 3), [c.fed(size, 3) for _ in range(2)]
    items, last = ops.scanned(step, c.fed(c.int(1, 7), size, 3), [*state, c.pick(state)], backward=c.flag())
    return [items, *last, state[0] + 1][: c.int(1, 5)]


KERNELS = {
    "convolution": ("convolve", convolve),
    "dense layer": ("convolve", dense),
    "one row": ("convolve", row),
    "long window": ("convolve", long_window),
    "pruned weights": ("multiply_sparse", pruned),
    "after a ReLU": ("convolve", rectified),
    "few outputs": ("convolve", few_outputs),
    "Winograd": ("winograd", winograd),
    "Winograd as it trains": ("winograd", winograd_of_a_fed_filter),
    "LSTM as it trains": ("lstm_gradients", lstm_there_and_back),
    "transposed convolution": ("copy", transposed),
    "narrow filter": ("convolve", narrow_filter),
    "integer weights": ("convolve", narrow),
    "attention": ("multiply_matrices", attention),
    "masked attention": ("masked_softmax", masked_attention),
    "norm": ("normalize", norm),
    "resize": ("interpolate", resize),
    "place of the largest": ("place_of_largest", place),
    "running sum": ("running_sum", running_sum),
    "pick": ("gather", pick),
    "scatter": ("scatter", scatter),
    "scatter and add": ("scatter_add", scatter_add),
    "depthwise convolution": ("depthwise", lambda c: convolve(c, depthwise=True)),
    "max pool": ("max_pool", pool("max_pool2d")),
    "average pool": ("average_pool", pool("average_pool2d")),
    "L2 pool": ("average_pool", pool("l2_pool2d")),
    "matrix product": ("multiply_matrices", multiply),
    "unary": ("unary", unary),
    "binary": ("binary", binary),
    "binary of long rows": ("binary", long_binary),
    "one window": ("convolve", one_window),
    "power": ("binary", power),
    "mixed types": ("mixed", mixed),
    "sum": ("sum", add_up),
    "largest": ("largest", lambda c: add_up(c, ["max"])),
    "smallest": ("smallest", lambda c: add_up(c, ["min"])),
    "softmax": ("softmax", softmax),
    "copy": ("copy", move),
    "update": ("copy", update),
    "gather": ("gather", gather),
    "loop": ("jump", loop),
    **byte_cases.KERNELS,
    **signal_cases.KERNELS,
}


@cache
def guarded(build):
    """`build` is the name of one of ours, or the path of another."""
    return Guarded([Path(device.__file__).parent / f"{build}.wasm"])


async def check(name, build, count):
    with (
        patch.object(packing, "_LEAST_NARROW", 1 << 14),
        patch.object(device, "_LEAST_PACKED_BY_KERNELS", 1 << 14),
    ):
        await _check(name, guarded(build), count)


async def _check(name, backend, count):
    kernel, make = KERNELS[name]
    number, used = [*records.KERNELS, *records.CONTROLS].index(kernel), 0
    for seed in range(count):
        case = Case(seed)
        outputs = make(case)
        model = case.build(
            {str(i): y for i, y in enumerate(outputs if isinstance(outputs, list) else [outputs])}
        )
        backend.used.clear()
        session = await backend.compile(model, rest=())
        used += number in backend.used
        words, reference = f"seed {seed}\n{model.graph}", computed(model.graph, case.feeds)
        for _ in range(2):  # the second run finds the first one's leavings in the arena
            for actual, expected in zip((await session.run(*case.feeds)).values(), reference):
                if name in byte_cases.KERNELS and expected.dtype.kind != "f" and kernel != "sum_bytes":
                    np.testing.assert_allclose(actual.astype(int), expected, atol=1, err_msg=words)
                    continue
                if expected.dtype.kind != "f" or name in ("mixed types", "top k", "wide integers"):
                    np.testing.assert_array_equal(actual, expected, words, strict=True)
                    continue
                allowed = 2e-6 if name in ("unary", "power") else 1e-4 * np.nan_to_num(abs(expected)).max()
                np.testing.assert_allclose(actual, expected, rtol=2e-6, atol=allowed, err_msg=words)
    assert used > 0.8 * count
