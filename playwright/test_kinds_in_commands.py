"""Each kind of task goes through each command that takes a model, in a browser, with real files."""

import json

import numpy as np
import pytest
from PIL import Image

import litewebnn as lw
from support import yolos
from support.chat_files import END, START, byte_tokenizer, greedy, litertlm, tiny
from support.shared import shared
from support.sounds import FILES
from support.task_checks import model, tone, wav

PICTURES = {
    "mobilenet_v2_uint8": ("chelsea", "classification", "Egyptian cat"),
    "ssd_mobilenet_v1_uint8": ("astronaut", "detection", "person"),
    "face_detection_short_range": ("astronaut", "detection", "face"),
    "deeplabv3_f32": ("astronaut", "segmentation", "person"),
    "deeplabv3_dm05_uint8": ("astronaut", "segmentation", "15"),
    "selfie_segmentation": ("astronaut", "segmentation", "selfie"),
    "movenet_lightning_int8": ("astronaut", "landmarks", "person"),
    "face_landmarker": ("astronaut", "landmarks", "face"),
}
"""For each model, a photo, the kind of its answer, and a label that the answer has."""
ONE_OF_EACH = [
    "mobilenet_v1_025_224_f32",
    "face_detection_short_range",
    "selfie_segmentation",
    "face_landmark",
    "speech_commands_wav",
    "text_avg_word_classifier_f32",
    "tiny_llm_int8",
]


@pytest.mark.parametrize("name", PICTURES)
async def test_run_prints_and_draws_the_answer_to_a_picture(cli, name):
    photo, kind, label = PICTURES[name]
    line = "run", model(name), shared(f"inputs/{photo}.png")
    printed = await cli(*line, "--draw", "answer.png")
    assert printed.startswith(f"{kind} of ") and label in printed
    drawn, plain = (np.asarray(Image.open(path).convert("RGB")) for path in ("answer.png", line[2]))
    assert drawn.shape == plain.shape and (drawn != plain).any()


@pytest.mark.parametrize("name", ["mobilenet_v2_uint8", "ssd_mobilenet_v1_uint8", *[*PICTURES][-3:]])
async def test_run_gives_the_answer_as_json(cli, name):
    photo, kind, label = PICTURES[name]
    answer = json.loads(await cli("run", model(name), shared(f"inputs/{photo}.png"), "--json"))["answer"]
    assert answer["kind"] == kind and label in [each["label"] for each in answer["found"]]


@pytest.mark.parametrize(
    ("name", "kind", "field"),
    [("pose", "landmarks", "visibility"), ("segment", "instances", "mask_box"), ("depth", "depth", "nearer")],
)
async def test_run_draws_the_other_heads_of_a_yolo(cli, tmp_path, name, kind, field):
    (tmp_path / "model.tflite").write_bytes(yolos.OF_OTHER_KINDS[name]())
    Image.fromarray(plain := yolos.pictures(shared())["wide"]).save("photo.png")
    answer = json.loads(await cli("run", "model.tflite", "photo.png", "--json", "--draw", "answer.png"))[
        "answer"
    ]
    assert answer["kind"] == kind and field in answer.get("found", [answer])[0]
    drawn = np.asarray(Image.open("answer.png"))
    assert drawn.shape == plain.shape and (drawn != plain).any()


async def test_run_takes_a_detector_for_a_model_of_landmarks(cli):
    line = "run", model("face_landmark"), shared("inputs/astronaut.png"), "--spec"
    printed = await cli(*line, "--detector", model("face_detection_short_range"))
    assert "with 468 points" in printed and "a model with it finds a face" in printed


async def test_run_hears_a_sound(cli, tmp_path):
    (tmp_path / "tone.wav").write_bytes(wav(tone(440, 22050), 22050))
    assert (await cli("run", model("yamnet"), "tone.wav")).splitlines()[1].endswith("Sine wave")
    assert "Sine wave" in await cli("run", model("yamnet"), FILES["FLAC"])


async def test_chat_answers(cli, tmp_path):
    (tmp_path / "tiny.litertlm").write_bytes(litertlm(tiny()))
    expected = byte_tokenizer().decode(greedy(tiny(), [START, *b"u:Hi", END, *b"a:"], 5, [END]))
    assert await cli("chat", "tiny.litertlm", "Hi", "--max-tokens=5") == f"{expected}\n"


@pytest.mark.parametrize("name", ONE_OF_EACH)
async def test_the_commands_for_tensors_take_each_kind(cli, tmp_path, name):
    path, inputs = model(name), []
    if name == "speech_commands_wav":
        np.save("sound.npy", np.float32(tone(440, 16000)).reshape(lw.load(path).inputs[0].shape))
        np.save("rate.npy", np.int32([16000]))
        inputs = ["sound.npy", "rate.npy"]
    outputs = json.loads(await cli("run", path, *inputs, "--json"))["outputs"]
    assert [*outputs] == [info.name for info in lw.load(path).outputs]
    timed = json.loads(await cli("bench", path, *inputs, "--runs=1", "--backend=numpy", "--json"))
    assert timed["numpy"]["runs"] == 1
    assert " agree " in await cli("compare", path, *inputs, "--against=numpy")
    assert "nodes would run on WebNN" in await cli("inspect", path)
    await cli("export", path, "public")
    assert (tmp_path / "public/model.js").exists()
