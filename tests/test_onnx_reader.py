"""Reading ONNX files: their weights, their free dimensions, and what is refused."""

import gc
import subprocess
import sys
import weakref

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import litewebnn as lw
from litewebnn import limits, nn
from litewebnn.cli import main
from support.in_page import run_file
from support.onnx_cases import in_onnxruntime
from support.onnx_models import MAKERS, check, encoder, floats, ints, parsed, with_weights_beside
from support.oracle import LiteRt, assert_close
from support.shared import shared

X, WEIGHTS = floats(2, 4), floats(4, 3)
DENSE = parsed("g (float[N, 4] x) => (float[N, 3] y) { hidden = MatMul(x, w)  y = Relu(hidden) }", w=WEIGHTS)


async def outputs_of(source, *inputs):
    return (await run_file(source, [inputs], "numpy"))[0][0]


def test_a_tflite_file_imports_none_of_the_reader():
    script = (
        f"import sys, litewebnn as lw; lw.load({str(shared('format/add.tflite'))!r}); print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert [name for name in modules if "onnx" in name] == ["litewebnn.onnx", "litewebnn.onnx.source"]


def test_weights_view_the_file_and_a_dropped_model_is_freed_at_once():
    model = lw.load(DENSE)
    assert np.shares_memory(model.tensors["w"].data, np.frombuffer(model.source.data, np.uint8))
    gc.disable()
    try:
        loop, _ = MAKERS["loop that ends early"]()
        held = [weakref.ref(model.tensors["w"]), weakref.ref(lw.load(loop).source._file.graph)]
        del model
        assert [each() for each in held] == [None, None]
    finally:
        gc.enable()


@pytest.mark.parametrize(
    "kind", "FLOAT DOUBLE FLOAT16 BFLOAT16 BOOL INT8 UINT8 INT16 INT32 UINT32 INT64 UINT64 INT4 UINT4".split()
)
@pytest.mark.parametrize("is_raw", [False, True])
async def test_each_way_to_store_a_tensor(kind, is_raw):
    number = getattr(TensorProto, kind)
    values = np.array([[-7, 0, 5], [1, 3, -1], [0, 2, 4]]).astype(helper.tensor_dtype_to_np_dtype(number))
    model = onnx.load_from_string(parsed("g () => (double[3, 3] y) { y = Cast<to = 11>(w) }", 21))
    stored = (
        onnx.numpy_helper.from_array(values, "w")
        if is_raw
        else helper.make_tensor("w", number, (3, 3), values.ravel())
    )
    model.graph.initializer.append(stored)
    assert_close(await outputs_of(model.SerializeToString()), [values.astype(float)], 0)


async def test_weights_beside_a_model_are_read_and_travel_with_it(tmp_path):
    model = lw.load(path := with_weights_beside(DENSE, tmp_path / "a b/dense.onnx", "é.data"))
    expected = [np.maximum(X @ WEIGHTS, 0)]
    assert_close(await outputs_of(path, X), expected, 1e-6)
    assert_close(in_onnxruntime(model.file, [X]), expected, 1e-6)
    with pytest.raises(lw.FileError, match=r"its weights are in é\.data, which must come with it"):
        lw.load(path.read_bytes())
    (weights := path.with_name("é.data")).write_bytes(weights.read_bytes()[:-4])
    with pytest.raises(lw.FileError, match="has 44 bytes, but the model reads up to byte 48"):
        lw.load(path)
    weights.unlink()
    with pytest.raises(lw.FileError, match="isn't beside it"):
        lw.load(path)


@pytest.mark.parametrize(
    "location", ["../secret", "inner/../../secret", "..\\secret", "ABSOLUTE", "C:secret", "link", ""]
)
def test_weights_are_read_only_from_the_models_own_folder(location, tmp_path):
    path = with_weights_beside(DENSE, tmp_path / "own/model.onnx")
    (tmp_path / "own/model.onnx_data").rename(tmp_path / "secret")
    (tmp_path / "own/link").symlink_to(tmp_path / "secret")
    model = onnx.load(path, load_external_data=False)
    model.graph.initializer[0].external_data[0].value = location.replace("ABSOLUTE", str(tmp_path / "secret"))
    path.write_bytes(model.SerializeToString())
    with pytest.raises(lw.FileError, match="outside the model's folder"):
        lw.load(path)


def test_the_links_of_the_hubs_cache_are_followed(tmp_path):
    with_weights_beside(DENSE, tmp_path / "blobs/model.onnx")
    (tmp_path / "snapshot").mkdir()
    for name in "model.onnx", "model.onnx_data":
        (tmp_path / "snapshot" / name).symlink_to(tmp_path / "blobs" / name)
    assert np.array_equal(lw.load(tmp_path / "snapshot").tensors["w"].data, WEIGHTS)


def test_a_folder_with_no_model_or_with_several_is_a_question(tmp_path):
    with pytest.raises(lw.FileError, match=r"has no \.onnx file"):
        lw.load(tmp_path)
    for name in "encoder", "decoder":
        (tmp_path / f"{name}.onnx").write_bytes(DENSE)
    with pytest.raises(lw.FileError, match=r"name one: decoder\.onnx, encoder\.onnx"):
        lw.load(tmp_path)


async def test_free_dimensions_take_any_size_until_shapes_fixes_them():
    assert [info.shape_signature for info in lw.load(encoder()).inputs] == [(-1, -1)] * 2
    fixed = lw.load(encoder(), shapes={"input_ids": [2, 5]})
    assert [info.shape_signature for info in (*fixed.inputs, *fixed.outputs)] == [(2, 5), (2, 5), (2, 5, 8)]
    for shape in (1, 3), (4, 7):
        inputs = [np.arange(np.prod(shape)).reshape(shape) % 8, np.ones(shape, np.int64)]
        assert_close(await outputs_of(encoder(), *inputs), in_onnxruntime(encoder(), inputs), 1e-5)
    for shapes, error, words in [
        ({"z": [1, 4]}, lw.ArgumentError, r"no input 'z'; its inputs are \['x'\]"),
        ({"x": [1, 5]}, lw.ShapeError, r"float32\[-1, 4\] can't have the shape \[1, 5\]"),
        ({"x": [-1, 4]}, lw.ShapeError, "integers of 0 or more"),
        ({"x": [10**9, 4]}, lw.LimitError, "over the limit"),
        ([1, 4], lw.ArgumentError, "a shape for each name"),
    ]:
        with pytest.raises(error, match=words):
            lw.load(DENSE, shapes=shapes)
    with pytest.raises(lw.ShapeError, match="gives the input 'x' no shape: pass one as shapes="):
        lw.load(rankless := parsed("g (float[] x) => (y) { y = Relu(x) }"))
    assert lw.load(rankless, shapes={"x": [2, 3]}).outputs[0].shape == (2, 3)


def test_all_that_is_lacking_is_named_at_once():
    text = """g (float[2, 2] x, string[1] s) => (y) {
            a = Det(x)  b = Det(x)  c = Relu<novel = 1>(a)  d = Cast<to = 17>(b)
        e = own.Mine(c, d)  unread = Col2Im(x, x, x)
        y = If<then_branch = t () => (p) { p = TfIdfVectorizer(e) }, else_branch = f () => (q) { q = Neg(e) }>(a) }"""
    with pytest.raises(lw.UnsupportedError) as raised:
        lw.load(parsed(text, 99))
    assert str(raised.value) == (
        "the model needs what litewebnn doesn't have: opset 99 (it reads 7 to 29), inputs or outputs of type STRING,"
        " Det (2 times), Relu with novel, Cast to FLOAT8E4M3FN, own.Mine, TfIdfVectorizer"
    )


@pytest.mark.parametrize(
    ("text", "error", "words"),
    [
        ("{ y = Add(x, nothing) }", lw.LiteRtError, "nothing makes the tensor 'nothing'"),
        ("{ y = Add(x, a)  a = Relu(y) }", lw.LiteRtError, "nothing makes the tensor"),
        ("{ y = Conv(x, x) }", lw.LiteRtError, r"Conv 'y' \(operator 0\)"),
        ("{ y = Tile(x, huge) }", lw.LimitError, "over the limit"),
        (
            '{ y = own.F(x) } <domain: "own", opset_import: ["own": 1]> F (a) => (b) { b = own.F(a) }',
            lw.LimitError,
            "nesting",
        ),
    ],
)
def test_a_bad_graph_gets_an_error_that_names_the_cause(text, error, words):
    with pytest.raises(error, match=words):
        lw.load(parsed(f"g (float[2] x) => (y) {text}", huge=ints(10**9)))


def test_functions_that_double_at_each_level_meet_the_limit(monkeypatch):
    monkeypatch.setattr(limits, "OPERATORS", 1000)
    head = '<domain: "own", opset_import: ["": 17, "own": 1]>'
    levels = "".join(
        f"{head} F{i} (a) => (c) {{ b = own.F{i + 1}(a)  c = own.F{i + 1}(b) }}" for i in range(25)
    )
    with pytest.raises(lw.LimitError, match="the operators"):
        lw.load(parsed(f"g (float[2] x) => (y) {{ y = own.F0(x) }} {levels}"))


def test_every_prefix_is_refused_or_whole():
    whole, loaded = str(lw.load(DENSE).graph), 0
    for length in range(len(DENSE)):
        try:
            assert str(lw.load(DENSE[:length]).graph) == whole
            loaded += 1
        except lw.LiteRtError:
            pass
    assert loaded <= 2  # the opsets of the other two domains stand last


@pytest.mark.parametrize(
    "name",
    [
        "conv 3d",
        "top k 9",
        "spectra",
        "ragged LSTM",
        "attention",
        "qdq",
        "4 bits",
        "between convolutions of sequences",
    ],
)
def test_convert_writes_what_litert_runs(name, tmp_path):
    data, inputs = MAKERS[name]()
    (tmp_path / "m.onnx").write_bytes(data)
    assert main(["convert", str(tmp_path / "m.onnx"), str(tmp_path / "m.tflite")]) == 0
    check(name, LiteRt((tmp_path / "m.tflite").read_bytes()).run(inputs), in_onnxruntime(data, inputs))


def test_convert_takes_shapes_and_a_free_batch_and_spares_its_input(tmp_path, capsys):
    (source := tmp_path / "m.onnx").write_bytes(encoder())
    line = ["convert", str(source), str(out := tmp_path / "m.tflite"), "--shape", "input_ids=1,6"]
    assert main([*line, "--free-batch", "--weights", "int8"]) == 0
    inputs = [np.arange(18).reshape(3, 6) % 8, np.tri(3, 6, 2, np.int64)]
    assert_close(LiteRt(out.read_bytes()).run(inputs), in_onnxruntime(encoder(), inputs), 1e-4)
    assert main(["convert", str(source), str(source)]) == 1 and source.read_bytes() == encoder()
    source.write_bytes(parsed("g (float[1, 1, H, W] x) => (y) { y = Conv(x, w) }", w=floats(1, 1, 3, 3)))
    assert main(line[:3]) == 1 and "pass sizes as --shape" in capsys.readouterr().err


def test_a_quantized_bert_of_litert_takes_a_free_batch():
    model = lw.load(shared("models/minilm_dynrange.tflite"))
    ids = np.random.default_rng(0).integers(1000, 9000, (2, 128))
    inputs = [
        (np.ones_like(ids) if "mask" in x.name or i else ids).astype(x.dtype)
        for i, x in enumerate(model.inputs)
    ]
    data, single = model.to_bytes(free_batch=True, weights="int8"), LiteRt(model.file, "xnnpack")
    expected = np.concatenate([single.run([x[i : i + 1] for x in inputs])[0] for i in range(2)])
    assert np.linalg.norm(LiteRt(data, "xnnpack").run(inputs)[0] - expected) < np.linalg.norm(expected) / 10
    assert len(data) < 1.05 * len(model.file)


async def test_inspect_and_compare_speak_of_the_files_own_operators(tmp_path, capsys, monkeypatch):
    (tmp_path / "m.onnx").write_bytes(DENSE)
    assert main(["inspect", str(tmp_path / "m.onnx"), "--shape", "x=5,4"]) == 0
    assert all(words in capsys.readouterr().out for words in ["1  MatMul"])
    found = await lw.compare(lw.load(DENSE), X)
    assert found.sides == ("NumPy", "ONNX Runtime") and not found.first
    monkeypatch.setattr(lw.ops.relu, "compute", np.abs)
    assert (await lw.compare(lw.load(DENSE), X)).first.node == "Relu 'y'"
    with pytest.raises(lw.ArgumentError, match="only of a model from an ONNX file"):
        await lw.compare(lw.load(shared("format/add.tflite")), against="onnxruntime")


def test_a_model_is_a_module_to_fine_tune():
    module = nn.Pretrained(lw.load(DENSE), output="hidden", train="w")
    module(X).sum().backward()
    np.testing.assert_allclose(module.weights["w"].grad, X.sum(0)[:, None].repeat(3, 1), rtol=1e-5)
