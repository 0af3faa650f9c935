"""Small files of the operators and shapes that kernels tend to neglect. Each takes LiteRT.js a few milliseconds."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from benchmark.cases import Case
from benchmark.helpers import SHARED, schema, tiny_files
from benchmark.network import SAME, VALID, Form, Network
from benchmark.real_models import Cases, from_file

CASES: Cases = {"framing_conv": partial(from_file, SHARED / "field/cases/framing_conv.tflite")}

_FLOAT: list[Form] = ["float32"]
_AND_INT8: list[Form] = [*_FLOAT, "int8"]
_AND_8_BITS: list[Form] = [*_AND_INT8, "uint8"]
_NARROW_WEIGHTS: list[Form] = ["dynamic-range", "weight-only", "float16 weights"]
_EVERY_PRODUCT: list[Form] = [*_AND_8_BITS, *_NARROW_WEIGHTS, "4-bit", "blockwise 4-bit"]
_PICTURE = 1, 96, 96, 48


def add(name: str, forms: Sequence[Form], layers: Callable[..., int], *args: Any, **keywords: Any) -> None:
    """A case for each form. `layers` takes a network and the other arguments, and gives the output."""

    def make(form: Form) -> Case:
        n = Network(form)
        return n.case(layers(n, *args, **keywords))

    for form in forms:
        CASES[name if form == "float32" else f"{name}, {form}"] = partial(make, form)


def _pair(value: int | tuple[int, int]) -> tuple[int, int]:
    return value if isinstance(value, tuple) else (value, value)


def _window(stride: int = 1, dilation: int = 1, padding: int = SAME) -> dict[str, Any]:
    dilations = {"dilationHFactor": dilation, "dilationWFactor": dilation} if dilation > 1 else {}
    return {"strideH": stride, "strideW": stride, "padding": padding, **dilations}


def convolution(
    n: Network, shape: Sequence[int], channels: int, size: Any, groups: int = 1, **window: int
) -> int:
    weights = n.weights(channels, *_pair(size), shape[3] // groups)
    return n.op("CONV_2D", n.input(*shape), *weights, table="Conv2D", **_window(**window))


add("conv 3x3", [*_AND_8_BITS, *_NARROW_WEIGHTS, "float16"], convolution, (1, 48, 48, 64), 64, 3)
add("conv 3x3, odd channels", _AND_INT8, convolution, (1, 57, 57, 19), 37, 3)
add("conv 3x3 of a photo, stride 2", _AND_INT8, convolution, (1, 256, 256, 3), 32, 3, stride=2)
add("conv 3x3, dilated", _AND_INT8, convolution, (1, 33, 33, 64), 64, 3, dilation=6)
add("conv 3x3, a batch of small pictures", _FLOAT, convolution, (32, 7, 7, 64), 64, 3)
add("conv 1x1, odd channels", _AND_INT8, convolution, (1, 75, 75, 67), 45, 1)
add("conv 7x7 to one channel", _AND_INT8, convolution, (1, 64, 64, 16), 1, 7)
add("conv 13x13", _AND_INT8, convolution, (1, 48, 48, 8), 16, 13)
add("conv 1x9", _FLOAT, convolution, (1, 1, 2000, 64), 64, (1, 9))
add("conv in 4 groups", _AND_INT8, convolution, (1, 48, 48, 96), 96, 3, groups=4)
add("conv in 32 groups", _AND_INT8, convolution, (1, 56, 56, 128), 128, 3, groups=32)


def depthwise(n: Network, shape: Sequence[int], size: Any, multiplier: int = 1, **window: int) -> int:
    weights = n.weights(1, *_pair(size), shape[3] * multiplier, axis=3)
    fields = {"depthMultiplier": multiplier, **_window(**window)}
    return n.op("DEPTHWISE_CONV_2D", n.input(*shape), *weights, table="DepthwiseConv2D", **fields)


add("depthwise 3x3", [*_AND_8_BITS, "dynamic-range"], depthwise, _PICTURE, 3)
add("depthwise, multiplier 4", _AND_INT8, depthwise, (1, 64, 64, 16), 3, multiplier=4)
add("depthwise 5x5, dilated", _FLOAT, depthwise, _PICTURE, 5, dilation=2)
add("depthwise 7x7, odd channels", _AND_INT8, depthwise, (1, 57, 57, 51), 7)
add("depthwise 31x31", _FLOAT, depthwise, (1, 28, 28, 64), 31)
add("depthwise 1x31", _FLOAT, depthwise, (1, 1, 1000, 256), (1, 31))


def transposed(n: Network, side: int, size: int) -> int:
    x, (filter, bias) = n.input(1, side, side, 64), n.weights(32, size, size, 64)
    shape = n.constant([1, 2 * side, 2 * side, 32])
    return n.op("TRANSPOSE_CONV", shape, filter, x, bias, table="TransposeConv", **_window(2))


add("transposed conv 2x2", _FLOAT, transposed, 48, 2)
add("transposed conv 3x3", _AND_INT8, transposed, 40, 3)
add("transposed conv 4x4", _AND_8_BITS, transposed, 32, 4)


def pool(n: Network, kind: str, shape: Sequence[int], size: int, **window: int) -> int:
    fields = {"filterHeight": size, "filterWidth": size, **_window(**window)}
    return n.op(f"{kind}_POOL_2D", n.input(*shape, low=0, high=3), table="Pool2D", **fields)


add("average pool 31x31", _FLOAT, pool, "AVERAGE", (1, 48, 48, 16), 31)
add("average pool 31x31, unpadded", ["int8"], pool, "AVERAGE", (1, 64, 64, 32), 31, padding=VALID)
add("average pool 3x3", _AND_8_BITS, pool, "AVERAGE", _PICTURE, 3)
add("average pool of a whole picture", _FLOAT, pool, "AVERAGE", _PICTURE, 96, padding=VALID)
add("max pool 2x2", _AND_8_BITS, pool, "MAX", (1, 160, 160, 32), 2, stride=2)
add("max pool 13x13", _AND_INT8, pool, "MAX", (1, 40, 40, 64), 13)


def product(n: Network, rows: int, depth: int, units: int) -> int:
    return n.dense(n.input(rows, depth), depth, units)


def batched(n: Network, left: Sequence[int], right: Sequence[int]) -> int:
    return n.op("BATCH_MATMUL", n.input(*left), n.input(*right), table="BatchMatMul")


add("matrix-vector", _EVERY_PRODUCT, product, 1, 2048, 2048)
add("matrix product", [*_EVERY_PRODUCT, "float16"], product, 64, 1024, 1024)
add("matrix product, 3 rows", ["float32", "dynamic-range"], product, 3, 2048, 2048)
add("matrix product, odd sizes", _AND_INT8, product, 131, 515, 509)
add("batch of matrix products", _AND_INT8, batched, (12, 128, 64), (12, 64, 128))
add("batch of 4x4 products", _FLOAT, batched, (8192, 4, 4), (8192, 4, 4))


def reduction(n: Network, kind: str, *axes: int) -> int:
    return n.reduce(kind, n.input(8, 48, 48, 64, low=0, high=3), *axes)


def arg_max(n: Network, axis: int, *shape: int) -> int:
    fields: dict[str, Any] = {"dtype": "int32", "outputType": schema.TensorType.INT32}
    return n.op("ARG_MAX", n.input(*shape), n.constant([axis]), table="ArgMax", **fields)


def top_k(n: Network) -> int:
    results = [n.file.tensor(), n.file.tensor("int32")]
    return int(n.file.operator("TOPK_V2", [n.input(8, 50_000), n.constant(40)], results)[0])


add("REDUCE_MAX over channels", _AND_INT8, reduction, "REDUCE_MAX", 3)
add("REDUCE_MAX over pixels", _FLOAT, reduction, "REDUCE_MAX", 1, 2)
add("REDUCE_MIN over rows", _FLOAT, reduction, "REDUCE_MIN", 1)
add("MEAN over channels", _FLOAT, reduction, "MEAN", 3)
add("MEAN over pixels", _AND_8_BITS, reduction, "MEAN", 1, 2)
add("SUM over batch and columns", _FLOAT, reduction, "SUM", 0, 2)
add("SUM of all", _FLOAT, reduction, "SUM", 0, 1, 2, 3)
add("CUMSUM", _FLOAT, lambda n: n.op("CUMSUM", n.input(512, 512), n.constant(1), table="Cumsum"))
add("arg_max of 21 classes", _AND_INT8, arg_max, 3, 1, 160, 160, 21)
add("arg_max of long rows", _FLOAT, arg_max, 1, 16, 50_000)
add("arg_max of columns", _FLOAT, arg_max, 0, 4096, 96)
add("top 40", _FLOAT, top_k)


def unary(n: Network, kind: str, low: float = -3) -> int:
    return n.op(kind, n.input(*_PICTURE, low=low, high=3))


def binary(n: Network, kind: str, *shape: int) -> int:
    return n.op(kind, n.input(*_PICTURE), n.input(*shape))


def power(n: Network, exponent: float) -> int:
    return n.op("POW", n.input(512, 512, low=0.1, high=2), n.constant(exponent, "float32"))


def mish(n: Network) -> int:
    x = n.input(*_PICTURE, low=-3, high=3)
    return n.op("MUL", x, n.op("TANH", n.op("LOG", n.op("ADD", n.op("EXP", x), n.constant(1, "float32")))))


def casts(n: Network) -> int:
    whole = n.op("CAST", n.input(768, 768, low=-100, high=100), dtype="int32")
    return n.op("CAST", n.op("ADD", whole, n.constant(1), dtype="int32"))


def comparisons(n: Network) -> int:
    x, y = n.input(512, 512), n.input(512, 512)
    above = n.op("GREATER", x, y, dtype="bool")
    below = n.op("LESS_EQUAL", x, n.constant(0.5, "float32"), dtype="bool")
    return n.op("CAST", n.op("LOGICAL_AND", above, below, dtype="bool"))


def where(n: Network) -> int:
    x, y = n.input(512, 512), n.input(512, 512)
    return n.op("SELECT_V2", n.op("LESS", x, y, dtype="bool"), x, n.op("NEG", y))


for kind in "ELU", "GELU", "SIN":
    add(kind, _FLOAT, unary, kind)
for kind in "HARD_SWISH", "LOGISTIC", "TANH":
    add(kind, _AND_INT8, unary, kind)
add("RSQRT", _FLOAT, unary, "RSQRT", low=0.1)
add("DEQUANTIZE", ["uint8"], lambda n: n.op("DEQUANTIZE", n.input(*_PICTURE), dtype="float32"))
add("ADD", _AND_8_BITS, binary, "ADD", *_PICTURE)
add("MUL by channel", _AND_8_BITS, binary, "MUL", 1, 1, 1, _PICTURE[3])
add("MUL by pixel", _AND_INT8, binary, "MUL", *_PICTURE[:3], 1)
add("PRELU", _FLOAT, lambda n: n.op("PRELU", n.input(*_PICTURE), n.constant(n.random.random(48), "float32")))
add("POW 1.7", _FLOAT, power, 1.7)
add("POW 3", _FLOAT, power, 3)
add("a chain of five operators", _FLOAT, mish)
add("casts", _FLOAT, casts)
add("comparisons", _FLOAT, comparisons)
add("where", _FLOAT, where)


def gather(n: Network, axis: int) -> int:
    x, places = n.input(768, 768), n.indices(n.random.integers(768, size=768))
    return n.op("GATHER", x, places, table="Gather", axis=axis)


def embedding(n: Network) -> int:
    return n.op("EMBEDDING_LOOKUP", n.indices(n.random.integers(8192, size=1024)), n.weights(8192, 256)[0])


def gather_nd(n: Network) -> int:
    return n.op("GATHER_ND", n.input(128, 128, 16), n.indices(n.random.integers(128, size=(40_000, 2))))


def scatter_nd(n: Network) -> int:
    places = n.indices(n.random.integers(128, size=(20_000, 2)))
    return n.op("SCATTER_ND", places, n.input(20_000, 16), n.constant([128, 128, 16]))


def update_slice(n: Network) -> int:
    return n.op("DYNAMIC_UPDATE_SLICE", n.input(4096, 256), n.input(64, 256), n.indices([1000, 0]))


def one_hot(n: Network) -> int:
    classes, values = n.indices(n.random.integers(200, size=2048)), (n.constant(x, "float32") for x in (1, 0))
    return n.op("ONE_HOT", classes, n.constant(200), *values, table="OneHot", axis=-1)


def gated_unit(n: Network) -> int:
    inputs, halves = [n.constant(3), n.input(1, 128, 128, 48)], [n.file.tensor(), n.file.tensor()]
    values, gates = n.file.operator("SPLIT", inputs, halves, tiny_files.options("Split", numSplits=2))
    return n.op("MUL", values, n.op("LOGISTIC", gates))


def concatenation(n: Network) -> int:
    parts = (n.input(1, 128, 128, depth) for depth in (3, 16, 5))
    return n.op("CONCATENATION", *parts, table="Concatenation", axis=3)


def moved(n: Network, kind: str, *constants: Any, **fields: Any) -> int:
    return n.op(kind, n.input(*_PICTURE), *map(n.constant, constants), **fields)


def resize(n: Network, kind: str, side: int, depth: int, to: int, **flags: Any) -> int:
    table = f"Resize{kind.title().replace('_', '')}"
    return n.op(f"RESIZE_{kind}", n.input(1, side, side, depth), n.constant([to, to]), table=table, **flags)


add("gather of rows", _FLOAT, gather, 0)
add("gather of columns", _FLOAT, gather, 1)
add("embedding", ["float32", "dynamic-range"], embedding)
add("gather_nd", _FLOAT, gather_nd)
add("scatter_nd", _FLOAT, scatter_nd)
add("dynamic_update_slice", _FLOAT, update_slice)
add("one_hot", _FLOAT, one_hot)
add("split", _FLOAT, gated_unit)
add("concatenation", _AND_INT8, concatenation)
add("transpose", _AND_INT8, moved, "TRANSPOSE", [0, 3, 1, 2])
add("pad", _AND_INT8, moved, "PAD", [[0, 0], [1, 2], [1, 2], [0, 3]])
add("mirror pad", _FLOAT, moved, "MIRROR_PAD", [[0, 0], [4, 4], [4, 4], [0, 0]], table="MirrorPad")
add("strided slice", _FLOAT, moved, "STRIDED_SLICE", [0] * 4, _PICTURE, [1, 1, 2, 2], table="StridedSlice")
add("tile", _FLOAT, moved, "TILE", [1, 1, 1, 2])
add("depth to space", _AND_INT8, moved, "DEPTH_TO_SPACE", table="DepthToSpace", blockSize=4)
add("bilinear resize", _AND_8_BITS, resize, "BILINEAR", 80, 32, 160, halfPixelCenters=True)
add("bilinear resize, corners aligned", _FLOAT, resize, "BILINEAR", 33, 21, 193, alignCorners=True)
add("bilinear resize of a photo", _FLOAT, resize, "BILINEAR", 480, 3, 224)
add("nearest resize", _AND_INT8, resize, "NEAREST_NEIGHBOR", 80, 32, 160)


def softmax(n: Network, *shape: int) -> int:
    return n.op("SOFTMAX", n.input(*shape, low=-3, high=3), table="Softmax", beta=1.0)


def attention(n: Network, queries: int, keys: int, heads: int, shared: int = 1, width: int = 64) -> int:
    """`shared` heads of queries look at each head of keys."""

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
    return n.transpose(n.op("BATCH_MATMUL", chances, v, table="BatchMatMul"), 0, 2, 1, 3)


def norm(n: Network, shape: Sequence[int], *axes: int, centred: bool = True) -> int:
    x = n.input(*shape)
    if centred:
        mean = n.reduce("MEAN", x, *axes)
        x, squares = n.op("SUB", x, mean), n.op("SQUARED_DIFFERENCE", x, mean)
    else:
        squares = n.op("MUL", x, x)
    variance = n.op("ADD", n.reduce("MEAN", squares, *axes), n.constant(1e-5, "float32"))
    scale, bias = (n.constant(n.random.random(shape[-1]), "float32") for _ in range(2))
    scaled = n.op("MUL", n.op("MUL", x, n.op("RSQRT", variance)), scale)
    return n.op("ADD", scaled, bias) if centred else scaled


add("softmax of 21 classes", _AND_INT8, softmax, 1, 128, 128, 21)
add("softmax of long rows", _FLOAT, softmax, 8, 50_000)
add("attention", _FLOAT, attention, 192, 192, 6)
add("attention of one query, shared keys", _FLOAT, attention, 1, 1024, 12, shared=4)
add("layer norm", _FLOAT, norm, (1, 768, 768), 2)
add("RMS norm", _FLOAT, norm, (1, 768, 768), 2, centred=False)
add("instance norm", _FLOAT, norm, _PICTURE, 1, 2)
add("L2 norm", _FLOAT, lambda n: n.op("L2_NORMALIZATION", n.input(*_PICTURE), table="L2Norm"))
