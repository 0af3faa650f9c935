"""Small files of the operators and shapes that kernels tend to neglect. Each takes LiteRT.js a few milliseconds."""

from functools import partial

from benchmark.cases import Case
from benchmark.helpers import SHARED, schema, tiny_files
from benchmark.network import SAME, VALID, Form, Network
from benchmark.real_models import Cases, from_file


def _strides(stride: int) -> dict[str, int]:
    return {"strideH": stride, "strideW": stride}


def convolution(
    side: int, depth: int, channels: int, size: int = 3, groups: int = 1, form: Form = "float32"
) -> Case:
    n = Network(form)
    x, weights = n.input(1, side, side, depth), n.weights(channels, size, size, depth // groups)
    return n.case(n.op("CONV_2D", x, *weights, table="Conv2D", padding=SAME, strideH=1, strideW=1))


def depthwise(side: int, depth: int, multiplier: int, size: int, form: Form = "float32") -> Case:
    n = Network(form)
    x, weights = n.input(1, side, side, depth), n.weights(1, size, size, depth * multiplier, axis=3)
    fields = {"padding": SAME, "depthMultiplier": multiplier, **_strides(1)}
    return n.case(n.op("DEPTHWISE_CONV_2D", x, *weights, table="DepthwiseConv2D", **fields))


def transposed(side: int, depth: int, channels: int, size: int, form: Form = "float32") -> Case:
    n = Network(form)
    x, (filter, bias) = n.input(1, side, side, depth), n.weights(channels, size, size, depth)
    inputs = n.constant([1, 2 * side, 2 * side, channels]), filter, x, bias
    return n.case(n.op("TRANSPOSE_CONV", *inputs, table="TransposeConv", padding=SAME, **_strides(2)))


def pool(kind: str, side: int, depth: int, size: int, padding: int, form: Form = "float32") -> Case:
    n = Network(form)
    fields = {"filterHeight": size, "filterWidth": size, "padding": padding, **_strides(1)}
    return n.case(n.op(kind, n.input(1, side, side, depth), table="Pool2D", **fields))


def product(rows: int, depth: int, units: int, form: Form = "float32") -> Case:
    n = Network(form)
    return n.case(n.dense(n.input(rows, depth), depth, units))


def reduction(kind: str, *axes: int, form: Form = "float32") -> Case:
    n = Network(form)
    return n.case(n.reduce(kind, n.input(1, 128, 128, 96, low=0), *axes))


def resize(side: int, depth: int, to: int, form: Form = "float32", **flags: bool) -> Case:
    n = Network(form)
    x = n.input(1, side, side, depth)
    return n.case(n.op("RESIZE_BILINEAR", x, n.constant([to, to]), table="ResizeBilinear", **flags))


def power(exponent: float) -> Case:
    n = Network()
    return n.case(n.op("POW", n.input(512, 512, low=0.1, high=2), n.constant(exponent, "float32")))


def casts() -> Case:
    n = Network()
    whole = n.op("CAST", n.input(768, 768, low=-100, high=100), dtype="int32")
    return n.case(n.op("CAST", n.op("ADD", whole, n.constant(1), dtype="int32")))


def comparisons() -> Case:
    n = Network()
    x, y = n.input(512, 512), n.input(512, 512)
    above = n.op("GREATER", x, y, dtype="bool")
    below = n.op("LESS_EQUAL", x, n.constant(0.5, "float32"), dtype="bool")
    return n.case(n.op("CAST", n.op("LOGICAL_AND", above, below, dtype="bool")))


def where() -> Case:
    n = Network()
    x, y = n.input(512, 512), n.input(512, 512)
    return n.case(n.op("SELECT_V2", n.op("LESS", x, y, dtype="bool"), x, n.op("NEG", y)))


def gather(axis: int) -> Case:
    n = Network()
    x, places = n.input(768, 768), n.indices(n.random.integers(768, size=768))
    return n.case(n.op("GATHER", x, places, table="Gather", axis=axis))


def gather_nd() -> Case:
    n = Network()
    return n.case(
        n.op("GATHER_ND", n.input(128, 128, 16), n.indices(n.random.integers(128, size=(40_000, 2))))
    )


def scatter_nd() -> Case:
    n = Network()
    places = n.indices(n.random.integers(128, size=(20_000, 2)))
    return n.case(n.op("SCATTER_ND", places, n.input(20_000, 16), n.constant([128, 128, 16])))


def update_slice() -> Case:
    n = Network()
    return n.case(n.op("DYNAMIC_UPDATE_SLICE", n.input(4096, 256), n.input(64, 256), n.indices([1000, 0])))


def arg_max(*shape: int) -> Case:
    n = Network()
    fields = {"table": "ArgMax", "dtype": "int32", "outputType": schema.TensorType.INT32}
    return n.case(n.op("ARG_MAX", n.input(*shape), n.constant([-1]), **fields))


def split() -> Case:
    """A gated unit."""
    n = Network()
    inputs, halves = [n.constant(3), n.input(1, 128, 128, 48)], [n.file.tensor(), n.file.tensor()]
    values, gates = n.file.operator("SPLIT", inputs, halves, tiny_files.options("Split", numSplits=2))
    return n.case(n.op("MUL", values, n.op("LOGISTIC", gates)))


def attention(queries: int, keys: int, heads: int, shared: int = 1, width: int = 64) -> Case:
    """`shared` heads of queries look at each head of keys."""
    n = Network()

    def by_head(x: int) -> int:
        if shared > 1:
            spread = n.constant([1, keys, heads // shared, shared, width])
            x = n.op("BROADCAST_TO", n.reshape(x, 1, keys, -1, 1, width), spread)
        return n.transpose(n.reshape(x, 1, keys, heads, width), 0, 2, 1, 3)

    q = n.transpose(n.input(1, queries, heads, width, low=-4, high=4), 0, 2, 1, 3)
    k, v = (by_head(n.input(1, keys, heads // shared, width)) for _ in "kv")
    scores = n.op(
        "MUL", n.op("BATCH_MATMUL", q, k, table="BatchMatMul", adjY=True), n.constant(0.125, "float32")
    )
    chances = n.op("SOFTMAX", n.op("ADD", scores, n.input(1, 1, queries, keys)), table="Softmax", beta=1.0)
    return n.case(n.transpose(n.op("BATCH_MATMUL", chances, v, table="BatchMatMul"), 0, 2, 1, 3))


def layer_norm() -> Case:
    n = Network()
    x = n.input(1, 768, 768)
    mean = n.reduce("MEAN", x, 2)
    variance = n.reduce("MEAN", n.op("SQUARED_DIFFERENCE", x, mean), 2)
    normed = n.op(
        "MUL", n.op("SUB", x, mean), n.op("RSQRT", n.op("ADD", variance, n.constant(1e-5, "float32")))
    )
    scale, bias = (n.constant(n.random.random(768), "float32") for _ in range(2))
    return n.case(n.op("ADD", n.op("MUL", normed, scale), bias))


CASES: Cases = {
    "average pool 31x31": partial(pool, "AVERAGE_POOL_2D", 48, 16, 31, SAME),
    "average pool 31x31, int8": partial(pool, "AVERAGE_POOL_2D", 64, 32, 31, VALID, "int8"),
    "max pool 13x13": partial(pool, "MAX_POOL_2D", 40, 64, 13, SAME),
    "conv 3x3": partial(convolution, 40, 64, 64),
    "conv 3x3, int8": partial(convolution, 56, 64, 64, form="int8"),
    "conv 3x3, dynamic-range": partial(convolution, 56, 64, 64, form="dynamic-range"),
    "conv 3x3, float16 weights": partial(convolution, 40, 64, 64, form="float16"),
    "conv 3x3, odd channels": partial(convolution, 57, 19, 37),
    "conv 3x3, odd channels, int8": partial(convolution, 57, 19, 37, form="int8"),
    "conv 1x1, odd channels": partial(convolution, 75, 67, 45, 1),
    "conv 7x7 to one channel": partial(convolution, 64, 16, 1, 7),
    "conv in 4 groups": partial(convolution, 56, 64, 64, groups=4),
    "conv in 32 groups": partial(convolution, 56, 128, 128, groups=32),
    "conv in 4 groups, int8": partial(convolution, 56, 128, 128, groups=4, form="int8"),
    "framing_conv": partial(from_file, SHARED / "field/cases/framing_conv.tflite"),
    "depthwise, multiplier 4": partial(depthwise, 64, 16, 4, 3),
    "depthwise, multiplier 2, int8": partial(depthwise, 64, 32, 2, 3, "int8"),
    "depthwise 7x7, odd channels": partial(depthwise, 57, 51, 1, 7),
    "transposed conv 2x2": partial(transposed, 48, 64, 32, 2),
    "transposed conv 3x3": partial(transposed, 40, 64, 32, 3),
    "transposed conv 4x4": partial(transposed, 32, 64, 32, 4),
    "transposed conv 4x4, int8": partial(transposed, 48, 64, 32, 4, "int8"),
    "matrix-vector": partial(product, 1, 2048, 2048),
    "matrix-vector, int8": partial(product, 1, 4096, 4096, "int8"),
    "matrix-vector, dynamic-range": partial(product, 1, 4096, 4096, "dynamic-range"),
    "matrix-vector, weight-only": partial(product, 1, 2048, 2048, "weight-only"),
    "matrix-vector, float16 weights": partial(product, 1, 2048, 2048, "float16"),
    "matrix-vector, 4-bit weights": partial(product, 1, 4096, 4096, "4-bit"),
    "matrix-vector, blockwise 4-bit weights": partial(product, 1, 4096, 4096, "blockwise"),
    "matrix product, 4-bit weights": partial(product, 64, 1024, 1024, "4-bit"),
    "matrix product, odd sizes": partial(product, 131, 515, 509),
    "REDUCE_MAX over channels": partial(reduction, "REDUCE_MAX", 3),
    "REDUCE_MAX over pixels": partial(reduction, "REDUCE_MAX", 1, 2),
    "MEAN over channels": partial(reduction, "MEAN", 3),
    "MEAN over pixels": partial(reduction, "MEAN", 1, 2),
    "MEAN over pixels, int8": partial(reduction, "MEAN", 1, 2, form="int8"),
    "POW 1.7": partial(power, 1.7),
    "POW 3": partial(power, 3),
    "casts": casts,
    "comparisons": comparisons,
    "where": where,
    "gather of rows": partial(gather, 0),
    "gather of columns": partial(gather, 1),
    "gather_nd": gather_nd,
    "scatter_nd": scatter_nd,
    "dynamic_update_slice": update_slice,
    "arg_max of 21 classes": partial(arg_max, 1, 160, 160, 21),
    "arg_max of long rows": partial(arg_max, 16, 50_000),
    "split": split,
    "bilinear resize, twice the size": partial(resize, 80, 32, 160, halfPixelCenters=True),
    "bilinear resize, corners aligned": partial(resize, 33, 21, 193, alignCorners=True),
    "bilinear resize, int8": partial(resize, 96, 32, 192, "int8", halfPixelCenters=True),
    "attention": partial(attention, 192, 192, 6),
    "attention of one query, shared keys": partial(attention, 1, 1024, 12, 4),
    "layer norm": layer_norm,
}
