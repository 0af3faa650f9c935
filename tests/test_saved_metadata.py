"""A model that is traced from a loaded one, and its saved file, keep what the first file said."""

import io
import json
import zipfile

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated

import litewebnn as lw
import schema_tables
from litewebnn import nn
from support import saved_classifier, scenes
from support.oracle import LiteRt, photo
from support.shared import shared

PICTURE = np.zeros((1, 224, 224, 3))
LOGITS, FEATURES = "MobilenetV1/Logits/SpatialSqueeze", "MobilenetV1/Logits/AvgPool_1a/AvgPool"


@pytest.fixture(scope="module")
def mobilenet():
    return lw.load(shared("models/mobilenet_v1_025_224_f32.tflite"))


def both(function, example=PICTURE):
    traced = lw.trace(function, example)
    return traced, lw.load(traced.to_bytes())


def test_a_saved_classifier_is_fed_as_the_first(mobilenet):
    (pixels,) = photo("coffee", 224, 224)
    traced, saved = both(nn.Pretrained(mobilenet))
    for model in traced, saved:
        assert (model.normalization, model.labels) == (mobilenet.normalization, mobilenet.labels)
    (scores,) = LiteRt(saved.file).run([saved.inputs[0].from_picture(pixels)])
    assert saved.outputs[0].top(scores)[0][0] == "espresso"
    assert traced.to_bytes() == saved.file


def test_mediapipes_own_classes_read_it(mobilenet):
    schema = {}
    exec(schema_tables.metadata_source(), schema)

    def read(data):
        model = schema_py_generated.ModelT.InitFromPackedBuf(data, 0)
        (stored,) = (
            model.buffers[m.buffer].data.tobytes() for m in model.metadata if m.name == b"TFLITE_METADATA"
        )
        assert schema["ModelMetadata"].ModelMetadataBufferHasIdentifier(stored, 0)
        table = schema["ModelMetadataT"].InitFromObj(schema["ModelMetadata"].GetRootAs(stored, 0))
        (x,), (y,) = (
            table.subgraphMetadata[0].inputTensorMetadata,
            table.subgraphMetadata[0].outputTensorMetadata,
        )
        options, labels = x.processUnits[0].options, y.associatedFiles[0]
        text = zipfile.ZipFile(io.BytesIO(data)).read(labels.name.decode())
        return (
            [*options.mean],
            [*options.std],
            x.content.contentProperties.colorSpace,
            labels.type,
            text.splitlines(),
        )

    assert read(lw.trace(nn.Pretrained(mobilenet), PICTURE).to_bytes()) == read(mobilenet.file)


def test_mediapipes_classifier_reads_the_labels_and_the_normalization():
    data, stored = (
        saved_classifier.file(),
        json.loads((scenes.STORED / "mediapipe.json").read_bytes())["saved"],
    )
    assert saved_classifier.digest(data) == stored["digest"], "run tools/mediapipe_answers.py"
    model = lw.load(data)
    ((scores,),) = LiteRt(data).run([model.inputs[0].from_picture(saved_classifier.PIXELS)])
    assert stored["scores"] == pytest.approx(dict(zip(model.labels, scores)), abs=0.02)
    assert scores == pytest.approx(saved_classifier.PIXELS[0, 0] / 255 * 4 - 1, abs=0.02)


@pytest.mark.parametrize(
    ("prepare", "mean", "std"),
    [
        (lambda x: x / 127.5 - 1, [0], [1]),
        (lambda x: -1 + 2 * x, [0], [255]),
        (lambda x: x * [1, 2, 4] + [0, 1, -1], [127.5, 255, 0], [127.5, 255, 510]),
        (lambda x: x.permute(0, 2, 1, 3), [127.5], [127.5]),
    ],
)
def test_a_rescaling_before_it_is_counted_in(mobilenet, prepare, mean, std):
    for model in both(nn.Sequential(prepare, nn.Pretrained(mobilenet, FEATURES))):
        assert model.normalization == (tuple(mean), tuple(std))


@pytest.mark.parametrize(
    "prepare", [lambda x: x * x, lambda x: x.tanh(), lambda x: x[..., ::-1], lambda x: 1 / x]
)
def test_no_range_is_made_up(mobilenet, prepare):
    assert lw.trace(nn.Sequential(prepare, nn.Pretrained(mobilenet)), PICTURE).normalization is None


@pytest.mark.parametrize(
    ("output", "head", "has_labels"),
    [
        (LOGITS, lambda y: y, True),
        (LOGITS, lambda y: (y / 2).softmax()[0], True),
        (LOGITS, lambda y: y.log_softmax(), True),
        (None, lambda y: y[:, ::-1], False),
        (None, lambda y: y[:, 1:], False),
        (None, nn.Linear(1001, 1001), False),
        (FEATURES, lambda y: y, False),
    ],
)
def test_labels_stay_with_their_classes(mobilenet, output, head, has_labels):
    for model in both(nn.Sequential(nn.Pretrained(mobilenet, output), head)):
        assert model.labels == (mobilenet.labels if has_labels else None)
        assert model.normalization == mobilenet.normalization
    assert [*model.files] == ["labels.txt"] * has_labels


def test_a_model_with_pixel_input_saves_its_labels(mobilenet):
    saved = lw.load(mobilenet.with_pixel_input().to_bytes())
    assert (saved.labels, saved.normalization) == (mobilenet.labels, None)


def test_a_vocabulary_is_kept():
    first = lw.load(shared("models/text_avg_word_classifier_f32.tflite"))
    for model in both(nn.Pretrained(first), np.zeros(first.inputs[0].shape, int)):
        assert (model.files["vocab.txt"], model.labels) == (first.files["vocab.txt"], first.labels)
