"""A check of each kind of task on real inputs, for CPython and for a page.

Each takes `ask`, which is `in_page.answers` wherever that runs.
"""

import io
import wave

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter
from PIL import Image

import litewebnn as lw
from support import scenes
from support.picture_files import saved
from support.scenes import assert_near, mediapipes
from support.shared import shared

CHECKS = []
check = CHECKS.append


def model(name):
    return next(shared().rglob(f"{name}.t*"))


def photo(name):
    return np.asarray(Image.open(shared(f"inputs/{name}.png")).convert("RGB"))


def sideways(pixels):
    """The file of a camera that was held on its side."""
    return saved(Image.fromarray(np.rot90(pixels)), "JPEG", 6, quality=98)


def wav(samples, rate, width=2):
    stored = (np.asarray(samples) * 2**31).astype("<i4").view(np.uint8).reshape(-1, 4)[:, 4 - width :]
    with wave.open(file := io.BytesIO(), "wb") as sound:
        sound.setparams((np.size(samples) // len(samples), width, rate, 0, "NONE", ""))
        sound.writeframes((stored ^ 128 if width == 1 else stored).tobytes())
    return file.getvalue()


def tone(pitch, rate, seconds=1):
    return np.sin(np.arange(int(rate * seconds)) * 2 * np.pi * pitch / rate) / 2


@check
async def a_cat_at_the_side_is_a_cat(ask):
    scene = np.pad(photo("chelsea")[:, 60:400], [(0, 0), (0, 300), (0, 0)], constant_values=128)
    for answer in await ask(model("mobilenet_v1_025_224_f32").read_bytes(), [scene, sideways(scene)]):
        assert len(answer["found"]) == 5 and any(x in answer["found"][0]["label"] for x in ("cat", "tabby"))


@check
async def a_sound_is_heard_at_the_models_rate(ask):
    sounds = (
        tone(440, 16000, 1.5),
        wav(np.stack([tone(440, 44100, 1.5)] * 2, axis=1), 44100),
        wav([0] * 99, 8000),
    )
    own, other, silence = (x["found"][0] for x in await ask(model("yamnet").read_bytes(), sounds))
    assert [x["label"] for x in (own, other, silence)] == ["Sine wave", "Sine wave", "Silence"]
    assert own["score"] == pytest.approx(other["score"], abs=0.02)


@check
async def an_ssd_boxes_the_cat(ask):
    scene = np.pad(photo("chelsea"), [(300, 20), (20, 20), (0, 0)], constant_values=255)
    for answer in await ask(model("ssd_mobilenet_v1_uint8").read_bytes(), [scene, sideways(scene)]):
        assert answer["found"][0]["label"] == "cat"
        np.testing.assert_allclose(answer["found"][0]["box"], [20, 300, 420, 600], atol=30)


@check
async def an_ssd_with_scores_first_finds_what_litert_does(ask):
    """It was trained on a few classes of its maker's, so the cat is class 4."""
    pixels = np.asarray(Image.fromarray(photo("chelsea")).resize((320, 320)))
    litert = Interpreter(str(model("ssd_v2_fpnlite")))
    litert.allocate_tensors()
    litert.set_tensor(litert.get_input_details()[0]["index"], pixels[None])
    litert.invoke()
    score, box, _, number = (litert.get_tensor(x["index"]).ravel() for x in litert.get_output_details())
    (answer,) = await ask(model("ssd_v2_fpnlite").read_bytes(), [pixels.repeat(2, axis=1)], threshold=0.2)
    (found,) = answer["found"]
    assert (found["number"], found["score"]) == (number[0], pytest.approx(score[0], abs=0.1))
    np.testing.assert_allclose(
        np.divide(found["box"], [640, 320] * 2), box[[1, 0, 3, 2]].clip(0, 1), atol=0.03
    )


def yolo_of_blue(is_raw):
    """It boxes the blue pixels, as class 1. The raw one guesses that twice."""
    b = lw.GraphBuilder()
    red, _, blue = b.split(b.input("image", [1, 64, 96, 3]), 3, axis=3)
    is_blue = b.cast(b.greater(blue, red + 0.5), "float32")
    edges = []
    for axes, side in ([0, 1, 3], 96), ([0, 2, 3], 64):
        hits, starts = b.reduce_max(is_blue, axes=axes), np.arange(side, dtype=np.float32) / side
        edges.append([1 - b.reduce_max(hits * (1 - starts)), b.reduce_max(hits * (starts + 1 / side))])
    (left, right), (top, bottom), score = *edges, b.reduce_max(is_blue) * 0.9
    if is_raw:
        guess = (
            (left + right) / 2,
            (top + bottom) / 2,
            right - left,
            bottom - top,
            score * 0,
            score,
            score / 2,
        )
        y = b.concat([x.reshape([1, 1, 1]) for x in guess], 1) * np.float32([1, 0.99] + [0] * 124)
    else:
        guess = left, top, right, bottom, score, score * 0 + 1
        y = b.concat([x.reshape([1, 1, 1]) for x in guess], 2) * np.eye(300, 1, dtype=np.float32)
    return b.build({"y": y}).to_bytes()


@check
async def yolos_box_a_blue_card(ask):
    wide, tall = photo("coffee")[:200].copy(), photo("coffee")[:, :200].copy()
    wide[50:150, 400:550] = tall[250:350, 25:125] = 0, 0, 255
    boxes = [400, 50, 550, 150], [25, 250, 125, 350], [25, 250, 125, 350]
    for is_raw in True, False:
        answers = await ask(yolo_of_blue(is_raw), [wide, tall, sideways(tall)], {"labels": [*"abc"]})
        for answer, box in zip(answers, boxes, strict=True):
            (found,) = answer["found"]
            assert (found["label"], found["box"]) == ("b", pytest.approx(box, abs=600 / 96))


@check
async def faces_are_mediapipes(ask):
    pictures = scenes.faces(shared())
    boxes = await ask(model("face_detection_short_range").read_bytes(), [*pictures.values()])
    meshes = await ask(model("face_landmarker").read_bytes(), [*pictures.values()])
    for name, boxed, meshed in zip(pictures, boxes, meshes, strict=True):
        found = [[face["box"][:2], face["box"][2:], *face["points"]] for face in boxed["found"]]
        assert_near(found, mediapipes("faces", name), 0.01)
        assert_near([face["points"][::9] for face in meshed["found"]], mediapipes("meshes", name), 0.005)


@check
async def hands_are_mediapipes(ask):
    pictures = scenes.hands()
    answers = await ask(scenes.hand_bundle(shared()), [*pictures.values()])
    for name, answer in zip(pictures, answers, strict=True):
        assert_near([hand["points"] for hand in answer["found"]], mediapipes("hands", name), 0.005)


@check
async def poses_are_mediapipes(ask):
    """A page opens a file as one of the browser's own pictures."""
    file = saved(Image.fromarray(scenes.bodies(shared())["cut"]), "PNG", 1)
    how = {"detector": model("pose_detection").read_bytes()}
    (answer,) = await ask(model("pose_landmark_full").read_bytes(), [file], how)
    np.testing.assert_allclose([x["points"] for x in answer["found"]], mediapipes("poses", "cut"), atol=1)


@check
async def a_mask_lies_on_the_cat(ask):
    scene = np.pad(photo("chelsea"), [(0, 0), (450, 0), (0, 0)], constant_values=255)
    for answer in await ask(model("deeplabv3_f32").read_bytes(), [scene, sideways(scene)]):
        is_cat = answer["mask"] == answer["labels"].index("cat")
        assert is_cat.shape == (300, 901)
        assert is_cat[:, :430].mean() < 0.01 and is_cat[50:250, 550:800].mean() > 0.9


@check
async def sentences_of_like_meaning_are_near(ask):
    texts = ["a cat sleeps", "A kitten is napping.", "stock prices fell today"]
    how = {"tokenizer": shared("inputs/minilm_vocab.txt").read_bytes()}
    (vectors,) = await ask(model("minilm_dynrange").read_bytes(), [texts], how)
    assert vectors.shape == (3, 384) and vectors[0] @ vectors[1] > 0.5 > 0.2 > vectors[0] @ vectors[2]
