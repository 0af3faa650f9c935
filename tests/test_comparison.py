import json

import numpy as np
import pytest

import litewebnn as lw
from litewebnn import ops
from litewebnn.cli import main
from litewebnn.io.arrays import sample_inputs
from support.shared import shared


@pytest.mark.parametrize(
    "name",
    [
        "models/tiny_resnet8_f32",
        "models/mobilenet_v2_uint8",
        "models/minilm_dynrange",
        "models/mnist_lstm_f32",
        "format/tf_if",
        "format/dynamic_shapes",
        "format/while_op_with_forwarding_input",
        "field/cases/while_recompile",
        "field/cases/long_unroll",
        "field/models/captcha_ocr_dr",
    ],
)
async def test_we_agree_with_litert(name):
    model = lw.load(shared(f"{name}.tflite"))
    found = await lw.compare(model, *sample_inputs(model.inputs))
    assert (found.sides, found.first) == (("NumPy", "LiteRT"), None) and len(found.differences) > 1


async def test_the_first_node_that_parts_is_named(monkeypatch):
    b = lw.GraphBuilder()
    model = b.build({"y": b.exp(b.sin(b.tanh(b.input("x", [4])), label="wave"))})
    monkeypatch.setattr(ops.sin, "compute", lambda x: np.sin(x) * 1.01)
    found = await lw.compare(model, [1, 2, 3, 4])
    assert repr(found).startswith("NumPy and LiteRT part at operator 1, SIN 'wave")
    assert found.first.distance == pytest.approx(0.01, rel=1e-3)
    assert found.differences[2].distance < 1e-6 < found.differences[3].distance
    assert (await lw.compare(model, [1, 2, 3, 4], tolerance=0.02)).first is None


async def test_a_signature_is_the_one_that_both_sides_run(monkeypatch):
    model, x = lw.load(shared("format/multi_signatures.tflite")), np.float32([1, 2, 3])
    monkeypatch.setattr(ops.sub, "compute", np.add)
    assert (await lw.compare(model, {"x": x}, signature="add")).first is None
    assert "operator 0, SUB" in (await lw.compare(model, {"x": x}, signature="sub")).first.node
    with pytest.raises(lw.ArgumentError, match="no signature 'mul'"):
        await lw.compare(model, x, signature="mul")


@pytest.mark.parametrize(("signature", "count"), [("decode", 1), ("prefill_32", 32)])
def test_the_command_on_a_language_models_signatures(capsys, tmp_path, signature, count):
    path = shared("field/models/tiny_llm_int8.tflite")
    program = lw.load(path).signatures[signature]
    inputs = dict(zip((info.name for info in program.inputs), sample_inputs(program.inputs)))
    ids = np.arange(count, dtype=np.int32) + 5
    np.savez(tmp_path / "x.npz", **inputs | {"tokens": ids[None] * 3, "input_pos": ids})
    status = main(
        ["compare", str(path), str(tmp_path / "x.npz"), "--local", "--json", f"--signature={signature}"]
    )
    distances = json.loads(capsys.readouterr().out)["distances"]
    assert status == 0 and max(distances.values()) > 0
    assert ("the output 'logits'" in distances) == (signature == "decode")


async def test_a_traced_model_with_checked_ids():
    model = lw.trace(lw.nn.Embedding(5, 3), [[0, 1]])
    assert any(node.op is ops.require for node in model.graph.nodes)
    assert (await lw.compare(model, [[4, 2]])).first is None


def test_the_command(monkeypatch, capsys):
    line = [
        "compare",
        str(shared("models/mnist_conv_f32.tflite")),
        str(shared("inputs/mnist_sample0.png")),
        *("--local", "--range", "0", "1"),
    ]
    assert main(line) == 0 and "NumPy and LiteRT agree" in capsys.readouterr().out
    monkeypatch.setattr(ops.relu, "compute", np.abs)
    assert (
        main([*line, "--json"]) == 1 and "operator 0, CONV_2D" in json.loads(capsys.readouterr().out)["first"]
    )
    assert main([*line, "--against=numpy"]) == 1 and "both sides ran on NumPy" in capsys.readouterr().err
