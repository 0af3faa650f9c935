"""Quantization, labels and normalization, as a model shows them and as `litewebnn run` uses them."""

import json
import sys

import numpy as np
import pytest

import litewebnn as lw
from litewebnn.cli import main
from support.litert_cases.maker import quantization
from support.oracle import LiteRt, photo
from support.shared import shared
from support.tiny_files import TinyFile


def quantized_model(table, shape=(3,)):
    file = TinyFile()
    return lw.load(file.returns(file.input(np.zeros(shape, np.int8), quantization=table)).bytes())


async def test_to_and_from_real_values():
    model = quantized_model(quantization(0.5, -3))
    (info,) = model.inputs
    assert info.quantization == (0.5, -3)
    stored = info.quantize([1.1, -1000, 1000])
    assert (stored.dtype, stored.tolist()) == ("int8", [-1, -128, 127])
    assert info.dequantize(stored).tolist() == [1, -62.5, 65]
    with pytest.raises(
        lw.DTypeError, match="must be int8, not float32: convert it with the input's quantize method"
    ):
        await (await model.compile()).run(np.zeros(3, np.float32))


def test_scales_by_channel():
    (info,) = quantized_model(quantization([1, 2], axis=1), (2, 2)).outputs
    assert info.dequantize([[1, 1], [3, 3]]).tolist() == [[1, 2], [3, 6]]
    with pytest.raises(lw.LiteRtError, match=r"3 scales and 3 zero points don't fit \[1, 2\] blocks"):
        quantized_model(quantization([1, 2, 3], axis=1), (2, 2))


def test_an_empty_table_is_no_quantization():
    assert quantized_model(quantization([])).inputs[0].quantization is None


def test_what_the_metadata_says():
    model = lw.load(shared("models/mobilenet_v1_025_224_f32.tflite"))
    assert model.normalization == model.inputs[0].normalization == ((127.5,), (127.5,))
    assert (len(model.labels), model.labels[:2]) == (1001, ("background", "tench"))
    assert (
        lw.load(shared("models/text_avg_word_classifier_f32.tflite")).files["vocab.txt"].startswith(b"<PAD>")
    )
    plain = lw.load(shared("models/hello_world_f32.tflite"))
    assert (plain.labels, plain.normalization, plain.files) == (None, None, {})


def test_a_file_that_is_cut_short_in_its_archive_says_so():
    with pytest.warns(UserWarning, match="not in its file: it may be cut short"):
        assert not lw.load(shared("models/mobilenet_v2_uint8.tflite").read_bytes()[:-500]).labels


def test_a_damaged_archive_costs_only_the_metadata():
    data = shared("models/mobilenet_v1_025_224_f32.tflite").read_bytes().replace(b"goldfish", b"goldfist")
    with pytest.warns(UserWarning, match="ZIP archive in the file is damaged"):
        assert lw.load(data).labels is None


def run(capsys, name, *args):
    status = main(["run", "--local", str(shared(f"models/{name}.tflite")), *map(str, args)])
    return status, *capsys.readouterr()


@pytest.mark.parametrize("name", ["mobilenet_v1_025_224_f32", "mobilenet_v2_int8"])
def test_a_classifier_prints_its_top_five(capsys, name):
    _, out, _ = run(capsys, name, shared("inputs/chelsea.png"))
    rows = [line.split(maxsplit=1) for line in out.splitlines()[1:6]]
    assert rows[0][1] == "Egyptian cat"
    assert float(rows[0][0]) > 0.5 > float(rows[1][0]) >= float(rows[4][0])


def test_a_picture_is_normalized_as_the_metadata_says(capsys):
    name = "mobilenet_v1_025_224_f32"
    (output,) = json.loads(run(capsys, name, shared("inputs/chelsea.png"), "--json")[1])["outputs"].values()
    pixels = photo("chelsea", 224, 224).astype(np.float32) / 127.5 - 1
    (expected,) = LiteRt(shared(f"models/{name}.tflite").read_bytes()).run([pixels])
    np.testing.assert_allclose(output["data"], expected, atol=1e-4)
    assert output["top"][0] == {"label": "Egyptian cat", "score": pytest.approx(expected.max(), abs=1e-4)}


@pytest.mark.parametrize("name", ["mnist_conv_int8", "mnist_conv_int16x8", "mnist_lstm_int8"])
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_labels_from_a_file(capsys, tmp_path, name, encoding, newline):
    words = "zéro un deux trois quatre cinq six sept huit neuf".split()
    (labels := tmp_path / "labels.txt").write_text("\n".join(words) + "\n\n", encoding, newline=newline)
    _, out, _ = run(capsys, name, shared("inputs/mnist_sample0.png"), "--labels", labels, "--range", 0, 1)
    assert out.splitlines()[1].split()[1] == "zéro"


def test_labels_that_the_terminal_cannot_spell(capsys, tmp_path):
    (labels := tmp_path / "labels.txt").write_text("猫\n" * 10, "utf-8")
    sys.stdout.reconfigure(encoding="cp1252")
    status, out, _ = run(capsys, "mnist_conv_f32", "--labels", labels)
    assert status == 0 and out.splitlines()[1].split()[1] == r"\u732b"


def test_an_empty_file_of_labels(capsys, tmp_path):
    (labels := tmp_path / "labels.txt").touch()
    status, _, err = run(capsys, "mobilenet_v2_int8", "--labels", labels)
    assert status == 1 and "has no labels" in err


def test_labels_that_fit_no_output(capsys):
    status, _, err = run(capsys, "mnist_conv_f32", "--labels", shared("inputs/coco_labels.txt"))
    assert status == 1 and "90 labels, but no output is that many scores" in err
