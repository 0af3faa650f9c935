"""The converted models give the answers of those that LiteRT's own tools converted from the same weights."""

import numpy as np

import litewebnn as lw
from litewebnn.cli import main
from litewebnn.hosting import demos
from support import samples
from support.oracle import LiteRt, photo
from support.shared import shared


def test_the_models_command(tmp_path):
    assert main(["models", str(tmp_path)]) == 0
    files = demos.files([tmp_path])
    cat = ((photo("chelsea", 224, 224) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).transpose(
        0, 3, 1, 2
    )
    for name, twin, inputs in [
        ("sentences", "minilm_dynrange", samples.tokens("a cat sleeps on the bed")),
        ("classifier", "resnet18_dynrange", [cat.astype(np.float32)]),
    ]:
        pair = files[f"models/{name}.tflite"], shared(f"models/{twin}.tflite").read_bytes()
        ours, theirs = (LiteRt(data, "xnnpack").run(inputs)[0].ravel() for data in pair)
        assert (
            np.linalg.norm(ours - theirs) < np.linalg.norm(theirs) / 10
            and np.corrcoef(ours, theirs)[0, 1] > 0.995
        )
    assert (
        ours.argmax() == theirs.argmax()
        and "cat" in files["models/labels.txt"].decode().splitlines()[ours.argmax()]
    )
    assert len(files["models/classifier.tflite"]) < 12e6 and len(files["models/sentences.tflite"]) < 24e6
    assert "cat" in lw.load(files["models/classifier.tflite"]).labels[ours.argmax()]
    assert files["models/vocabulary.txt"] == shared("inputs/minilm_vocab.txt").read_bytes()
