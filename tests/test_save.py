"""Saved models, as LiteRT runs them."""

import json
from copy import copy

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

import litewebnn as lw
from litewebnn import ops
from litewebnn.graph import Operand
from litewebnn.graph.ir import OPERATORS
from litewebnn.model import Model
from litewebnn.tflite import reader
from litewebnn.tflite.flatbuffer import MODEL
from litewebnn.tflite.writer.encoders import ENCODERS
from support import declared_cases, models, vectors
from support.oracle import KERNELS, ONE_FLOAT_OPERATOR, LiteRt, assert_close, assert_quantized_close, photo
from support.programs import prepared
from support.random_calls import CALLS
from support.random_graphs import RandomGraph, error
from support.reference import computed
from support.shared import VECTOR_FILES, shared


def built(function, *arrays):
    """The model of `function`, which gives an operand or a list, on inputs like `arrays`."""
    b = lw.GraphBuilder()
    results = function(*(b.input(f"x{i}", x.shape, x.dtype) for i, x in enumerate(arrays)))
    return b.build({f"y{i}": y for i, y in enumerate(results if isinstance(results, list) else [results])})


def check(function, *arrays):
    """LiteRT's answers from the saved file are those of our own kernels. Gives the file's operators."""
    model = built(function, *arrays)
    data, expected = model.to_bytes(), computed(model.graph, arrays)
    for kernels in KERNELS:
        assert_close(LiteRt(data, kernels).run(arrays), expected, ONE_FLOAT_OPERATOR)
    return reader.read(data).main.subgraph.operators


def noise(*shape):
    return np.asarray(np.random.default_rng(sum(shape)).normal(size=shape), np.float32)


def weights(*shape):
    return Operand.of(noise(*shape))


def saved_unless_it_must_not_be(model):
    """The file. Only uint64, and a quotient or a power of wide integers, may be refused."""
    try:
        return model.to_bytes()
    except lw.UnsupportedError:
        assert any(
            x.dtype == "uint64" or (node.op in (ops.div, ops.pow) and x.dtype in ("int64", "uint32"))
            for node in model.graph.nodes
            for x in (*node.inputs, *node.outputs)
        ), model.graph
        return None


async def check_random(seed, only=None):
    graph = RandomGraph(seed, only)
    if not (data := saved_unless_it_must_not_be(graph.model)):
        return
    feeds = [*graph.feeds.values()]
    runs = {kernels: LiteRt(data, kernels).run(feeds) for kernels in KERNELS}
    async with await lw.load(data).compile("numpy") as session:
        runs["loaded"] = (await session.run(graph.feeds)).values()
    for way, outputs in runs.items():
        for actual, y in zip(outputs, graph.outputs.values(), strict=True):
            place, expected = f"seed {seed}, {way}, {y}\n{graph.model.graph}", graph.values[y]
            assert (actual.shape, actual.dtype) == y.type, place
            if y in graph.inexact:
                assert error(actual, expected) <= graph.tolerance([y]), place
            else:
                assert (actual == expected).all(), place


@pytest.mark.parametrize("name", CALLS)
async def test_random_calls(name):
    for seed in range(8):
        await check_random(seed, name)


@pytest.mark.parametrize("first", range(0, 200, 50))
async def test_random_graphs(first):
    for seed in range(first, first + 50):
        await check_random(seed)


@pytest.mark.parametrize("name", VECTOR_FILES)
def test_vectors(name):
    for case in json.loads(shared(f"webnn-vectors/{name}").read_text()):
        tensors = [*case["inputs"].values(), *case["expectedOutputs"].values()]
        if any(t["dataType"].endswith("int4") or np.prod(t["shape"]) > 1e6 for t in tensors):
            continue  # graphs have no 4-bit type, and the few vast cases only test speed
        model, feeds = vectors.build(case, keep_constants=False)
        if data := saved_unless_it_must_not_be(model):
            outputs = LiteRt(data, "xnnpack").run([np.array(x, order="C") for x in feeds.values()])
            for actual, tensor in zip(outputs, case["expectedOutputs"].values(), strict=True):
                off = vectors.distance(actual, tensor, case["tolerance"]["metric"])
                assert off <= case["tolerance"]["value"], case["name"]


def test_every_webnn_operator_has_a_way():
    ways = {name for name, op in OPERATORS.items() if op.define or name in ENCODERS}
    assert OPERATORS.keys() - ways == {
        *("numpy_function", "subgraph", "suppress", "magnitude", "bitcast"),
        *("loop", "host"),
        "identity",
        "detach",
        "require",
    }  # the last three are dropped


def test_an_operator_with_only_a_definition():
    cube = copy(ops.sqrt)
    cube.name, cube.compute, cube.define = "cube", None, lambda input: input * input * input
    check(cube, noise(2, 3))


@pytest.mark.parametrize("kind", declared_cases.CASES)
def test_declared_models(kind):
    inputs, options, expected = declared_cases.CASES[kind]
    values = [lw.LiteRtValue.constant(name, x.shape, x) for name, x in declared_cases.CONSTANTS.items()]
    values += (
        lw.LiteRtValue.input("x", declared_cases.X.shape),
        lw.LiteRtValue.intermediate("y", expected.shape),
    )
    data = lw.LiteRtModel(values, [lw.LiteRtNode(kind, inputs, "y", **options)], ["y"]).to_bytes()
    assert_close(LiteRt(data).run([declared_cases.X]), [expected.astype(np.float32)], ONE_FLOAT_OPERATOR)


@pytest.mark.parametrize(
    "name",
    "face_detection_short_range mobilenet_v1_025_224_f32 selfie_segmentation tiny_resnet8_f32 tiny_ad_f32 "
    "text_avg_word_classifier_f32 tiny_kws_int8 mnist_conv_int16x8".split(),
)
def test_real_models_from_their_graphs(name):
    case = models.case(f"models/{name}.tflite")
    data = Model(lw.load(case.data).program()).to_bytes()
    for kernels in "ref", "xnnpack":
        case.check([LiteRt(data, kernels).run(inputs) for inputs in case.runs])


@pytest.mark.parametrize("name", ["mnist_conv_int8", "mnist_conv_int16x8", "person_detect_int8"])
async def test_a_quantized_model_of_pixels(name):
    model = lw.load(shared(f"models/{name}.tflite")).with_pixel_input(40, 30, range=(0, 1))
    rgba = np.pad(photo("chelsea", 30, 40)[0], [(0, 0), (0, 0), (0, 1)])
    async with await model.compile("numpy") as session:
        expected = [*(await session.run(rgba)).values()]
    data = model.to_bytes()
    litert = LiteRt(data, "xnnpack")
    assert_quantized_close(litert.run([rgba]), expected, expected, litert.zero_points())
    loaded = lw.load(data)
    for ours, read in zip(model.inputs + model.outputs, loaded.inputs + loaded.outputs, strict=True):
        assert (*read[:3], read.quantization) == (*ours[:3], ours.quantization)


def test_a_loaded_model_saves_as_its_own_bytes(tmp_path):
    source = shared("format/multi_signatures.tflite")
    lw.load(source).save(tmp_path / "copy.tflite")
    assert (tmp_path / "copy.tflite").read_bytes() == source.read_bytes()


@pytest.mark.parametrize("kernels", KERNELS)
def test_inputs_and_outputs_keep_their_names_and_order(kernels):
    b = lw.GraphBuilder()
    feeds = {
        "z": noise(2),
        "unused": np.zeros(3, np.int64),
        "número": noise(),
        "flag": np.array([True, False]),
    }
    z, _, scalar, flag = (b.input(name, x.shape, x.dtype) for name, x in feeds.items())
    total, fixed = z + scalar, b.constant([1, 2])
    outputs = {"b": total, "a": total, "z": z, "fixed": fixed, "again": fixed, "mask": z.greater(scalar)}
    model = b.build(outputs | {"scalar": scalar, "flags": flag.reverse()})
    data, expected = model.to_bytes(), computed(model.graph, [*feeds.values()])

    loaded = lw.load(data)
    for ends in loaded, loaded.signatures["serving_default"]:
        assert (ends.inputs, ends.outputs) == (model.inputs, model.outputs)
    assert_close(LiteRt(data, kernels).run([*feeds.values()]), expected, 0)
    interpreter = Interpreter(model_content=data, experimental_op_resolver_type=KERNELS[kernels])
    answers = interpreter.get_signature_runner("serving_default")(**feeds)
    assert_close([answers[info.name] for info in model.outputs], expected, 0)


def test_a_model_with_no_inputs():
    check(lambda: [weights(2, 3).exp(), weights()])


def test_layers_are_litert_s_own():
    def network(x):
        x = x.conv2d(weights(4, 3, 3, 3), padding=[0, 1, 0, 1], strides=[2, 2], bias=weights(4)).relu()
        x = x.conv2d(weights(8, 1, 3, 3), padding=[1] * 4, groups=4).clamp(min_value=0, max_value=6)
        x = x.max_pool2d(window_dimensions=[2, 2], strides=[2, 2])
        x = x.conv_transpose2d(weights(8, 5, 2, 2), strides=[2, 2]).relu().reduce_mean(axes=[2, 3])
        return ((x @ weights(5, 6) + weights(6)).relu().gemm(weights(2, 6), b_transpose=True)).softmax(1)

    operators = check(network, noise(1, 3, 8, 8))
    activations = MODEL.enums["ActivationFunctionType"]
    assert [
        (op.kind, activations[getattr(op.options, "fused_activation_function", 0)]) for op in operators
    ] == [
        ("TRANSPOSE", "NONE"),
        ("CONV_2D", "RELU"),
        ("DEPTHWISE_CONV_2D", "RELU6"),
        ("MAX_POOL_2D", "NONE"),
        ("TRANSPOSE_CONV", "RELU"),
        ("MEAN", "NONE"),
        ("FULLY_CONNECTED", "RELU"),
        ("FULLY_CONNECTED", "NONE"),
        ("SOFTMAX", "NONE"),
    ]


def test_weights_are_aligned_and_stored_once():
    first, second = weights(1, 192, 64), weights(1, 192, 64)
    data = built(lambda x: x.gru(first, second, 20, 64), noise(20, 1, 64)).to_bytes()
    start = np.frombuffer(data, np.uint8).ctypes.data
    buffers = [buffer.data for buffer in MODEL.decode(data, "Model").buffers[1:]]
    assert all((stored.ctypes.data - start) % 16 == 0 for stored in buffers)
    assert sum(map(len, buffers)) < 1.1 * (first.data.nbytes + second.data.nbytes)


@pytest.mark.parametrize(
    "last", [lambda x: x + 1, lambda x: 1 - x, lambda x: x * 3, lambda x: x / 3, lambda x: x.softmax(1)]
)
def test_a_reshaped_tensor_is_not_overwritten(last):
    def function(x):
        both = -x + 1
        return [-last(both.reshape([4, 2])), -both]

    check(function, noise(2, 4))


def test_a_product_with_zero_keeps_its_shape():
    check(
        lambda x, row: [(x * 0).max(row), (0 / x).min(row), (x * (x.reduce_sum() * 0)).max(row)],
        noise(2, 3, 4),
        noise(1, 1, 4),
    )


INTEGERS = "int8 uint8 int16 uint16 int32 uint32 int64".split()


def extremes(dtype):
    if dtype.startswith("float"):
        return np.array([-np.inf, -6e4, -300.5, -1.5, -0.5, 0, 2.5, 200, 6e4, np.inf], dtype)
    limits = np.iinfo(dtype)
    return np.array(
        [limits.min, limits.min + 1, limits.min // 3, 0, 1, 7, limits.max // 3, limits.max], dtype
    )


@pytest.mark.parametrize("dtype", [*INTEGERS, "float16", "float32"])
def test_casts_of_extreme_values(dtype):
    check(lambda x: [x.cast(other) for other in (*INTEGERS, "float32", "float64", "bool")], extremes(dtype))


@pytest.mark.parametrize("name", "add sub mul max min equal greater lesser_or_equal".split())
@pytest.mark.parametrize("dtype", INTEGERS)
def test_pairs_of_extreme_integers(dtype, name):
    x, op = extremes(dtype), getattr(ops, name)
    check(lambda a, b: [op(a, b), op(a, a.reverse())], x, x[:, None])


@pytest.mark.parametrize("dtype", INTEGERS)
def test_extreme_integers_are_moved_and_reduced(dtype):
    def function(x):
        reductions = [
            op(x, axes=[0]) for op in (ops.reduce_sum, ops.reduce_product, ops.reduce_max, ops.reduce_min)
        ]
        padded = x.pad([1, 0], [0, 1], value=np.iinfo(dtype).max)
        pooled = x.reshape([1, 1, 4, 2]).max_pool2d(window_dimensions=[2, 2], padding=[2, 0, 1, 1])
        return [
            *reductions,
            padded,
            pooled,
            x.arg_max(0),
            x.arg_min(1),
            x.cumulative_sum(0),
            x.clamp(min_value=1),
        ]

    check(function, extremes(dtype).reshape(4, 2))


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int32"])
def test_integer_division_by_anything(dtype):
    check(ops.div, extremes(dtype), np.append(extremes(dtype), np.array(-1).astype(dtype))[:, None])


@pytest.mark.parametrize("dtype", ["int32", "uint32", "int64"])
def test_extreme_and_repeated_indices(dtype):
    def function(x, indices, updates):
        return [x.gather(indices), x.scatter_nd(indices.reshape([8, 1]), updates)]

    check(function, noise(3, 2), extremes(dtype), noise(8, 2))


def test_infinities():
    def function(x):
        masked = (x.clamp(max_value=0) + 1).softmax(0)
        return [x.is_infinite(), (x - x).is_nan(), x.clamp(min_value=2), x.erf(), x.sigmoid(), masked]

    check(function, extremes("float32"))


def test_steps_longer_than_the_image():
    def function(x):
        steps = {"strides": [1 << 16, 1], "dilations": [1 << 16, 1]}
        return [
            x.conv2d(weights(2, 2, 1, 2), **steps),
            x.conv_transpose2d(weights(2, 2, 1, 2), **steps),
            x.average_pool2d(window_dimensions=[1, 2], **steps),
            x.slice([0] * 4, x.shape, strides=[1, 1, 1, 1 << 30]),
        ]

    check(function, noise(1, 2, 1, 4))


def test_any_rank():
    def function(x):
        moved = [x.transpose(), x.reverse(), x.tile([1] * 9 + [2]), x.expand([2, *x.shape]), x.concat([x], 3)]
        summed = [
            x.reduce_sum(axes=[1, 4]),
            x.arg_max(2),
            x.softmax(3),
            x.cumulative_sum(5),
            x @ x,
            x @ weights(2, 3),
        ]
        return [*moved, *summed, x + x.transpose(), x.gather([1, 0], axis=4), x.relu(), x.cast("int32")]

    check(function, noise(*[2] * 10))


@pytest.mark.parametrize(
    ("function", "array", "words"),
    [
        (
            lambda x: ops.numpy_function([x], np.sort, [x.type]),
            noise(3),
            r"numpy_function of float32\[3\].*no such",
        ),
        (lambda x: ops.exp(x, label="growth"), np.ones(3), r"exp 'growth' of float64\[3\].*no kernel"),
        (ops.reduce_l2, np.ones(3), "'reduce_l2' of float64"),
        (lambda x: x / x, np.ones(3, np.int64), r"div of int64\[3\], int64\[3\]"),
        (lambda x: x + x, np.ones(3, np.uint64), "add of uint64"),
        (lambda x: x, np.array([b"a"], object), "input 'x0'"),
    ],
)
def test_refusals_name_the_node_and_leave_the_old_file(function, array, words, tmp_path):
    (tmp_path / "old.tflite").write_bytes(b"old")
    with pytest.raises(lw.UnsupportedError, match=words):
        built(function, array).save(tmp_path / "old.tflite")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_a_part_of_a_model_is_refused():
    with pytest.raises(lw.UnsupportedError, match="control flow or state"):
        Model(lw.load(prepared("a_running_total")[0]).program()).to_bytes()


def test_bad_paths(tmp_path):
    model = built(ops.relu, noise(2))
    with pytest.raises(lw.FileError, match="can't write"):
        model.save(tmp_path / "absent" / "model.tflite")
    with pytest.raises(lw.ArgumentError, match="expected a path"):
        model.save(None)
