"""Narrow weights, a free batch, labels and normalization, as LiteRT reads them."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import litewebnn as lw
from litewebnn import nn
from litewebnn.graph import Operand
from litewebnn.graph.rewrite import substituted
from litewebnn.tflite import reader, writer
from support import models
from support.oracle import KERNELS, ONE_FLOAT_OPERATOR, LiteRt, assert_close
from support.random_graphs import RandomGraph, error
from support.reference import computed
from support.shared import shared

RANDOM = np.random.default_rng(0)


def noise(*shape):
    """Each channel has a size of its own, and one is all zeros."""
    sizes = np.linspace(0, 1, shape[0]) if shape[0] > 3 else np.ones(shape[0])
    return np.float32(np.random.default_rng(shape).normal(size=shape).T * sizes).T


def weights(*shape):
    return Operand.of(noise(*shape))


def tied(ids):
    table = weights(200, 48)
    return table.gather(ids) @ table.transpose()


IMAGE, ROWS, IDS = noise(1, 16, 9, 9), noise(1, 5, 64), np.array([[3, 199, 7]], np.int32)
SIGNS = Operand.of(np.sign(noise(3, 32, 16, 3, 3)[1]))
LAYERS = {
    "convolution": (
        lambda x: x.conv2d(weights(32, 16, 3, 3), bias=weights(32), padding=[1] * 4).relu(),
        IMAGE,
    ),
    "strided": (lambda x: x.conv2d(weights(64, 16, 1, 1), strides=[2, 2]), IMAGE),
    "equal scales": (lambda x: x.conv2d(SIGNS), IMAGE),
    "dilated": (lambda x: x.conv2d(weights(32, 16, 3, 3), dilations=[2, 2]), IMAGE),
    "grouped": (lambda x: x.conv2d(weights(32, 8, 3, 3), groups=2), IMAGE),
    "depthwise": (lambda x: x.conv2d(weights(64, 1, 7, 7), groups=16), IMAGE),
    "transposed": (lambda x: x.conv_transpose2d(weights(16, 24, 3, 3), strides=[2, 2]), IMAGE),
    "dense": (lambda x: x @ weights(64, 48) + weights(48), ROWS),
    "one unit": (lambda x: x.reshape([1, 1296]) @ weights(1296, 1), IMAGE),
    "many matrices": (lambda x: x.reshape([1, 5, 1, 64]) @ weights(5, 64, 24), ROWS),
    "columns": (lambda ids: weights(48, 200).gather(ids.reshape([3]), axis=1), IDS),
    "embedding": (tied, IDS),
}


def built(function, array):
    b = lw.GraphBuilder()
    return b.build({"y": function(b.input("x", array.shape, array.dtype))})


def stored(data):
    """The bytes of a file's constants, by their type."""
    sizes = {}
    for tensor in reader.read(data).tensors[0]:
        sizes[tensor.kind] = sizes.get(tensor.kind, 0) + (0 if tensor.data is None else tensor.data.nbytes)
    return sizes


def kinds(data):
    return [operator.kind for operator in reader.read(data).main.subgraph.operators]


@pytest.mark.parametrize(("width", "share", "tolerance"), [("int8", 4, 2e-2), ("float16", 2, 1e-3)])
@pytest.mark.parametrize("name", LAYERS)
def test_narrow_weights(name, width, share, tolerance):
    function, x = LAYERS[name]
    model = built(function, x)
    data, expected = model.to_bytes(weights=width), computed(model.graph, [x])
    (largest,) = {x.data.nbytes for x in model.graph.uses() if x.data is not None and x.size > 500}
    assert stored(data)[width.upper()] == largest / share and stored(data)["FLOAT32"] < 1000
    for kernels in KERNELS:
        assert_close(LiteRt(data, kernels).run([x]), expected, tolerance)
    assert_close(computed(lw.load(data).graph, [x]), expected, tolerance)


@pytest.mark.parametrize(("width", "value"), [("int8", -np.inf), ("float16", 1e5)])
def test_weights_that_would_not_survive_stay_wide(width, value):
    table = np.where(noise(200, 48) > 0, value, 0).astype(np.float32)
    data = built(lambda ids: Operand.of(table).gather(ids), IDS).to_bytes(weights=width)
    assert_close(LiteRt(data).run([IDS]), [table[IDS]], 0)


@pytest.mark.parametrize(
    ("layers", "shape", "expected"),
    [
        (lambda: [nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8)], (3, 6, 6), "TRANSPOSE CONV_2D TRANSPOSE"),
        (
            lambda: [nn.ConvTranspose2d(3, 8, 2), nn.BatchNorm2d(8)],
            (3, 6, 6),
            "TRANSPOSE TRANSPOSE_CONV TRANSPOSE",
        ),
        (
            lambda: [nn.Conv1d(3, 8, 3), nn.BatchNorm1d(8)],
            (3, 6),
            "RESHAPE TRANSPOSE CONV_2D TRANSPOSE RESHAPE",
        ),
        (lambda: [nn.Linear(6, 8), nn.BatchNorm1d(8)], (6,), "FULLY_CONNECTED"),
    ],
)
def test_batch_normalization_is_folded(layers, shape, expected):
    lw.seed(0)
    network, x = nn.Sequential(*layers(), nn.ReLU()), noise(4, *shape)
    network.load_state_dict(
        {
            name: np.abs(noise(*a.shape)) + 0.5 if a.ndim == 1 else a
            for name, a in network.state_dict().items()
        }
    )
    data = lw.trace(network, x).to_bytes()
    assert kinds(data) == expected.split()
    assert_close(LiteRt(data).run([x]), [network.eval()(x).numpy()], ONE_FLOAT_OPERATOR)


def causal(x):
    q, k = (
        (x @ weights(64, size)).reshape([1, 5, 2, 8]).transpose(permutation=[0, 2, 1, 3]) for size in (16, 16)
    )
    return (q @ k.transpose(permutation=[0, 1, 3, 2]) + np.triu(np.full((5, 5), -9.0), 1)).softmax(3) @ k


@pytest.mark.parametrize(
    ("function", "x"),
    [
        *(LAYERS[name] for name in ("convolution", "transposed", "one unit", "embedding")),
        (causal, ROWS),
        (lambda x: x.slice([0, 1, 0], [1, 3, 64], strides=[1, 2, 1]).expand([1, 2, 64]), ROWS),
        (lambda x: x.reduce_mean(axes=[1], keep_dimensions=True).expand([1, 3, 64]), ROWS),
        (
            lambda x: x.transpose(permutation=[1, 0, 2]).gru(weights(1, 12, 64), weights(1, 12, 4), 5, 4)[0],
            ROWS,
        ),
        (lambda x: x, ROWS),
    ],
)
@pytest.mark.parametrize("width", [None, "int8"])
async def test_a_free_batch(function, x, width):
    model = built(function, x)
    data, fixed = model.to_bytes(weights=width, free_batch=True), model.to_bytes(weights=width)
    examples = [np.roll(x, i, -1) for i in range(3)]
    loaded = lw.load(data)
    for ours, read in zip(model.inputs + model.outputs, loaded.inputs + loaded.outputs):
        assert (read.shape, read.shape_signature) == (ours.shape, (-1, *ours.shape[1:]))
    for kernels in KERNELS:
        litert, one = LiteRt(data, kernels), LiteRt(fixed, kernels)
        expected = np.concatenate([one.run([example])[0] for example in examples])
        assert_close(litert.run([x]), [expected[:1]], ONE_FLOAT_OPERATOR)
        assert_close(litert.run([np.concatenate(examples)]), [expected], ONE_FLOAT_OPERATOR)
    async with await loaded.compile() as session:
        outputs = await session.run(np.concatenate(examples))
    assert_close([*outputs.values()], [expected], 2e-2 if width else ONE_FLOAT_OPERATOR)


def test_a_free_batch_is_right_or_refused():
    done = 0
    for seed in range(100):
        case = RandomGraph(seed)
        feeds = [*case.feeds.values()]
        b = lw.GraphBuilder()
        rows = [b.input(name, (1, *x.shape), x.dtype) for name, x in case.feeds.items()]
        graph = case.model.graph
        outputs = substituted(graph, {x: row.reshape(x.shape) for x, row in zip(graph.inputs, rows)})
        model = b.build({f"y{i}": y for i, y in enumerate(outputs)})
        try:
            data = model.to_bytes(free_batch=True)
        except lw.UnsupportedError:
            continue
        examples, one = (
            [[x[None] for x in feeds], [np.flip(x)[None].copy() for x in feeds]],
            LiteRt(model.to_bytes()),
        )
        alone = zip(*map(one.run, examples))
        for y, parts in zip(LiteRt(data).run([*map(np.concatenate, zip(*examples))]), alone, strict=True):
            expected = np.concatenate([*map(np.atleast_1d, parts)])
            finite = np.isfinite(expected)
            assert y.shape == expected.shape, seed
            assert not finite.any() or error(y[finite], expected[finite]) <= case.tolerance([]), seed
        done += 1
    assert done > 30


@pytest.mark.parametrize(
    ("function", "x", "options", "kind", "words"),
    [
        (abs, ROWS, {"weights": "int4"}, lw.ArgumentError, "int8"),
        (abs, noise(2, 3), {"free_batch": True}, lw.ShapeError, r"one example.*\[2, 3\]"),
        (
            lambda x: x.gather(x.arg_max(1)),
            noise(1, 3),
            {"free_batch": True},
            lw.UnsupportedError,
            "since gather of",
        ),
        (abs, noise(1, 3), {"labels": ["a", "b"]}, lw.ShapeError, r"2 labels.*float32\[1, 3\]"),
        (abs, noise(1, 3), {"labels": "abc"}, lw.ArgumentError, "a list"),
        (abs, noise(1, 3), {"labels": [0, 1, 2]}, lw.ArgumentError, "a list"),
        (abs, noise(1, 2), {"labels": ["a\nb", "c"]}, lw.ArgumentError, "one line"),
        (abs, noise(1, 2), {"labels": ["{0: 1}", "c"]}, lw.ArgumentError, "as a dict"),
        (abs, noise(1, 2), {"labels": ["a", ""]}, lw.ArgumentError, "one line"),
        (abs, noise(1, 8, 8, 1), {"normalization": "imagenet"}, lw.ShapeError, "3 channels"),
        (abs, ROWS, {"normalization": lw.Normalization([0.5], [0.2])}, lw.ArgumentError, "by 255"),
    ],
)
def test_mistakes(function, x, options, kind, words):
    with pytest.raises(kind, match=words):
        built(function, x).to_bytes(**options)


def test_labels_and_normalization_find_their_tensors(tmp_path):
    b = lw.GraphBuilder()
    gain, image = b.input("gain", [1]), b.input("image", [1, 3, 8, 8])
    scores = image.reduce_mean(axes=[2, 3]) * gain
    labels = ["[1]", "<b>猫", "a, b"]
    b.build({"best": scores.arg_max(1), "scores": scores}).save(
        tmp_path / "m.tflite", labels=np.array(labels), normalization=(-1, 1)
    )
    saved = lw.load(tmp_path / "m.tflite")
    assert [info.labels for info in saved.outputs] == [None, tuple(labels)]
    assert [info.normalization for info in saved.inputs] == [None, ((127.5,), (127.5,))]


@pytest.mark.parametrize(
    "name",
    ["mobilenet_v2_uint8", "mnist_lstm_int8", "mnist_conv_dynrange_int4", "text_avg_word_classifier_f32"],
)
def test_a_loaded_file_is_labelled_and_otherwise_kept(name):
    first, case = lw.load(shared(f"models/{name}.tflite")), models.case(f"models/{name}.tflite")
    labels = tuple(f"class {i}" for i in range(first.outputs[0].shape[-1]))
    saved = lw.load(first.to_bytes(labels=labels))
    assert (saved.labels, saved.inputs, kinds(saved.file)) == (labels, first.inputs, kinds(first.file))
    assert len(saved.files) == max(len(first.files), 1) and saved.files.get("vocab.txt") == first.files.get(
        "vocab.txt"
    )
    assert_close(LiteRt(saved.file).run(case.runs[0]), LiteRt(first.file).run(case.runs[0]), 0)
    again = lw.load(saved.to_bytes(normalization=(0, 2)))
    assert (again.labels, again.files, again.normalization) == (labels, saved.files, ((0,), (127.5,)))


@pytest.mark.parametrize("name", models.FORMATS)
def test_any_file_survives_new_metadata(name):
    def plain(value):
        if isinstance(value, list | np.ndarray):
            return bytes(value) if getattr(value, "dtype", None) == np.uint8 else [*map(plain, value)]
        return (
            {key: plain(item) for key, item in vars(value).items()}
            if hasattr(value, "__dict__")
            else value or None
        )

    model = lw.load(shared(name))
    program = model.program()
    files = [model.file, writer.amended(model.file, program, program, {"note": b"new"})]
    before, after = (schema.ModelT.InitFromPackedBuf(data) for data in files)
    for field in "subgraphs", "operatorCodes", "signatureDefs":
        assert plain(getattr(before, field)) == plain(getattr(after, field))
    for old, new in zip(*(reader.read(data).tensors[0] for data in files), strict=True):
        np.testing.assert_array_equal(old.data, new.data)


@pytest.mark.parametrize(
    "name",
    "mnist_conv_int8 mnist_conv_int16x8 mnist_conv_dynrange_int4 tiny_resnet8_int8 tiny_ad_dynrange "
    "mobilenet_v2_uint8".split(),
)
def test_a_quantized_model_is_a_module(name):
    model, inputs = lw.load(shared(f"models/{name}.tflite")), models.case(f"models/{name}.tflite").runs[0]
    (x,), (y,), network = model.inputs, model.outputs, nn.Pretrained(model, train="*")
    expected, real = y.dequantize(*LiteRt(model.file).run(inputs)), x.dequantize(*inputs)
    scores = network(real)
    assert np.linalg.norm(scores.numpy() - expected) < np.linalg.norm(expected) / 10
    assert_close([network(*inputs).numpy()], [scores.numpy()], ONE_FLOAT_OPERATOR)
    if len(model.file) < 1e6:  # NumPy is slow at the gradients of a large one
        (scores * scores).sum().backward()
        assert all(p.grad is not None for p in network.parameters())
    assert sum(p.numel for p in network.parameters()) > 0.7 * len(model.file)

    saved = lw.load(lw.trace(network, real).to_bytes(weights="int8"))
    assert saved.labels == model.labels and len(saved.file) < 1.1 * max(len(model.file), 52_000)
    (again,) = LiteRt(saved.file, "xnnpack").run([real])
    assert np.linalg.norm(again - expected) < np.linalg.norm(expected) / 10
    if x.dtype.itemsize == 1:
        pixels = RANDOM.integers(0, 256, x.shape[1:], np.uint8)
        assert_close([saved.inputs[0].from_picture(pixels)], [x.dequantize(x.from_picture(pixels))], 1e-6)


def test_a_rewritten_file_keeps_all_its_signatures():
    data = shared("format/multi_signatures.tflite").read_bytes()
    model = lw.load(data)
    rewritten = model.to_bytes(weights="float16")
    assert [*lw.load(rewritten).signatures] == [*model.signatures] == ["add", "sub"]
    for name, signature in model.signatures.items():
        inputs = {info.name: np.float32([5]) for info in signature.inputs}
        assert LiteRt(rewritten).call(name, inputs) == LiteRt(data).call(name, inputs)


@pytest.mark.parametrize("name", ["field/models/basic_pitch", "models/minilm_dynrange", "format/add"])
def test_a_rewritten_file_keeps_its_signatures_names_and_its_own_order(name):
    data = shared(f"{name}.tflite").read_bytes()
    model = lw.load(data)
    rewritten = model.to_bytes(weights="float32")
    saved, (signature,) = lw.load(rewritten), model.signatures.values()

    def names(each):
        return [[info.name for info in ends] for ends in (each.inputs, each.outputs)]

    assert names(saved) == names(model) != names(signature) == names(saved.signatures["serving_default"])
    assert len(saved.source._file.subgraphs) == 1
    inputs = {x.name: RANDOM.uniform(0, 1, x.shape).astype(x.dtype) + 1 for x in signature.inputs}
    if "attention_mask" in inputs:
        inputs["input_ids"] *= 2000
    ours, theirs = (LiteRt(each).call("serving_default", inputs) for each in (rewritten, data))
    for output, expected in theirs.items():
        assert np.linalg.norm(ours[output] - expected) < np.linalg.norm(expected) / 10


def test_a_main_graph_with_no_signature_is_saved_beside_one_of_the_usual_name():
    def times(factor):
        b = lw.GraphBuilder()
        return b.build({"y": b.input("x", [1]) * factor}).program()

    saved = LiteRt(lw.Model(times(2), {"serving_default": times(3), "other": times(5)}).to_bytes())
    x = {"x": np.float32([1])}
    assert [saved.call(name, x)["y"].item() for name in (None, "serving_default", "other")] == [2, 3, 5]
