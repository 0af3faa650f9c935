"""Small ONNX files for what ONNX's own cases leave out. Each maker gives a file and inputs for it."""

import json
from functools import partial

import numpy as np
import onnx
from onnx import helper

from support.oracle import ONE_FLOAT_OPERATOR, assert_close

MAKERS = {}
ROUNDED = set()
"""The makers whose files round their activations by their range, which we do more finely."""


def floats(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(np.float32)


def whole(dtype, *shape, low=None, high=None):
    limits = np.iinfo(dtype)
    ends = limits.min + 1 if low is None else low, limits.max if high is None else high
    return np.asarray(np.random.default_rng(shape).integers(*ends, shape), dtype)


def ints(*values):
    return np.array(values, np.int64)


def parsed(text, opset=17, **weights):
    """A file from a graph in ONNX's textual syntax, and any functions after it."""
    model = onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["": {opset}, "com.microsoft": 1, "own": 1]> {text}'
    )
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(np.asarray(x), name) for name, x in weights.items()
    )
    return model.SerializeToString()


class Input:
    """An array that a run gives. Others are stored in the file."""

    def __init__(self, array):
        self.array = array


def one_node(kind, *operands, outputs=1, opset=17, **attributes):
    domain, _, name = kind.rpartition(".")
    names = ["" if x is None else f"x{i}" for i, x in enumerate(operands)]
    given = {name: x.array for name, x in zip(names, operands) if isinstance(x, Input)}
    graph = helper.make_graph(
        [
            helper.make_node(
                name, names, results := [f"y{i}" for i in range(outputs)], domain=domain, **attributes
            )
        ],
        "one",
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in given.items()
        ],
        [onnx.ValueInfoProto(name=name) for name in results],
        [
            onnx.numpy_helper.from_array(np.asarray(x), name)
            for name, x in zip(names, operands)
            if name and name not in given
        ],
    )
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString(), [
        *given.values()
    ]


def node(name, kind, *operands, rounds=False, **how):
    MAKERS[name] = partial(one_node, kind.replace("ms.", "com.microsoft."), *operands, **how)
    ROUNDED.update([name] * rounds)


def graph(name, text, *inputs, rounds=False, **how):
    MAKERS[name] = lambda: (parsed(text, **how), [*map(np.asarray, inputs)])
    ROUNDED.update([name] * rounds)


f32, u8, i8 = np.float32, np.uint8, np.int8
IMAGE, ROWS, STEPS = Input(floats(1, 4, 6, 7)), Input(floats(2, 5, 32)), Input(floats(5, 3, 4))

# Older opsets
node("slice 9", "Slice", IMAGE, opset=9, starts=[1, -4], ends=[3, 99], axes=[1, 3])
node("pad 9", "Pad", IMAGE, opset=9, pads=[0, 0, 1, -1, 0, 0, 2, 1], value=1.5)
node("clip 9", "Clip", IMAGE, opset=9, min=-0.5)
node("top k 9", "TopK", IMAGE, opset=9, outputs=2, k=2, axis=1)
node("upsample 9", "Upsample", IMAGE, f32([1, 1, 2, 1.5]), opset=9, mode="linear")
node("resize 10", "Resize", IMAGE, f32([1, 1, 0.6, 2]), opset=10)
node("resize 11", "Resize", IMAGE, f32([]), f32([]), ints(1, 4, 9, 5), opset=11, mode="linear")
node("softmax 11", "Softmax", IMAGE, opset=11)
node("log softmax 11", "LogSoftmax", IMAGE, opset=11, axis=2)
node("split 11", "Split", IMAGE, opset=11, outputs=2, split=[1, 3], axis=1)
node("squeeze 11", "Squeeze", IMAGE, opset=11, axes=[0])
node("unsqueeze 11", "Unsqueeze", IMAGE, opset=11, axes=[-1, 1])
node("reduce 11", "ReduceSum", IMAGE, opset=11, axes=[1, -1], keepdims=0)
node("gemm 9", "Gemm", Input(floats(4, 3)), floats(5, 4), floats(5), opset=9, transA=1, transB=1, alpha=0.5)

# Other ranks and options
node("backward slice", "Slice", IMAGE, ints(-99, 5), ints(-(2**63), -(2**63)), ints(1, 2), ints(-1, -2))
node("conv 1d", "Conv", ROWS, floats(10, 1, 3), floats(10), group=5, pads=[2, 1], dilations=[2])
node(
    "conv 3d",
    "Conv",
    Input(floats(2, 4, 5, 6, 7)),
    floats(6, 2, 3, 2, 2),
    floats(6),
    group=2,
    strides=[2, 1, 2],
    auto_pad="SAME_LOWER",
)
node("transposed 1d", "ConvTranspose", ROWS, floats(5, 3, 8), floats(3), strides=[4], pads=[2, 2])
node(
    "transposed 3d",
    "ConvTranspose",
    Input(floats(1, 2, 3, 4, 5)),
    floats(2, 3, 3, 2, 2),
    floats(3),
    strides=[2, 2, 1],
    pads=[1, 0, 0, 0, 1, 0],
    output_padding=[1, 1, 0],
)
node(
    "pool 3d",
    "AveragePool",
    Input(floats(1, 2, 8, 7, 6)),
    kernel_shape=[3, 2, 3],
    strides=[2, 2, 2],
    pads=[1, 0, 1, 1, 0, 1],
    ceil_mode=1,
    count_include_pad=1,
)
node("window over all", "AveragePool", IMAGE, kernel_shape=[1280] * 2, strides=[1280] * 2, ceil_mode=1)
node("norm 1d", "InstanceNormalization", ROWS, floats(5), floats(5, seed=1))
node("scatter", "ScatterND", IMAGE, ints([0, -1], [0, 1]), Input(floats(2, 6, 7)))
node(
    "scatter and add",
    "ScatterElements",
    Input(floats(3, 4)),
    Input(ints([1, 1, -1])),
    floats(1, 3),
    axis=1,
    reduction="add",
)
node("gather by batch", "GatherND", ROWS, Input(ints([[4, -1]], [[0, 3]])), batch_dims=1)
node("spectra", "STFT", Input(floats(2, 100, 1)), np.int64(5), floats(20))
node("einsum", "Einsum", ROWS, floats(32, 3, 5), Input(floats(2, 3)), equation="bnd,dhn,bh->hb")
for kind, gates, states, more in (
    ("RNN", 1, 1, {}),
    ("GRU", 3, 1, {"linear_before_reset": 1}),
    ("LSTM", 4, 2, {"clip": 1.5}),
):
    weights = floats(2, gates * 6, 4), floats(2, gates * 6, 6) / 3, floats(2, gates * 12)
    first = [Input(floats(2, 3, 6, seed=i)) for i in range(states)] + [floats(2, 18)] * (kind == "LSTM")
    how = {"outputs": 1 + states, "direction": "bidirectional", "hidden_size": 6, **more}
    node(f"ragged {kind}", kind, STEPS, *weights, Input(np.int32([5, 2, 4])), *first, **how)
node(
    "other activations",
    "GRU",
    STEPS,
    floats(1, 6, 4),
    floats(1, 6, 2),
    outputs=2,
    hidden_size=2,
    activations=["HardSigmoid", "LeakyRelu"],
    activation_alpha=[0.3, 0.1],
    activation_beta=[0.4],
)

# Quantized
BYTES, OWN, RESULT = Input(whole(u8, 1, 4, 6, 7)), (f32(0.02), u8(120)), (f32(0.05), u8(130))
TABLE, SCALES = whole(i8, 32, 16), np.linspace(0.01, 0.02, 16, dtype=f32)
node(
    "qlinear conv",
    "QLinearConv",
    BYTES,
    *OWN,
    whole(i8, 16, 4, 3, 3),
    SCALES / 9,
    np.zeros(16, i8),
    *RESULT,
    whole(np.int32, 16, low=-999, high=999),
    pads=[1] * 4,
)
node(
    "qgemm",
    "ms.QGemm",
    Input(whole(u8, 3, 32)),
    *OWN,
    TABLE,
    SCALES / 9,
    np.zeros(16, i8),
    whole(np.int32, 16, low=-999, high=999),
    *RESULT,
)
for kind in "Add", "Mul":
    node(f"qlinear {kind}", f"ms.QLinear{kind}", BYTES, *OWN, whole(u8, 4, 1, 1), f32(0.01), u8(3), *RESULT)
node("qlinear sigmoid", "ms.QLinearSigmoid", BYTES, *OWN, f32(1 / 256), u8(0))
node("qlinear leaky relu", "ms.QLinearLeakyRelu", BYTES, *OWN, *RESULT, alpha=0.2)
node("qlinear pool", "ms.QLinearAveragePool", BYTES, *OWN, *RESULT, kernel_shape=[2, 3], strides=[2, 2])
node("qlinear mean", "ms.QLinearGlobalAveragePool", BYTES, *OWN, f32(0.01), u8(100))
node("qlinear concat", "ms.QLinearConcat", *RESULT, BYTES, *OWN, BYTES, f32(0.01), u8(3), axis=1)
node(
    "qlinear where", "ms.QLinearWhere", Input(floats(6, 7) > 0), BYTES, *OWN, BYTES, f32(0.01), u8(3), *RESULT
)
node(
    "dynamic product",
    "ms.DynamicQuantizeMatMul",
    ROWS,
    whole(u8, 32, 16),
    SCALES,
    whole(u8, 16, low=90, high=160),
    floats(16),
    rounds=True,
)
node(
    "scaled product",
    "ms.MatMulIntegerToFloat",
    Input(whole(u8, 3, 32)),
    TABLE,
    OWN[0],
    SCALES,
    OWN[1],
    np.zeros(16, i8),
    floats(16),
    rounds=True,
)
node(
    "dynamic lstm",
    "ms.DynamicQuantizeLSTM",
    STEPS,
    whole(i8, 2, 4, 24),
    whole(i8, 2, 6, 24),
    floats(2, 48),
    None,
    None,
    None,
    None,
    *[f32([0.01, 0.005]), i8([0, 0])] * 2,
    outputs=3,
    hidden_size=6,
    direction="bidirectional",
    rounds=True,
)
BLOCKS = {"K": 32, "N": 16, "block_size": 16}
node("4 bits", "ms.MatMulNBits", ROWS, whole(u8, 16, 2, 8), floats(32), bits=4, **BLOCKS)
node(
    "4 bits with zero points",
    "ms.MatMulNBits",
    ROWS,
    whole(u8, 16, 2, 8),
    floats(32),
    whole(u8, 16),
    None,
    floats(16),
    bits=4,
    **BLOCKS,
)
node(
    "4 bits, rounding",
    "ms.MatMulNBits",
    ROWS,
    whole(u8, 16, 2, 8),
    floats(32),
    bits=4,
    accuracy_level=4,
    rounds=True,
    **BLOCKS,
)
node(
    "4 bits, a part block",
    "ms.MatMulNBits",
    Input(floats(3, 40)),
    whole(u8, 16, 3, 8),
    floats(48),
    whole(u8, 32),
    bits=4,
    K=40,
    N=16,
    block_size=16,
)
node(
    "8 bits",
    "ms.MatMulNBits",
    ROWS,
    whole(u8, 16, 2, 16),
    floats(32),
    bits=8,
    accuracy_level=4,
    rounds=True,
    **BLOCKS,
)
node(
    "table of 4 bits",
    "ms.GatherBlockQuantized",
    whole(u8, 9, 16),
    Input(ints([1, 8, 0])),
    floats(9, 2),
    bits=4,
    block_size=16,
)
graph(
    "qdq",
    """g (float[1, 4, 6, 7] x) => (float[1, 16, 4, 5] y) {
        q = QuantizeLinear(x, s, z)  r = DequantizeLinear(q, s, z)  w = DequantizeLinear<axis = 0>(stored, scales)
        c = Conv(r, w)  a = Relu(c)  p = QuantizeLinear(a, s, z)  y = DequantizeLinear(p, s, z) }""",
    IMAGE.array,
    s=f32(0.05),
    z=i8(-9),
    stored=whole(i8, 16, 4, 3, 3),
    scales=SCALES / 9,
    rounds=True,
)
graph(
    "qdq with unsigned activations",
    """g (float[1, 4, 6, 7] x) => (float[1, 16, 4, 5] y) {
        q = QuantizeLinear(x, s, z)  r = DequantizeLinear(q, s, z)  w = DequantizeLinear<axis = 0>(stored, scales)
        b = DequantizeLinear<axis = 0>(bias, both)  c = Conv(r, w, b)  p = QuantizeLinear(c, s, z)
        y = DequantizeLinear(p, s, z) }""",
    IMAGE.array,
    s=f32(0.05),
    z=u8(140),
    stored=whole(i8, 16, 4, 3, 3),
    scales=SCALES / 9,
    bias=whole(np.int32, 16, low=-999, high=999),
    both=f32(0.05) * (SCALES / 9),
    rounds=True,
)
graph(
    "weights alone",
    """g (float[2, 5, 32] x) => (float[2, 5, 16] y) {
            w = DequantizeLinear<axis = 0, block_size = 16>(stored, s, z)  y = MatMul(x, w) }""",
    ROWS.array,
    opset=21,
    stored=whole(u8, 32, 16),
    s=floats(2, 16),
    z=whole(u8, 2, 16),
    rounds=True,
)
for kind, x, stored, zero in (
    ("MatMulInteger", ROWS, TABLE, 0),
    ("ConvInteger", IMAGE, whole(u8, 16, 4, 3, 3), 99),
):
    narrow = whole(
        u8, *stored.shape, low=6, high=13
    )  # one large weight elsewhere leaves the others so few steps
    for name, w, zero_point in (kind, stored, zero), (f"{kind} with a low zero point", narrow, 9):
        graph(
            f"dynamic {name}",
            f"""g (float{list(x.array.shape)} x) => (y) {{ q, s, z = DynamicQuantizeLinear(x)
                sums = {kind}(q, w, z, zero)  real = Cast<to = 1>(sums)  both = Mul(s, scale)
                y = Mul(real, both) }}""",
            x.array,
            w=w,
            zero=w.dtype.type(zero_point),
            scale=f32(0.01),
            rounds=True,
        )
graph(
    "dynamic ConvInteger with a bias",
    """g (float[1, 4, 6, 7] x) => (y) { q, s, z = DynamicQuantizeLinear(x)  sums = ConvInteger(q, w, z, zero)
        both = Mul(s, scale)  steps = Div(bias, both)  floor = Floor(steps)  whole = Cast<to = 6>(floor)
        term = Reshape(whole, shape)  all = Add(sums, term)  real = Cast<to = 1>(all)  y = Mul(real, both) }""",
    IMAGE.array,
    w=whole(u8, 16, 4, 3, 3),
    zero=u8(99),
    scale=f32(0.01),
    bias=floats(16),
    shape=ints(1, -1, 1, 1),
    rounds=True,
)

# ONNX Runtime's fused operators
VECTOR, MASK, IDS = (
    floats(32),
    Input(np.int32([[1, 1, 1, 0, 0], [1] * 5])),
    Input(whole(np.int32, 2, 5, low=0, high=9)),
)
node("bias gelu", "ms.BiasGelu", ROWS, VECTOR)
node("fast gelu", "ms.FastGelu", ROWS, VECTOR)
node("quick gelu", "ms.QuickGelu", ROWS)
node("fused matmul", "ms.FusedMatMul", ROWS, ROWS, transB=1, alpha=0.3)
node(
    "skip norm",
    "ms.SkipLayerNormalization",
    ROWS,
    Input(floats(2, 5, 32, seed=1)),
    VECTOR,
    VECTOR / 2,
    -VECTOR,
)
node("skip rms norm", "ms.SkipSimplifiedLayerNormalization", ROWS, ROWS, VECTOR, VECTOR / 2, epsilon=1e-5)
node(
    "embed",
    "ms.EmbedLayerNormalization",
    IDS,
    MASK,
    floats(9, 32),
    floats(7, 32),
    floats(2, 32),
    VECTOR,
    -VECTOR,
    MASK,
    outputs=2,
)
node("attention", "ms.Attention", ROWS, floats(32, 96) / 4, floats(96), MASK, num_heads=4)
node(
    "attention by lengths",
    "ms.Attention",
    ROWS,
    floats(32, 96) / 4,
    floats(96),
    Input(np.int32([2, 5])),
    num_heads=2,
    unidirectional=1,
)
node(
    "quantized attention",
    "ms.QAttention",
    Input(whole(u8, 2, 5, 32)),
    whole(i8, 32, 96),
    floats(96),
    OWN[0],
    f32(0.001),
    MASK,
    OWN[1],
    i8(0),
    num_heads=4,
    rounds=True,
)
node(
    "multi-head attention",
    "ms.MultiHeadAttention",
    Input(floats(2, 3, 32)),
    ROWS,
    ROWS,
    floats(96),
    MASK,
    floats(1, 4, 3, 5),
    num_heads=4,
)

# What exporters spell out
for name, product in {
    "last": "p = Mul(x, gate)  y = Mul(p, half)",
    "first": "p = Mul(half, x)  y = Mul(gate, p)",
    "on its gate": "p = Mul(gate, half)  y = Mul(x, p)",
}.items():
    text = f"g (float[2, 5, 32] x) => (y) {{ d = Div(x, root)  e = Erf(d)  gate = Add(e, one)  {product} }}"
    graph(f"gelu with the half {name}", text, ROWS.array, root=f32(2**0.5), one=f32(1), half=f32(0.5))
text = "g (float[2, 5, 32] x) => (y) { a = Add(x, three)  c = Clip(a, zero, six)  p = Mul(x, c)  y = Div(p, by) }"
for name, by in ("hard swish", 6), ("not quite hard swish", 5):
    graph(name, text, ROWS.array * 3, three=f32(3), zero=f32(0), six=f32(6), by=f32(by))
graph(
    "a row that sees no key",
    """g (float[2, 5, 32] x, float[5, 5] mask) => (y) {
        k = Transpose<perm = [0, 2, 1]>(x)  raw = MatMul(x, k)  scores = Div(raw, root)  masked = Add(scores, mask)
        shares = Softmax(masked)  is_nan = IsNaN(shares)  safe = Where(is_nan, zero, shares)  y = MatMul(safe, x) }""",
    ROWS.array,
    np.where(np.tri(5, k=-1), f32(0), f32(-np.inf)),
    root=f32(32**0.5),
    zero=f32(0),
)
graph(
    "between convolutions of sequences",
    """g (float[2, 5, 32] x) => (y) {
        c = Conv<pads = [1, 1]>(x, w)  a, b = Split<axis = 1>(c)  t = Tanh(a)  m = Mul(t, b)  r = Add(m, x)
        mean = ReduceMean<axes = [2]>(r)  d = Sub(r, mean)  p = Pad(d, ends)  last = Transpose<perm = [0, 2, 1]>(p)
        n = LayerNormalization(last, scale)  first = Transpose<perm = [0, 2, 1]>(n)  y = Conv(first, w) }""",
    ROWS.array,
    w=floats(10, 5, 3),
    ends=ints(0, 0, 2, 0, 0, 1),
    scale=floats(5),
)

# Control flow and functions
COUNTING = """g (float[3] x, int64 most) => (float[3] total, float[N, 3] steps) {
    total, steps = Loop<body = b (int64 i, bool on, float[3] before) => (bool goes_on, float[3] after, float[3] item) {
        after = Add(before, x)  item = Mul(after, after)  peak = ReduceMax<keepdims = 0>(after)
        goes_on = Less(peak, limit) }>(most, yes, x) }"""
graph("loop to its count", COUNTING, f32([1, 2, 3]), 4, limit=f32(99), yes=True)
graph("loop that ends early", COUNTING, f32([1, 2, 3]), 2**62, limit=f32(99), yes=True)
graph(
    "loop that grows",
    """g (float[1] x) => (float[N] y) { y = Loop<body = b (int64 i, bool on, float[M] before) =>
            (bool on2, float[K] after) {
        on2 = Identity(on)  after = Concat<axis = 0>(before, x, before) }>(three, "", x) }""",
    f32([2]),
    three=np.int64(3),
)
graph(
    "scan",
    """g (float[2, 5, 32] x, float[2, 32] first) => (float[2, 32] last, float[2, 32, 5] all) {
        last, all = Scan<num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1],
            scan_output_axes = [2],
            body = b (float[2, 32] before, float[2, 32] item) => (float[2, 32] after, float[2, 32] out) {
            p = Mul(before, first)  after = Add(p, item)  out = Tanh(after) }>(first, x) }""",
    ROWS.array,
    floats(2, 32),
)
BRANCH = """g (float[N] x) => (float[M] y) {
    count = Size(x)  total = ReduceSum<keepdims = 0>(x)  is_long = Greater(count, two)
    y = If<then_branch = a () => (float[N] r) { is_up = Greater(total, zero)
            r = If<then_branch = c () => (float[N] s) { s = Mul(x, total) }, else_branch = d () => (float[N] t) {
            t = Neg(x) }>(is_up) },
        else_branch = b () => (float[K] u) { u = Concat<axis = 0>(x, x) }>(is_long) }"""
for name, x in {"short": [1], "up": [1, 2, 3], "down": [1, 2, -9]}.items():
    graph(f"branch {name}", BRANCH, f32(x), two=np.int64(2), zero=f32(0))
graph(
    "functions",
    """g (float[2, 5, 32] x) => (float[2, 5, 32] y) {
            a = own.Twice<slope = 0.5>(x, x)  y = own.Twice<slope = 0.1>(a, x) }
    <domain: "own", opset_import: ["": 17, "own": 1]> Twice <slope> (p, q) => (r) {
        a = own.Once<by: float = @slope>(p)  b = Sub(a, q)  r = own.Once<by: float = @slope>(b) }
    <domain: "own", opset_import: ["": 17]> Once <by> (p) => (r) { r = LeakyRelu<alpha: float = @by>(p) }""",
    ROWS.array,
)
graph(
    "float16",
    "g (float16[2, 5, 32] x) => (float16[2, 5, 600] y) { p = MatMul(x, w)  y = Softmax(p) }",
    ROWS.array.astype(np.float16),
    w=floats(32, 600).astype(np.float16),
)
graph(
    "out of order",
    "g (float[2, 5, 32] x) => (float[2, 5, 32] y) { y = Add(a, b)  b = Relu(a)  a = Neg(x) }",
    ROWS.array,
)


def check(name, outputs, expected):
    """The rule for one operator: floats, a quantized one, or one that gives floats of what it has rounded."""
    tolerance = 2e-2 if name in ROUNDED else 2e-3 if name == "float16" else ONE_FLOAT_OPERATOR
    assert_close(outputs, expected, tolerance, steps=int(expected[0].dtype.itemsize == 1))


def with_weights_beside(data, path, location="model.onnx_data"):
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(
        onnx.load_from_string(data), path, save_as_external_data=True, location=location, size_threshold=0
    )
    return path


def with_metadata(data, **entries):
    helper.set_model_props(model := onnx.load_from_string(data), {key: str(x) for key, x in entries.items()})
    return model.SerializeToString()


def colours():
    """A classifier of any size of picture, whose logits are the means of its channels."""
    return parsed(
        """g (float[N, 3, H, W] pixel_values) => (float[N, 3] logits) {
            logits = ReduceMean<axes = [2, 3], keepdims = 0>(pixel_values) }"""
    )


def colours_folder(folder, **processor):
    settings = {"size": {"shortest_edge": 16}, "image_mean": [0.5, 0.4, 0.3], "image_std": [0.2, 0.25, 0.3]}
    settings |= {"do_center_crop": True, "crop_size": {"height": 8, "width": 8}} | processor
    (folder / "onnx").mkdir(parents=True)
    (folder / "onnx/model.onnx").write_bytes(colours())
    (folder / "preprocessor_config.json").write_text(json.dumps(settings))
    (folder / "config.json").write_text(json.dumps({"id2label": dict(enumerate(["red", "green", "blue"]))}))
    return folder


PIECES = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "good", "bad", "cafe", "##s"]
VOCABULARY = "\n".join(PIECES).encode()


MIXED_TEXTS = [
    " ".join(np.random.default_rng(i).choice(["good", "bad", "cafe"], count))
    for i, count in enumerate([*range(1, 30), 40, 0, 100, 600, 90, 3, 3])
]
"""They make full batches, part-filled ones, and a text that is left alone. One has several windows."""


def encoder(batch=0):
    """One layer of attention over a text of any length, with a norm. With a `batch`, that size is built into it."""
    text = """g (int64[batch, length] input_ids, int64[batch, length] attention_mask) =>
            (float[batch, length, 8] last_hidden_state) {
        x = Gather(table, input_ids)  k = Transpose<perm = [0, 2, 1]>(x)  scores = MatMul(x, k)
        row = Unsqueeze(attention_mask, one)  seen = Cast<to = 9>(row)  masked = Where(seen, scores, low)
        shares = Softmax(masked)  mixed = MatMul(shares, x)  rows = Reshape(mixed, shape)
        last_hidden_state = LayerNormalization(rows, scale) }"""
    return parsed(
        text,
        table=floats(len(PIECES), 8) / 2,
        one=ints(1),
        low=f32(-1e30),
        scale=floats(8),
        shape=ints(batch, -1, 8),
    )


def reranker():
    """The encoder with a head that scores its first token."""
    model = onnx.load_from_string(encoder())
    head = onnx.load_from_string(
        parsed(
            """g (float[batch, length, 8] states) => (float[batch, 1] logits) {
                first = Gather<axis = 1>(states, zero)  logits = MatMul(first, head) }""",
            zero=np.int64(0),
            head=floats(8, 1),
        )
    )
    return onnx.compose.merge_models(model, head, [("last_hidden_state", "states")]).SerializeToString()


TEXT_TASKS = {
    "embedder": (encoder, {"kind": "embedding"}, {}),
    "tagger": (
        encoder,
        {"kind": "entities", "labels": ["O", *(f"B-{i}" for i in range(7))], "scores": "softmax"},
        {},
    ),
    "reranker": (reranker, {}, {"pair": "good cafe"}),
}
"""Each has what makes its file, the options that load it, and those of a call."""


def encoder_folder(folder):
    with_weights_beside(encoder(), folder / "onnx/model.onnx")
    (folder / "onnx/model_quantized.onnx").write_bytes(b"not this one")
    (folder / "vocab.txt").write_bytes(VOCABULARY)
    (folder / "config.json").write_text(json.dumps({"max_position_embeddings": 128}))
    return folder
