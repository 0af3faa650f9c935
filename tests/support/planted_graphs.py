"""Random graphs with the patterns that optimizers look for, which chance alone all but never makes.

Chromium puts transposes around operators on images, drops inverse transposes around elementwise
operators, moves transposes through quantization, and fuses activations and quantize pairs into what
they stand around. XNNPACK, under it, merges pads into windows, lets reshapes share memory, and
simplifies arithmetic.
"""

import numpy as np

from litewebnn.graph.options import arrange
from support.random_calls import CALLS, need
from support.random_graphs import EXACT, RandomGraph

WINDOWS = "conv2d conv2d conv_transpose2d max_pool2d average_pool2d l2_pool2d".split()
ON_IMAGES = [*WINDOWS, "resample2d", "instance_normalization"]
SEEN_THROUGH = "softmax softmax add add sub mul max relu clamp neg abs cast sigmoid greater identity".split()
FUSED = "add add sub mul min conv2d gemm concat pad slice reshape transpose gather split equal lesser".split()

SIMPLIFIED = "reduce_sum reduce_mean sqrt reciprocal neg clamp relu expand transpose matmul gemm".split()


class PlantedGraph(RandomGraph):
    """One to six patterns and lone nodes, or one pattern around `only` that operator."""

    def __init__(self, seed, only=None):
        self.only, self.sources, self.steps = only, [], []
        super().__init__(seed, only)

    def grow(self, count):
        self.side = self.pick([None, None, self.int(2, 4)])
        self.sharing = self.pick([0, 0, 0.1, 0.3])
        brackets = [self.transposed, self.transposed, self.reshaped, self.quantized, self.quantized]
        others = [
            self.between_images,
            self.padded_window,
            *[self.layer, self.arithmetic] * 2,
            *[self.lone] * 4,
        ]
        self.patterns = brackets if self.only else brackets + others
        for _ in range((count + 1) // 2):
            pattern = self.pick(self.patterns)
            # A pattern that seldom suits gets more tries, or it would seldom be planted.
            while not self.persist(lambda pattern=pattern: pattern(self.recent())):
                pattern = self.pick([*self.patterns, self.lone])

    def persist(self, add):
        return next(filter(None, (self.attempt(add) for _ in range(8))), None)

    def is_also_output(self):
        return self.random.random() < self.sharing

    def shape(self, rank):
        """In some graphs all sides are equal, so that a transpose too many or too few still fits."""
        return (self.side,) * rank if self.side and rank <= 4 else super().shape(rank)

    def operand(self, shape, dtype):
        """Inside a bracket, further operands mostly come in as the first did."""
        if self.sources and self.int(0, 3):
            return self.attempt(lambda: self.sources[-1](shape, dtype)) or super().operand(shape, dtype)
        return super().operand(shape, dtype)

    def lone(self, x):
        return self.call(self.pick(self.names), x)

    def chain(self, x, usual, source=None, more=()):
        """A few steps from `x`, whose further operands are `source(shape, dtype)`."""

        def step(x):
            if self.only:
                return self.lone(x)
            nested = [self.pick(self.patterns)] * (len(self.sources) < 2)
            return self.pick([self.lone, *[lambda x: self.call(self.pick(usual), x)] * 3, *nested, *more])(x)

        self.sources.append(source or super().operand)
        try:
            for _ in range(1 if self.only else self.pick([0, 1, 1, 1, 2, 2, 3])):
                x = step(x)
        finally:
            self.sources.pop()
        return x

    def transposed(self, x):
        need(x.rank > 1)
        order = self.pick([self.shuffled(range(x.rank)), *[[0, 2, 3, 1], [0, 3, 1, 2]] * (x.rank == 4)])
        need(order != sorted(order))
        inverse = np.argsort(order).tolist()

        def turned(y, permutation):
            return self.add(self.builder.transpose(y, permutation=permutation))

        def source(shape, dtype):
            need(len(shape) == x.rank)
            return turned(RandomGraph.operand(self, tuple(shape[axis] for axis in inverse), dtype), order)

        def mirrored(y):
            return self.add(y - turned(y, self.pick([order, inverse])), is_exact=False)

        first = len(self.made)
        y = self.chain(turned(x, order), SEEN_THROUGH, source, [mirrored] * bool(self.side))
        if not self.int(0, 3):
            self.attempt(lambda: turned(self.pick(self.made[first:]), inverse))
        return turned(y, inverse)

    def reshaped(self, x):
        y = self.chain(self.call("reshape", x), SEEN_THROUGH)
        return self.add(self.builder.reshape(y, x.shape)) if y.size == x.size else self.call("reshape", y)

    def between_images(self, x):
        y = self.chain(self.call(self.pick(ON_IMAGES), x), SEEN_THROUGH)
        return self.call(self.pick([*ON_IMAGES, "transpose"]), y)

    def arithmetic(self, x):
        """Squares, and constants of one value, which may be idle or make a clamp, a mean or a norm."""

        def with_number(y):
            number = self.pick([0, 1, 1, -1, 2, 0.5, 6, y.size / x.size])
            shape = self.pick([(), (1,) * self.int(1, 5), y.shape, (2, *[1] * y.rank)])
            name = self.pick("add sub mul div min max".split())
            operands = self.shuffled([y, self.known(np.full(shape, number).astype(y.dtype))])
            return self.add(getattr(self.builder, name)(*operands), name in EXACT)

        def product(y):
            return self.add(y * self.pick([x, y]), is_exact=False)

        steps = [with_number, with_number, with_number, product]
        return self.chain(self.pick(steps)(x), SIMPLIFIED, more=steps)

    def padded_window(self, x):
        need(x.rank == 4)
        before, after = (
            arrange((0, self.int(0, 2), self.int(0, 2), 0), "nhwc", self.usual_layout) for _ in "ab"
        )
        options = self.pick([{}, {}, {"value": -3}, {"mode": "reflection"}])
        return self.activated(self.call(self.pick(WINDOWS), self.add(x.pad(before, after, **options))))

    def activated(self, x):
        low, high = self.pick([(0, 6), (-1, 1), (0, 1), (-2, 3)])
        y = self.pick([x, x.relu(), x.clamp(min_value=low, max_value=high)])
        return x if y is x else self.add(y)

    def quantized(self, x):
        dtype = x.dtype if x.dtype.itemsize == 1 else self.pick(["int8", "int8", "uint8"])

        def source(shape, _):
            return self.real(self.leaf(self.whole_numbers(shape, dtype)))

        y = self.chain(self.real(self.whole(x, dtype)), FUSED, source)
        return self.whole(y if self.only or self.int(0, 3) else self.activated(y), dtype)

    def layer(self, x):
        """A quantized convolution or dense layer, as converters write them."""
        dtype = x.dtype if x.dtype.itemsize == 1 else np.dtype(self.pick(["int8", "int8", "uint8"]))
        whole = self.whole(x, dtype)
        if self.flag():
            whole = self.call(self.pick("pad slice reshape transpose concat gather".split()), whole)
        x = self.real(whole)
        name = "gemm" if x.rank == 2 else "conv2d"
        node = CALLS[name](self, getattr(self.builder, name), x).node
        if name == "gemm":
            weights, bias, axis = "b", "c", int(not node["b_transpose"])
            options = {"alpha": 1, "beta": 1}
        else:
            weights, bias, axis = "filter", "bias", node["filter_layout"].index("o")
            options = {}
        shape = node[weights].shape
        scales = np.float32(self.random.uniform(0.002, 0.02, self.pick([1, shape[axis]])))
        options[weights] = self.stored(
            self.whole_numbers(shape, dtype),
            scales.reshape([-1 if i == axis else 1 for i in range(len(shape))]),
            zero=0 if dtype == "int8" else 120,
        )
        sums = self.random.integers(-900, 900, shape[axis], np.int32)
        options[bias] = self.stored(sums, scales * self.values[x.node["scale"]].item())
        return self.whole(self.add(node.again(**options), is_exact=False), dtype)

    def whole_numbers(self, shape, dtype):
        return np.asarray(self.random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape), dtype)

    def stored(self, array, scale, zero=0):
        constants = self.known(array), self.known(scale), self.known(np.full(scale.shape, zero, array.dtype))
        return self.add(self.builder.dequantize_linear(*constants), is_exact=False)

    def known(self, array):
        x = self.builder.constant(array)
        self.values[x] = self.shaken[x] = array
        return x

    def parameters(self, x, dtype, scale):
        """A scale and a zero point for all of `x`: the latest ones, as fusions often ask, or new ones."""
        if not self.steps or self.flag():
            self.steps.append((scale, self.pick([0, self.int(-20, 20)])))
        scale, zero = self.steps[-1]
        shape = (1,) * x.rank
        zero += 128 * (np.dtype(dtype) == np.uint8)
        return self.known(np.full(shape, scale, np.float32)), self.known(np.full(shape, zero, dtype))

    def real(self, x):
        quantize = x.node if x.node and x.node.op.name == "quantize_linear" and self.int(0, 4) else None
        new = self.pick([2.0 ** self.int(-6, 0), self.random.uniform(0.01, 0.1)])
        scale, zero = quantize.inputs[1:] if quantize else self.parameters(x, x.dtype, new)
        is_exact = (np.frexp(self.values[scale])[0] == 0.5).all()
        return self.add(self.builder.dequantize_linear(x, scale, zero), is_exact)

    def whole(self, x, dtype):
        """`x` as bytes, by a scale that leaves no value so near a tie that backends could round it apart."""
        if x.dtype.itemsize == 1:
            return x
        need(x.dtype == "float32")
        values = self.values[x]
        largest = max(np.abs(values).max(), 0.1)
        margin = 1e-5 * largest + 10 * np.abs(self.shaken[x] - values).max()

        def quantize():
            scale, zero = self.parameters(x, dtype, largest / self.random.uniform(20, 150))
            step = self.values[scale]
            need((np.round((values - margin) / step) == np.round((values + margin) / step)).all())
            return self.add(self.builder.quantize_linear(x, scale, zero))

        need(y := self.persist(quantize))
        return y
