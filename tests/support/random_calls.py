"""For each WebNN operator, a way to call it with random, valid options on an operand of any kind.

A caller takes a `RandomGraph` and an operand, and raises `lw.Error` if the operand doesn't suit it.
"""

import math

import numpy as np

import litewebnn as lw
from litewebnn.graph.options import arrange

CALLS = {}
DATA_TYPES = ("float32", "float16", "int32", "uint32", "int64", "uint64", "int8", "uint8")


def calls(names):
    def register(caller):
        CALLS.update(dict.fromkeys(names.split(), caller))
        return caller

    return register


def need(condition):
    if not condition:
        raise lw.ShapeError("this operand doesn't suit the operator")


@calls(
    "abs neg sign ceil floor round_even reciprocal sqrt exp log sin cos tan erf identity is_nan is_infinite"
)
@calls("logical_not relu tanh sigmoid softplus softsign hard_swish gelu mish")
def unary(g, op, x):
    return op(x)


@calls("add sub mul div pow max min prelu equal not_equal greater greater_or_equal lesser lesser_or_equal")
@calls("logical_and logical_or logical_xor")
def binary(g, op, x):
    a, b = g.shuffled([x, g.partner(x)])
    if op.name == "pow":  # the specification leaves open what an integer power is if it overflows
        need((np.maximum(np.abs(g.values[a].astype(float)), 1) ** np.minimum(g.values[b], 9) < 128).all())
    return op(a, b)


@calls("where")
def where(g, op, x):
    return op(g.partner(x, "uint8"), x, g.partner(x))


@calls("cast")
def cast(g, op, x):
    dtype = np.dtype(g.pick(DATA_TYPES))
    return op(x, dtype)


@calls("clamp")
def clamp(g, op, x):
    return op(x, **g.some(min_value=g.pick([-1, 0]), max_value=g.pick([1, 6])))


@calls("elu leaky_relu")
def sloped(g, op, x):
    return op(x, **g.some(alpha=g.pick([-0.5, 0.25, 2])))


@calls("linear hard_sigmoid")
def affine(g, op, x):
    return op(x, **g.some(alpha=g.pick([-0.5, 0.25]), beta=0.75))


@calls("softmax")
def softmax(g, op, x):
    return op(x, g.axis(x))


@calls("reshape")
def reshape(g, op, x):
    shape, rest = [], x.size
    for _ in range(g.pick([0, 1, 2, 3, 3, 3, 5, 7])):
        shape.append(g.pick([size for size in range(1, 9) if rest % size == 0]))
        rest //= shape[-1]
    return op(x, g.shuffled([*shape, rest]))


@calls("transpose")
def transpose(g, op, x):
    usual = [(0, 2, 3, 1), (0, 3, 1, 2)] * (x.rank == 4)
    return op(x, **g.some(permutation=g.pick([g.shuffled(range(x.rank)), *usual])))


@calls("expand")
def expand(g, op, x):
    return op(x, [2] * g.int(0, x.rank < 8) + [g.int(1, 3) if size == 1 else size for size in x.shape])


@calls("tile")
def tile(g, op, x):
    return op(x, [g.int(1, 2) for _ in x.shape])


@calls("reverse")
def reverse(g, op, x):
    return op(x, **g.some(axes=g.axes(x)))


@calls("concat")
def concat(g, op, x):
    axis = g.axis(x)
    shapes = [(*x.shape[:axis], g.pick([1, x.shape[axis]]), *x.shape[axis + 1 :]) for _ in range(g.int(0, 2))]
    return op(g.shuffled([x, *(g.operand(shape, x.dtype) for shape in shapes)]), axis)


@calls("split")
def split(g, op, x):
    axis = g.axis(x)
    first = g.int(1, x.shape[axis])
    return op(x, g.pick([g.int(1, 3), [first, x.shape[axis] - first]]), axis=axis)


@calls("slice")
def window(g, op, x):
    starts = [g.pick([0, g.int(0, size - 1)]) for size in x.shape]
    sizes = [g.pick([size - start, g.int(1, size - start)]) for size, start in zip(x.shape, starts)]
    return op(x, starts, sizes, **g.some(strides=[g.pick([1, 1, 2, 3]) for _ in x.shape]))


@calls("pad")
def pad(g, op, x):
    axes = g.pick([g.axes(x), (1, 2), (2, 3)])
    before, after = ([g.int(0, 2) * (axis in axes) for axis in range(x.rank)] for _ in range(2))
    return op(
        x, before, after, **g.some(mode=g.pick(["constant", "edge", "reflection"]), value=g.pick([0, 3]))
    )


@calls("triangular")
def triangular(g, op, x):
    return op(x, **g.some(upper=False, diagonal=g.int(-2, 2)))


@calls("gather")
def gather(g, op, x):
    axis = g.axis(x)
    return op(x, g.indices(g.shape(g.int(0, 2)), x.shape[axis]), axis=axis)


@calls("gather_elements")
def gather_elements(g, op, x):
    axis = g.axis(x)
    return op(x, g.indices((*x.shape[:axis], g.int(1, 3), *x.shape[axis + 1 :]), x.shape[axis]), axis=axis)


@calls("gather_nd")
def gather_nd(g, op, x):
    depth = g.axis(x) + 1
    return op(x, g.indices((*g.shape(g.int(0, 2)), depth), max(x.shape[:depth])))


@calls("scatter_elements")
def scatter_elements(g, op, x):
    axis = g.axis(x)
    # The specification leaves repeated indices open, so the places differ.
    places = g.random.random(x.shape).argsort(axis).take(range(g.int(1, x.shape[axis])), axis)
    return op(x, g.disguised(places, x.shape[axis]), g.operand(places.shape, x.dtype), axis=axis)


@calls("scatter_nd")
def scatter_nd(g, op, x):
    outer = x.shape[: g.axis(x) + 1]
    chosen = g.random.permutation(math.prod(outer))[: g.int(1, 3)]
    places = np.stack(np.unravel_index(chosen, outer), axis=-1)
    return op(x, g.disguised(places, outer), g.operand((len(chosen), *x.shape[len(outer) :]), x.dtype))


@calls("matmul")
def matmul(g, op, x):
    need(x.rank >= 2)
    batch = [g.pick([1, size]) for size in x.shape[g.int(0, x.rank - 2) : -2]]
    return op(x, g.operand((*batch, x.shape[-1], g.int(1, 4)), x.dtype))


@calls("gemm")
def gemm(g, op, x):
    need(x.rank == 2)
    flips, columns = [g.flag(), g.flag()], g.int(1, 4)
    rows, depth = x.shape[:: -1 if flips[0] else 1]
    other = g.operand((depth, columns)[:: -1 if flips[1] else 1], x.dtype)
    c = g.operand(g.pick([(), (columns,), (rows, 1), (rows, columns)]), x.dtype)
    return op(x, other, a_transpose=flips[0], b_transpose=flips[1], **g.some(c=c, alpha=0.5, beta=-2))


@calls("reduce_sum reduce_mean reduce_product reduce_max reduce_min reduce_l1 reduce_l2 reduce_sum_square")
@calls("reduce_log_sum reduce_log_sum_exp")
def reduce(g, op, x):
    return op(x, axes=g.pick([None, g.axes(x), g.axes(x)]), keep_dimensions=g.flag())


@calls("arg_max arg_min")
def arg(g, op, x):
    return op(x, g.axis(x), **g.some(keep_dimensions=True, output_data_type="int64"))


@calls("cumulative_sum")
def cumulative_sum(g, op, x):
    return op(x, g.axis(x), exclusive=g.flag(), reversed=g.flag())


def scale_and_bias(g, x, axes):
    shape = tuple(x.shape[axis] for axis in axes)
    return g.some(scale=g.operand(shape, x.dtype), bias=g.operand(shape, x.dtype), epsilon=0.01)


@calls("layer_normalization")
def layer_normalization(g, op, x):
    axes = g.axes(x)
    return op(x, axes=axes, **scale_and_bias(g, x, axes))


@calls("instance_normalization")
def instance_normalization(g, op, x):
    layout = g.layout(x)
    return op(x, layout=layout, **scale_and_bias(g, x, [layout.index("c")]))


@calls("batch_normalization")
def batch_normalization(g, op, x):
    axis = g.pick([g.axis(x), g.usual_layout.index("c") % x.rank])
    mean, variance = g.operand((x.shape[axis],), x.dtype), g.leaf(g.data((x.shape[axis],), x.dtype) ** 2 + 1)
    return op(x, mean, variance, axis=axis, **scale_and_bias(g, x, [axis]))


def geometry(g):
    padding = g.pick([[g.int(0, 2) for _ in range(4)], [1] * 4, [0, 1, 0, 1]])
    return g.some(padding=padding, strides=g.pair(3), dilations=g.pick([(1, 1), g.pair(2)]))


@calls("conv2d conv_transpose2d")
def convolution(g, op, x):
    layout, options = g.layout(x), geometry(g)
    channels = x.shape[layout.index("c")]
    groups = g.pick([1, *(count for count in range(1, channels + 1) if channels % count == 0)])
    each, window = g.int(1, 3), g.pair(3)
    if op.name == "conv2d":
        filter_layout, shape = (
            g.pick(["oihw", "hwio", "ohwi", "ihwo"]),
            (each * groups, *window, channels // groups),
        )
    else:
        filter_layout, shape = g.pick(["iohw", "hwoi", "ohwi"]), (each, *window, channels)
        options |= g.some(output_padding=[g.int(0, stride - 1) for stride in options.get("strides", (1, 1))])
    filter = g.operand(arrange(shape, "ohwi", filter_layout), x.dtype)
    options |= g.some(bias=g.operand((each * groups,), x.dtype))
    return op(x, filter, groups=groups, input_layout=layout, filter_layout=filter_layout, **options)


@calls("average_pool2d max_pool2d l2_pool2d")
def pool(g, op, x):
    window = g.pick([None, g.pair(3), g.pair(3), g.pair(3)])
    return op(
        x, layout=g.layout(x), window_dimensions=window, **geometry(g), **g.some(output_shape_rounding="ceil")
    )


@calls("resample2d")
def resample(g, op, x):
    axes = g.pick([[g.layout(x).index(axis) for axis in "hw"], g.shuffled(range(4))[:2]])
    size = g.pick([{"sizes": g.pair(8)}, {"scales": g.pair(3)}, {"scales": (0.5, 1.5)}])
    mode = g.pick(["nearest-neighbor", "linear"] if x.dtype.kind == "f" else ["nearest-neighbor"])
    return op(x, mode=mode, axes=axes, **size)


@calls("quantize_linear dequantize_linear")
def quantization(g, op, x):
    blocks = [
        g.pick([1, 1, *(count for count in range(1, size + 1) if size % count == 0)]) for size in x.shape
    ]
    blocks = g.pick([blocks, [1] * x.rank])
    real, whole = (
        (x.dtype, g.pick(["int8", "uint8", "int32"])) if x.dtype.kind == "f" else ("float32", x.dtype)
    )
    return op(
        x, g.leaf(np.asarray(2.0 ** g.random.integers(-3, 1, blocks), real)), g.operand(tuple(blocks), whole)
    )


@calls("gru gru_cell lstm lstm_cell")
def recurrent(g, op, x):
    is_lstm, is_cell, size = "lstm" in op.name, "cell" in op.name, g.int(1, 3)
    need(x.rank == (2 if is_cell else 3))
    direction = g.pick(["forward", "backward", "both"])
    ways = () if is_cell else (2 if direction == "both" else 1,)
    rows = (4 if is_lstm else 3) * size

    def operand(*shape):
        return g.operand((*ways, *shape), x.dtype)

    weights = operand(rows, x.shape[-1]), operand(rows, size)
    states = {name: operand(x.shape[-2], size) for name in ["hidden", "cell"][: 1 + is_lstm]}
    activations = [g.pick(["relu", "sigmoid", "tanh"]) for _ in range(2 + is_lstm)]
    own = (
        {"layout": "ifgo", "peephole_weight": operand(3 * size)}
        if is_lstm
        else {"layout": "rzn", "reset_after": False}
    )
    options = g.some(bias=operand(rows), recurrent_bias=operand(rows), activations=activations, **own)
    if is_cell:
        return op(x, *weights, *states.values(), size, **options)
    options |= g.some(
        return_sequence=True, **{f"initial_{name}_state": state for name, state in states.items()}
    )
    return op(x, *weights, x.shape[0], size, direction=direction, **options)
