"""Graphs for the kernels that work on bytes. Each takes a `Case` of `simd_cases.py`."""

import numpy as np

from litewebnn import ops
from litewebnn.backends.wasm import fused
from litewebnn.graph import Graph
from litewebnn.io.quantization import Quantization
from support.reference import computed


def zero_of(c, dtype):
    return int(np.iinfo(dtype).min + c.pick([0, 255, 128, c.int(0, 255)]))


def real(c, dtype, *shape, scale=0.02):
    return Quantization(scale, zero_of(c, dtype)).dequantize(c.bytes(dtype, *shape, is_fed=True))


def stored(c, y, dtype):
    """Quantized so that its largest value just fits, and perhaps clamped."""
    inputs = c.build({"y": y}).graph.inputs
    (values,) = computed(Graph(inputs, [y]), c.feeds)
    low = np.iinfo(dtype).min
    whole = Quantization(float(np.abs(values).max() or 1) / 101.3, low + c.int(110, 150)).quantize(
        y, np.dtype(dtype)
    )
    return c.pick([whole, c.min(c.max(whole, whole.like(low + 90)), whole.like(low + 200))])


def weights_and_bias(c, dtype, *shape):
    scale = c.random.uniform(0.01, 0.02, (c.pick([1, shape[0]]), *[1] * (len(shape) - 1))).astype(np.float32)
    weights = Quantization(scale, c.pick([0, zero_of(c, dtype)])).dequantize(c.bytes(dtype, *shape))
    bias = c.constant(c.random.integers(-9999, 9999, shape[0]), "int32")
    return weights, c.pick([None, Quantization(np.float32(0.02) * scale.ravel(), 0).dequantize(bias)])


def convolution(c, groups, depth, outputs):
    dtype, window = c.pick(["int8", "uint8"]), c.pick([(1, 1), (3, 3), c.pair(4)])
    x = real(c, dtype, c.int(1, 2), c.int(7, 9), c.int(7, 13), groups * depth)
    filter, bias = weights_and_bias(c, dtype, groups * outputs, *window, depth)
    layouts = {"input_layout": "nhwc", "filter_layout": "ohwi"}
    return stored(c, c.conv2d(x, filter, bias=bias, groups=groups, **layouts, **c.geometry()), dtype)


def product(c):
    if c.flag():
        return convolution(c, c.pick([1, 1, 3, 4]), c.size() + 1, c.size())
    dtype, depth = c.pick(["int8", "uint8"]), c.pick([c.size(), 700])
    weights, bias = weights_and_bias(c, dtype, c.pick([c.size(), 70]), depth)
    rows = c.pick([1, c.size(), 70])
    y = c.gemm(c.reshape(real(c, dtype, rows, 1, depth), [rows, depth]), weights, c=bias, b_transpose=True)
    return stored(c, c.reshape(y, [1, *y.shape]), dtype)


def pool(c, op):
    dtype = c.pick(["int8", "uint8"])
    x = real(c, dtype, c.int(1, 2), c.int(7, 9), c.int(7, 13), c.pick([c.size(), 40]))
    window = [size + 1 for size in c.pair(3)]
    padding = [c.int(0, 1) for _ in range(4)]
    y = op(x, window_dimensions=window, layout="nhwc", padding=padding, strides=c.pair(3))
    return [stored(c, y, dtype), stored(c, c.reduce_mean(x, axes=[1, 2]), dtype)]


def whole_image(c):
    dtype = c.pick(["int8", "uint8"])
    x = real(c, dtype, c.int(1, 2), c.int(2, 30), c.int(2, 30), c.pick([8, 9, 16, 40]))
    return [
        stored(c, y, dtype)
        for y in (c.reduce_mean(x, axes=[1, 2]), c.reduce_max(x, axes=[3]), c.reduce_min(x, axes=[1]))
    ]


def arithmetic(c):
    dtype, shape = c.pick(["int8", "uint8"]), [*c.sizes(3), c.pick([c.size(), 70])]
    a, b = (real(c, dtype, *(c.pick([1, n, n]) for n in shape), scale=scale) for scale in (0.02, 0.05))
    sums = [stored(c, y, dtype) for y in (a + b, a - b, a * b, c.concat([a, a * 0 + 1], 0), c.fed(*shape))]
    return [*sums, stored(c, a, c.pick(["int8", "uint8"])), a]


def transposed(c):
    dtype, depth = c.pick(["int8", "uint8"]), c.size()
    filter, bias = weights_and_bias(c, dtype, c.size(), c.int(2, 4), c.int(2, 4), depth)
    y = c.conv_transpose2d(
        real(c, dtype, 1, 6, 7, depth), filter, strides=c.pair(2), input_layout="nhwc", filter_layout="ohwi"
    )
    return stored(c, y + bias if bias else y, dtype)


def extremes(c):
    x = c.bytes(c.pick(["int8", "uint8"]), *c.sizes(2), c.pick([c.size() + 1, 70]), is_fed=True)
    last = x.rank - 1
    return [
        c.cast(y, "float32")
        for y in (c.reduce_max(x, axes=[last]), c.reduce_min(x), c.arg_max(x, last), c.arg_min(x, last))
    ]


def by_channel(c):
    shape = c.int(1, 2), 12, c.pick([61, 64]), c.pick([2, 3, 5])
    a, b = real(c, "int8", *shape), real(c, "int8", shape[3])
    return [stored(c, a * b, "int8"), c.fed(shape[3]) - c.fed(*shape)]


def table(c):
    x = real(c, c.pick(["int8", "uint8"]), *c.sizes(2), c.pick([c.size(), 70]))
    return stored(
        c, c.pick([c.sigmoid(x), c.hard_swish(x), c.mish(x), c.tanh(x * 2) * x]), c.pick(["int8", "uint8"])
    )


def on_a_grid(c, *shape):
    """Items that 8 bits hold exactly, each in a range of its own, so that rounding them loses nothing."""
    whole = c.random.choice(c.pick([range(256), [0, 255], [255]]), (shape[0], np.prod(shape[1:])))
    whole[:, :2] = 0, 255
    steps = whole - c.random.choice([0, 255, 77], (shape[0], 1))
    return c.fed(values=(steps * c.random.uniform(0.001, 0.01, (shape[0], 1))).reshape(shape))


def rounded(c):
    outputs = c.pick([c.size(), 53])
    if c.flag():
        groups, depth = c.pick([1, 1, 2]), c.size() + 1
        whole = c.bytes("int8", groups * outputs, *c.pair(3), depth)
        filter = ops.dynamic_weights(whole, c.fixed(c.pick([1, groups * outputs]), 1, 1, 1) / 300)
        x, options = (
            on_a_grid(c, c.int(1, 2), 7, c.int(7, 9), groups * depth),
            c.some(bias=c.fixed(groups * outputs)),
        )
        return c.finished(
            c.conv2d(
                x, filter, groups=groups, input_layout="nhwc", filter_layout="ohwi", **options, **c.geometry()
            )
        )
    bits, (block, blocks) = c.pick([4, 8]), c.pick([(c.size() + 1, 1), (32, 3), (8, 5), (700, 1), (696, 1)])
    whole = c.constant(c.bytes("int8", outputs, block * blocks).evaluate() >> 8 - bits)
    if bits == 4 and block % 2 == 0 and c.flag():
        whole = ops.unpack(c.bytes("int8", outputs, block * blocks // 2), 4)
    scale = c.fixed(c.pick([1, outputs]), blocks) / (2**bits * block**0.5)
    x, bias = on_a_grid(c, c.pick([1, c.size(), 70]), block * blocks), c.fixed(outputs)
    return c.finished(ops.quantized_product(x, whole, scale, bias=bias, bits=bits, rounds_input=True))


def rounded_zeros(c):
    """A norm would blow up anything but zeros, as it does for a language model's padding token."""
    whole, scale = c.bytes("int8", c.size(), 96), c.fixed(1, c.pick([1, 3]))
    return c.sign(
        ops.quantized_product(c.fed(values=np.zeros((c.size(), 96))), whole, scale, rounds_input=True)
    )


def sums(c):
    """In a model, these are computed once, of its weights."""
    return fused.row_sums(c.bytes("int8", *c.sizes(2), c.pick([c.size(), 32, 700]), is_fed=True), c.flag())


KERNELS = {
    "rounded zeros": ("multiply_integers", rounded_zeros),
    "product of bytes": ("multiply_integers", product),
    "depthwise on bytes": (
        "depthwise_bytes",
        lambda c: convolution(c, c.pick([c.size() + 1, 40]), 1, c.pick([1, 1, 2])),
    ),
    "average of bytes": ("average_bytes", lambda c: pool(c, c.average_pool2d)),
    "largest of bytes": ("largest_bytes", lambda c: pool(c, c.max_pool2d)),
    "arithmetic on bytes": ("add_bytes", arithmetic),
    "transposed convolution of bytes": ("multiply_integers", transposed),
    "extremes of bytes": ("largest_in_rows", extremes),
    "average of an image of bytes": ("average_image_bytes", whole_image),
    "short rows": ("multiply_bytes", by_channel),
    "sums of bytes": ("sum_bytes", sums),
    "table": ("look_up", table),
    "rounded product": ("multiply_integers", rounded),
}
