"""Real models give real answers to real inputs, on both backends."""

import numpy as np
import pytest
from flatbuffers import flexbuffers
from PIL import Image

import litewebnn as lw
from litewebnn.tflite import reader
from support import samples
from support.in_page import run_file
from support.oracle import LiteRt, photo
from support.shared import shared

pytestmark = pytest.mark.parametrize("backend", ["auto", "numpy"])

MEDIAPIPE = [(201.8, 139.2), (245.0, 141.0), (222.7, 154.6), (223.6, 140.5)]  # the lips
MEDIAPIPE += [
    (195.2, 100.9),
    (213.3, 103.7),
    (255.8, 104.3),
    (237.0, 104.9),
    (203.5, 101.1),
    (246.6, 103.5),
]  # eyes, irises


@pytest.fixture
def answers(python, backend):
    """Gives our outputs and LiteRT's."""

    async def run(name, *inputs, kernels="ref"):
        data = shared(f"models/{name}.tflite").read_bytes()
        (outputs,), _ = await python(run_file, data, [inputs], backend)
        return outputs, LiteRt(data, kernels).run(inputs)

    return run


@pytest.mark.parametrize("name", ["mobilenet_v2_int8", "mobilenet_v2_uint8"])
async def test_the_cat_is_a_cat(answers, name):
    (ours,), (theirs,) = await answers(name, photo("chelsea", 224, 224))
    assert ours.argmax() == theirs.argmax()
    assert lw.load(shared(f"models/{name}.tflite")).labels[ours.argmax()] == "Egyptian cat"


async def test_resnet_sees_a_cat(answers):
    pixels = (photo("chelsea", 224, 224) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    (ours,), (theirs,) = await answers("resnet18_dynrange", pixels.transpose(0, 3, 1, 2).astype(np.float32))
    assert ours.argmax() == theirs.argmax()
    assert "cat" in shared("inputs/imagenet_labels.txt").read_text().splitlines()[ours.argmax() + 1]


async def test_ssd_boxes_the_astronaut(answers):
    (boxes, classes, scores, _), theirs = await answers(
        "ssd_mobilenet_v1_uint8", photo("astronaut", 300, 300)
    )
    assert lw.load(shared("models/ssd_mobilenet_v1_uint8.tflite")).labels[int(classes[0, 0])] == "person"
    assert scores[0, 0] > 0.5
    np.testing.assert_allclose(boxes[0, 0], theirs[0][0, 0], atol=0.02)


async def test_deeplab_masks_the_astronaut(answers):
    (ours,), (theirs,) = await answers("deeplabv3_dm05_uint8", photo("astronaut", 513, 513))
    person = 15
    assert ours[0, 130, 225] == person
    assert ((ours == person) & (theirs == person)).sum() > 0.95 * (
        (ours == person) | (theirs == person)
    ).sum()


async def test_movenet_finds_the_head_and_the_shoulders(answers):
    """LiteRT's own kernels put a shoulder 0.029 apart, and both backends round as XNNPACK's do."""
    (ours,), (theirs,) = await answers(
        "movenet_lightning_int8", photo("astronaut", 192, 192), kernels="xnnpack"
    )
    np.testing.assert_allclose(ours[0, 0, :7, :2], theirs[0, 0, :7, :2], atol=0.02)
    np.testing.assert_allclose(ours[0, 0, 0, :2] * 512, [125, 224], atol=12)  # the nose, model-labelled


async def test_minilm_ranks_sentences(answers):
    sentences = [
        "a cat sleeps on the bed",
        "the kitten is asleep",
        "a dog runs in the park",
        "stock prices fell today",
    ]
    results = [await answers("minilm_dynrange", *samples.tokens(sentence)) for sentence in sentences]
    for vectors in np.squeeze(results).swapaxes(0, 1):
        assert np.argsort(-vectors @ vectors[0]).tolist() == [0, 1, 2, 3]


async def test_the_refined_face_is_mediapipes(python, backend):
    """LiteRT can't run this model. The points are those of `mediapipe` 0.10.14's FaceMesh on the same photo."""
    corner, side = np.array([147, 43]), 154
    crop = (
        Image.open(shared("inputs/astronaut.png")).convert("RGB").crop(np.r_[corner, corner + side].tolist())
    )
    x = np.asarray(crop.resize((192, 192), Image.Resampling.BILINEAR), np.float32)[None] / 255
    data = shared("models/face_landmark_with_attention.tflite").read_bytes()
    ((mesh, *refined, _),), _ = await python(run_file, data, [[x]], backend)
    mesh = mesh.reshape(-1, 3)[:, :2] * side / 192 + corner
    lips, left_eye, right_eye, left_iris, right_iris = (
        y.reshape(-1, 2) * side / 192 + corner for y in refined
    )

    found = [lips[0], lips[10], lips[5], lips[15], left_eye[0], left_eye[8], right_eye[0], right_eye[8]]
    np.testing.assert_allclose([*found, left_iris[0], right_iris[0]], MEDIAPIPE, atol=1.5)
    crops = [op for op in reader.read(data).subgraphs[0].operators if op.kind == "Landmarks2TransformMatrix"]
    for points, crop in zip([lips, left_eye, right_eye], crops, strict=True):
        assert np.abs(points - mesh[flexbuffers.Loads(crop.custom_options)["subset_idxs"]]).mean() < 1.5
