"""Graphs for each SIMD kernel, on odd sizes and strides, to hold to the plain NumPy kernels."""

from collections import Counter

import numpy as np

import litewebnn as lw
from litewebnn import passes
from litewebnn.backends import executor
from litewebnn.backends.simd import library
from litewebnn.backends.simd.instructions import FUNCTIONS, OPERATIONS, Kind
from litewebnn.backends.simd.selection import select
from support.dice import Dice
from support.guarded import Guarded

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

    def fixed(self, *shape):
        return self.constant(self.random.normal(size=shape), "float32")

    def size(self):
        return self.pick([1, 2, 3, 4, 5, 7, 8, 9, 13, 16, 17, 33])

    def sizes(self, most=4):
        return [self.pick([1, 2, 3, 5, 9]) for _ in range(self.int(1, most))]

    def image(self, channels):
        return self.fed(self.int(1, 2), self.int(7, 11), self.int(7, 21), channels)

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
    channels = c.size() + depthwise
    shape = (*c.pair(4), 1, channels) if depthwise else (*c.pick([(1, 1), c.pair(4)]), channels, c.size())
    y, is_whole = c.convolution(channels, shape, groups=channels if depthwise else 1)
    return c.finished(c.round_even(y * c.fixed(y.shape[3])) if is_whole else y)


def pool(op):
    return lambda c: c.finished(
        getattr(c, op)(c.image(c.size()), window_dimensions=c.pair(4), layout="nhwc", **c.geometry())
    )


def dense(c):
    depth, columns = c.pick([c.size(), 700]), c.pick([c.size(), 210])
    return c.finished(c.fed(*c.sizes(2), depth) @ c.fixed(depth, columns) + c.fixed(columns))


def multiply(c):
    depth, batch = c.size(), c.sizes(2)
    a, b = c.shuffled([batch, c.pick([batch, []])])
    return c.finished(c.fed(*a, c.size(), depth) @ c.fed(*b, depth, c.size()))


def unary(c):
    x = c.fed(values=c.pick([EXTREMES, c.random.normal(0, 3, c.size())]))
    return c.concat([getattr(c, name)(x) for name in [*FUNCTIONS[1:], "relu"]], 0)


def binary(c):
    shape = c.sizes()
    a, b = (
        c.pick([c.fed, c.fixed][: i + 1])(*(c.pick([1, n, n]) for n in shape[c.int(0, 1) :]))
        for i in range(2)
    )
    return c.finished(c.reshape(y := getattr(c, c.pick(OPERATIONS))(*c.shuffled([a, b])), y.shape or [1]))


def add_up(c):
    x = c.fed(*c.sizes(2), c.pick([c.size(), 600]), *c.sizes(2)[1:])
    first = c.int(0, x.rank - 1)
    return c.pick([c.reduce_sum, c.reduce_mean])(x, axes=range(first, c.int(first + 1, x.rank)))


def softmax(c):
    x = c.fed(*c.sizes(2), c.size()) * c.pick([1, 60])
    return c.softmax(x, x.rank - 1)


def move(c):
    x = c.fed(*(size + 1 for size in c.sizes()))
    x = c.pad(x, *([c.int(0, 2) for _ in x.shape] for _ in "ab"), value=c.pick([0, 7]))
    x = c.transpose(x, permutation=c.shuffled(range(x.rank)))
    x = c.slice(x, [1] * x.rank, [size - 1 for size in x.shape], strides=[c.int(1, 2) for _ in x.shape])
    return c.concat(
        [x, c.expand(c.fed(*(c.pick([1, size]) for size in x.shape)), x.shape), x], c.int(0, x.rank - 1)
    )


def gather(c):
    x = c.fed(*c.sizes())
    return x.gather(c.random.integers(-9, 9, c.sizes(2)), axis=c.int(0, x.rank - 1))


KERNELS = {
    "convolution": (Kind.CONVOLVE, convolve),
    "dense layer": (Kind.CONVOLVE, dense),
    "depthwise convolution": (Kind.DEPTHWISE, lambda c: convolve(c, depthwise=True)),
    "max pool": (Kind.MAX_POOL, pool("max_pool2d")),
    "average pool": (Kind.AVERAGE_POOL, pool("average_pool2d")),
    "matrix product": (Kind.MULTIPLY, multiply),
    "unary": (Kind.UNARY, unary),
    "binary": (Kind.BINARY, binary),
    "sum": (Kind.SUM, add_up),
    "softmax": (Kind.SOFTMAX, softmax),
    "copy": (Kind.COPY, move),
    "gather": (Kind.GATHER, gather),
}


async def check(name, build, count):
    kind, make = KERNELS[name]
    used = Counter()
    for seed in range(count):
        case = Case(seed)
        graph = executor.lower(passes.simplify(case.build({"y": make(case)}).graph))
        used.update({instruction[0] for task in select(graph) for instruction in task.instructions or ()})
        (expected,), machine = executor.Executor(graph).run(case.feeds), Guarded(graph, library.load(build))
        allowed = 2e-6 if name == "unary" else 1e-4 * np.abs(expected).max()
        for _ in range(2):  # the second run finds the first one's leavings in the arena
            (actual,) = machine.run(case.feeds)
            np.testing.assert_allclose(
                actual, expected, rtol=2e-6, atol=allowed, err_msg=f"seed {seed}\n{graph}"
            )
    assert used[kind] > 0.8 * count
