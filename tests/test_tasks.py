"""Tasks give right answers: on real photos and sounds, beside MediaPipe's, and on small models with known ones."""

import asyncio
import json
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

import litewebnn as lw
from litewebnn.cli import main
from litewebnn.page import outgoing
from litewebnn.tasks.pictures import Picture, Region
from support import scenes
from support.in_page import answers
from support.picture_files import ULTRALYTICS, with_archive
from support.scenes import assert_near, mediapipes
from support.shared import shared
from support.task_checks import CHECKS, model, photo, tone, wav

WIDE, TALL = np.zeros((100, 200, 3), np.uint8), np.zeros((200, 100, 3), np.uint8)


def giving(*outputs, shape=(1, 64, 64, 3)):
    """A model of a picture whose outputs are always these."""
    b = lw.GraphBuilder()
    zero = b.reduce_min(b.input("image", shape)) * 0
    return b.build({f"y{i}": b.constant(np.float32(output)) + zero for i, output in enumerate(outputs)})


@pytest.mark.parametrize("check", CHECKS)
async def test_each_kind(check):
    async def ask(source, inputs, how=(), **options):
        return (await answers(source, inputs, dict(how), options))[0]

    await check(ask)


def test_importing_the_package_leaves_tasks_out():
    code = "import sys, litewebnn as lw; assert 'litewebnn.tasks' not in sys.modules; lw.tasks.load"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("ssd_v2_fpnlite", "detection"),
        ("deeplabv3_dm05_uint8", "segmentation"),
        ("movenet_lightning_int8", "landmarks"),
        ("speech_commands_wav", "classification"),
        *((name, None) for name in ("hand_recrop", "captcha_ocr_dr", "basic_pitch", "hello_world_f32")),
        *((name, None) for name in ("tiny_kws_int8", "yolox_nano_post_f16", "magenta_predict_int8")),
    ],
)
def test_the_kind_of_a_file_with_no_metadata(name, kind):
    assert lw.tasks.kind_of(model(name).read_bytes()) == kind


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("hello_world_f32", {}, "Pass kind= one of"),
        ("hello_world_f32", {"kind": "boxes"}, "kind must be one of"),
        ("hello_world_f32", {"kind": "detection"}, "not shaped as a detector"),
        ("hello_world_f32", {"kind": "landmarks"}, "not shaped as a model of landmarks"),
        ("hello_world_f32", {"kind": "classification"}, "If it takes sound, pass sample_rate="),
        ("tiny_kws_int8", {"kind": "classification", "sample_rate": 16000}, "a sound's features"),
        ("yolox_nano_post_f16", {"kind": "detection"}, "Run any other for its tensors"),
        ("ssd_mobilenet_v1_uint8", {"labels": ["cat"] * 80}, "80 labels, but the model has 90 classes"),
        ("tiny_resnet8_f32", {}, r"range=\(0, 1\)"),
        ("tiny_resnet8_int8", {"labels": ["cat"]}, "1 labels, but the model has 10 classes"),
    ],
)
def test_it_says_what_to_pass(name, options, message):
    with pytest.raises(lw.Error, match=message):
        lw.tasks.prepare(model(name), **options)


def test_files_that_are_not_one_model():
    with pytest.raises(lw.LiteRtError, match=r"open it with lw\.tasks\.load"):
        lw.load(model("face_landmarker"))
    with pytest.raises(lw.LiteRtError, match="cut short"):
        lw.tasks.prepare(model("face_landmarker").read_bytes()[:100_000])
    with pytest.raises(lw.LiteRtError, match="not a whole ONNX model"):
        lw.tasks.prepare(b"\x08\x07\x12\x07pytorch")


async def test_logits_become_chances_and_classes_have_numbers():
    task = await lw.tasks.load(giving([np.log([1, 7, 2]) + 3]), range=(0, 1))
    assert await task(WIDE, count=2) == [("1", pytest.approx(0.7), 1), ("2", pytest.approx(0.2), 2)]
    assert "class 1" in (await task(WIDE))._repr_html_()


@pytest.mark.parametrize(
    ("count", "end", "kind", "best"),
    [
        (64, "softmax", "classification", ("63", np.exp(0.8) / (np.exp(0.8) + 63))),
        (64, "identity", None, ("63", np.exp(0.8) / (np.exp(0.8) + 63))),
        (1, "sigmoid", "classification", ("1", 1 / (1 + np.exp(-0.8)))),
        (1, "identity", None, ("1", 1 / (1 + np.exp(-0.8)))),
    ],
)
async def test_the_last_operator_tells_chances_from_logits(count, end, kind, best):
    b = lw.GraphBuilder()
    mean = b.reduce_mean(b.input("image", [1, 8, 8, 3]), axes=[1, 2])
    y = mean @ (np.eye(3, count, count - 1, dtype=np.float32) * np.float32(0.8))
    built = b.build({"y": {"softmax": y.softmax(1), "sigmoid": y.sigmoid(), "identity": y}[end]})
    assert lw.tasks.kind_of(built) == kind
    task = await lw.tasks.load(built, kind="classification", range=(0, 1))
    assert (await task(WIDE + 255))[0][:2] == (best[0], pytest.approx(best[1]))


async def test_calls_at_once_start_from_the_same_state(monkeypatch):
    task = await lw.tasks.load(model("mnist_lstm_f32"), range=(0, 1))
    digit, (session,) = shared("inputs/mnist_sample8.png"), task._sessions.values()
    alone, run = await task(digit), session._run

    async def slowly(*args):  # as on a device
        await asyncio.sleep(0)
        return await run(*args)

    monkeypatch.setattr(session, "_run", slowly)
    *together, _ = await asyncio.gather(*(task(digit) for _ in range(3)), task.close())
    assert together == [alone] * 3 and alone[0].label == "8"


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA", "P", "CMYK"])
def test_a_picture_is_averaged_as_pillow_does(mode):
    given = Image.fromarray(photo("coffee")[:, :597]).convert(mode)
    picture, theirs = Picture(given if mode in ("P", "CMYK") else np.asarray(given)), given.convert("RGB")
    assert np.abs(picture.shown(199, 100) - np.int16(theirs.reduce((3, 4)))).max() <= 1
    turned = picture.pixels(Region(100, 60, 120, 200, np.pi / 2), 120, 200)[..., :3]
    assert (turned == np.rot90(np.asarray(theirs)[:120, :200])).all()


async def test_the_labels_of_coco_with_gaps_or_without():
    lines = shared("inputs/coco_labels.txt").read_text().splitlines()
    numbered = "\n".join(f"{i}  {name}" for i, name in enumerate(lines) if name != "n/a").encode()
    raw, rows = np.zeros((1, 84, 100)), np.zeros((1, 300, 6))
    raw[0, [0, 1, 2, 3, 4 + 15], 0], rows[0, 0] = 0.5, (0.2, 0.2, 0.8, 0.8, 0.5, 15)
    ssd = lw.load(model("ssd_mobilenet_v1_uint8"))
    for labels in lines, ["???", *lines], numbered:
        for output in raw, rows:
            task = await lw.tasks.load(giving(output), labels=labels)
            assert [x.label for x in await task(WIDE)] == ["cat"]
        assert lw.tasks.prepare(ssd, labels=labels).labels[16] == "cat"
    with pytest.raises(lw.ArgumentError, match="90 labels, but the model has"):
        lw.tasks.prepare(model("ssd_v2_fpnlite"), labels=lines)


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (2, 0, 3, 1)])
@pytest.mark.parametrize("score", [0.75, 1])
async def test_an_ssds_outputs_in_either_order(order, score):
    outputs = [[[0.1, 0.2, 0.5, 0.6], [0, 0, 1, 1]]], [[2, 1]], [[score, 1]], [1]
    task = await lw.tasks.load(giving(*(outputs[i] for i in order)), range=(0, 1), labels=["???", *"abc"])
    ((label, found, box, *_),) = await task(WIDE)
    assert (label, found, box) == ("c", score, pytest.approx((40, 10, 120, 50)))


def raw_yolo(scale=1):
    columns = np.zeros((1, 7, 84))
    columns[0, :, 5] = 0.5, 0.5, 0.25, 0.125, 0.1, 0.9, 0
    columns[0, :, 6] = 0.51, 0.5, 0.25, 0.125, 0, 0.8, 0  # the same thing again
    columns[0, :, 70] = 0.5, 0.5, 0.25, 0.125, 0, 0, 0.6  # another class in its place
    columns[0, :, 71] = 0.3, 0.3, 0.1, 0.1, 0.2, 0, 0  # too faint
    columns[0, :4] *= scale
    return columns


def end_to_end_yolo(scale=1):
    rows = np.zeros((1, 300, 6))
    rows[0, :2] = [[0.375, 0.4375, 0.625, 0.5625, score, number] for score, number in [(0.9, 1), (0.6, 2)]]
    rows[0, :, :4] *= scale
    return rows


def yolo_v5():
    rows = np.pad(raw_yolo(), [(0, 0), (0, 0), (0, 168)]).transpose(0, 2, 1)
    return np.concatenate([rows[..., :4], np.full((1, 252, 1), 0.9), rows[..., 4:] / 0.9], axis=2)


@pytest.mark.parametrize(
    "output", [raw_yolo(), raw_yolo(64), end_to_end_yolo(), end_to_end_yolo(64), yolo_v5()]
)
async def test_yolo(output):
    task = await lw.tasks.load(
        with_archive(giving(output).to_bytes(), {"metadata.json": json.dumps(ULTRALYTICS)})
    )
    for picture, box in (WIDE, (75, 37.5, 125, 62.5)), (TALL, (25, 87.5, 75, 112.5)):
        assert [each[:3] for each in await task(picture)] == [
            ("chat tigré", pytest.approx(0.9), pytest.approx(box)),
            ("potter's wheel", pytest.approx(0.6), pytest.approx(box)),
        ]
    assert len(await task(WIDE, threshold=0.7)) == len(await task(WIDE, count=1)) == 1


async def test_yolo_sees_the_picture_between_grey_bars():
    b = lw.GraphBuilder()
    rows = b.reduce_mean(b.input("image", [1, 3, 64, 64]), axes=[1, 3], keep_dimensions=True).reshape(
        [1, 1, 64]
    )
    boxes = np.stack([np.full(64, 0.5), np.full(64, 0.5), np.full(64, 0.1), np.full(64, 0.1)])[None]
    boxes[0, 0] = np.linspace(0.1, 0.9, 64)
    task = await lw.tasks.load(b.build({"y": b.concat([b.constant(np.float32(boxes)), rows], 1)}))
    assert {round(each.score * 255) for each in await task(WIDE + 200)} == {114, 200}


async def test_anchors_in_the_metadata_are_read_as_mediapipe_does():
    task = await lw.tasks.load(scenes.STORED / "six_guesses_with_anchors.tflite")
    found, theirs = await task(np.zeros((300, 500, 3), np.uint8)), mediapipes("objects", "wide")
    assert len(found) == 3
    for ours, (label, score, box) in zip(found, theirs, strict=True):
        assert ours[:3] == (label, pytest.approx(score), pytest.approx(np.ravel(box), abs=2))


async def test_a_model_of_landmarks_finds_its_face_alone():
    """MediaPipe's points are from its newer model."""
    task, pixels = await lw.tasks.load(model("face_landmark")), scenes.faces(shared())["square"]
    assert_near([x.points[::9] for x in await task(pixels)], [mediapipes("meshes", "square")[0][:52]], 0.02)
    (face,) = await task(pixels[:260, 100:400])  # here the model is sure while its points are still far off
    assert_near([face.points[::9] + np.array([100, 0])], [mediapipes("meshes", "square")[0][:52]], 0.02)
    assert await task(photo("coffee")) == []


async def test_a_model_of_hands_alone_or_in_an_inner_bundle():
    alone = await lw.tasks.load(model("hand_landmark_full"))
    assert_near(
        [hand.points for hand in await alone(scenes.hands()["tall"])], mediapipes("hands", "tall"), 0.03
    )
    assert lw.tasks.kind_of(with_archive(b"", {"inner.task": scenes.hand_bundle(shared())})) == "landmarks"


async def test_the_full_range_model_finds_all_of_a_group():
    found = await (await lw.tasks.load(model("face_detection_full_range_sparse")))(scenes.group(shared()))
    assert len(found) == 6
    for i, (left, top, right, bottom) in enumerate(sorted(face.box for face in found)):
        nose = 104 + 140 * i, 130 + 220 * (i % 2)
        assert left < nose[0] < right < left + 100 and top < nose[1] < bottom < top + 100


@pytest.mark.parametrize("form", ["last", "first", "one", "classes"])
@pytest.mark.parametrize("size", [(30, 2400), (64, 24)])
async def test_each_form_of_a_mask(form, size):
    b = lw.GraphBuilder()
    light = b.reduce_mean(b.input("image", [1, 16, 12, 3]), axes=[3], keep_dimensions=True)
    both = b.concat([1 - light, light], 3)
    forms = {"last": both, "first": both.transpose(permutation=[0, 3, 1, 2]), "one": light * 8 - 4}
    task = await lw.tasks.load(
        b.build({"y": forms.get(form, b.arg_max(both, 3))}), range=(0, 1), labels=[*"ab"]
    )
    picture = np.zeros(size, np.uint8)
    picture[:, size[1] * 3 // 4 :] = 255
    found = await task(picture)
    assert (found.mask == picture // 255).all() and found.classes == [("a", 0.75, 0), ("b", 0.25, 1)]


async def test_a_text_is_classified_by_the_models_own_vocabulary():
    task = await lw.tasks.load(model("text_avg_word_classifier_f32"))
    reviews = (
        "An excellent, wonderful film: I loved it!",
        "The worst waste of time. Awful, boring, terrible, bad.",
    )
    assert [(await task(review * 3))[0].label for review in reviews] == ["Positive", "Negative"]


async def test_answers_draw_themselves_and_go_to_a_page():
    label = "<b>&"
    found = await (await lw.tasks.load(giving(raw_yolo()), labels=["a", label, "c"]))(WIDE)
    drawn = ElementTree.fromstring(found._repr_svg_())
    assert [text.text for text in drawn.findall("{*}text")] == [f"{label} 0.90", "c 0.60"]
    assert [float(drawn.findall("{*}rect")[2].get(name)) for name in ("x", "width")] == [192, 128]
    plain = json.loads(json.dumps(outgoing(found)))
    assert (plain["width"], plain["found"][0]["label"], plain["found"][0]["box"][0]) == (200, label, 75)


def test_run_prints_and_draws_an_answer(tmp_path, monkeypatch, capsys):
    def run(line):
        return main(["run", "--local", *line.split()]), *capsys.readouterr()

    monkeypatch.chdir(tmp_path)
    giving(raw_yolo()).save("yolo.tflite")
    Image.fromarray(WIDE).save("wide.png")
    (tmp_path / "tone.wav").write_bytes(wav(tone(440, 22050), 22050))
    (tmp_path / "sounds.tflite").write_bytes(model("yamnet").read_bytes())
    assert "0.900  class 1 at (75, 38, 125, 62)" in run("yolo.tflite wide.png --draw boxes.png")[1]
    drawn = np.asarray(Image.open("boxes.png"))
    assert drawn.shape == WIDE.shape and drawn[50, 75].any() and not drawn[50, 100].any()
    printed = json.loads(run("yolo.tflite wide.png --json --range 0 1 --threshold 0.7")[1])
    assert len(printed["answer"]["found"]) == 1 and printed["outputs"]["y0"]["shape"] == [1, 7, 84]
    assert "float32[1, 7, 84]" in run("yolo.tflite wide.png --range 0 1 --tensors")[1]
    assert run("sounds.tflite tone.wav")[1].splitlines()[1].endswith("Sine wave")
    assert "would overwrite" in run("yolo.tflite wide.png --draw wide.png")[2]
    assert "which takes picture" in run("yolo.tflite tone.wav")[2]
