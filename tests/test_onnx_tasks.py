"""Tasks read an ONNX file's metadata, and the settings in a hub model's folder."""

import json

import numpy as np
import pytest

import litewebnn as lw
from support.exported_tasks import as_in_javascript, assert_same
from support.onnx_cases import in_onnxruntime
from support.onnx_models import (
    MIXED_TEXTS,
    TEXT_TASKS,
    VOCABULARY,
    colours,
    colours_folder,
    encoder,
    encoder_folder,
    floats,
    parsed,
    with_metadata,
)


def framed():
    """A blue middle, in a red frame that a centre crop of half the shorter side leaves out."""
    picture = np.full((64, 96, 3), (255, 0, 0), np.uint8)
    picture[14:50, 30:66] = 0, 0, 255
    return picture


def softmax(logits):
    return np.exp(logits) / np.exp(logits).sum()


@pytest.mark.parametrize("name", ["", "onnx", "onnx/model.onnx"])
async def test_a_folder_tells_the_size_the_crop_the_range_and_the_labels(name, tmp_path):
    task = await lw.tasks.load(colours_folder(tmp_path) / name, scores="softmax")
    expected = softmax((np.array([0, 0, 1]) - [0.5, 0.4, 0.3]) / [0.2, 0.25, 0.3])
    best = (await task(framed()))[0]
    assert (best.label, task.spec.fit, task.model.inputs[0].shape) == ("blue", "centre crop", (1, 3, 8, 8))
    assert best.score == pytest.approx(expected[2], abs=1e-4)


async def test_the_settings_travel_in_the_models_file_and_into_a_converted_one(tmp_path):
    model = lw.load(colours_folder(tmp_path))
    for data in model.file, model.to_bytes():
        assert (await (await lw.tasks.load(data, scores="softmax"))(framed()))[0].label == "blue"


async def test_timms_config_is_read_too(tmp_path):
    (tmp_path / "model.onnx").write_bytes(colours())
    settings = {"input_size": [3, 8, 8], "mean": [0, 0, 0], "std": [1, 1, 1], "crop_pct": 0.5}
    (tmp_path / "config.json").write_text(
        json.dumps({"pretrained_cfg": settings, "label_names": ["r", "g", "b"]})
    )
    best = (await (await lw.tasks.load(tmp_path, scores="softmax"))(framed()))[0]
    assert (best.label, best.score) == ("b", pytest.approx(softmax([0, 0, 1])[2], abs=1e-4))


def test_settings_beside_a_file_of_another_name_are_not_its_own(tmp_path):
    (mine := colours_folder(tmp_path) / "mine.onnx").write_bytes(colours())
    with pytest.raises(lw.ArgumentError, match=r"any size: pass the size .* as shapes="):
        lw.tasks.prepare(mine)
    with pytest.raises(lw.ArgumentError, match="doesn't say which values"):
        lw.tasks.prepare(mine, shapes={"pixel_values": [1, 3, 8, 8]})


@pytest.mark.parametrize(
    ("settings", "error", "words"),
    [
        ({"do_flip_channel_order": True}, lw.UnsupportedError, "do_flip_channel_order"),
        ({"image_std": [0, 1, 1]}, lw.FileError, "preprocessor_config.json"),
        ({"image_mean": "grey"}, lw.FileError, "preprocessor_config.json"),
    ],
)
def test_settings_that_cant_be_followed_are_refused(settings, error, words, tmp_path):
    with pytest.raises(error, match=words):
        lw.tasks.prepare(colours_folder(tmp_path, **settings), scores="softmax")


async def test_ultralytics_record_tells_the_family_the_size_and_the_labels():
    table = np.zeros((1, 6, 21), np.float32)
    table[0, :, 3] = 16, 8, 8, 4, 0, 0.9
    text = "g (float[batch, 3, height, width] images) => (float[batch, 6, anchors] output0) {"
    text += " mean = ReduceMean<keepdims = 0>(images)  output0 = Mul(table, mean) }"
    record = {
        "author": "Ultralytics",
        "task": "detect",
        "imgsz": [32, 32],
        "names": {0: "cat", 1: "dog"},
        "stride": 32,
    }
    task = await lw.tasks.load(with_metadata(parsed(text, table=table), **record), boxes="pixels")
    (found,) = await task(np.full((64, 64, 3), 255, np.uint8))
    assert (task.spec.family, found.label) == ("yolov8", "dog")
    np.testing.assert_allclose([found.score, *found.box], [0.9, 24, 12, 40, 20], atol=1e-3)


async def test_a_text_is_padded_to_a_few_lengths_and_pooled_as_sentence_transformers_does(tmp_path):
    task = await lw.tasks.load(encoder_folder(tmp_path))
    assert (task.kind, task.spec.lengths) == ("embedding", (16, 32, 48, 64, 96, 128))
    for text, pieces in ("Good cafés", [4, 6, 7]), ("bad good " * 20, [5, 4] * 20):
        ids = np.array([[2, *pieces, 3]])
        mean = in_onnxruntime(encoder(), [ids, np.ones_like(ids)])[0].mean(1)
        np.testing.assert_allclose(await task(text), mean / np.linalg.norm(mean), atol=1e-5)


def test_a_language_model_whose_cache_grows_is_refused_with_advice():
    text = """g (int64[1, n] input_ids, float[1, 2, past, 4] "past_key_values.0.key") => (logits) {
            logits = Gather(table, input_ids) }"""
    with pytest.raises(lw.ArgumentError, match=r"cache grows.*\.litertlm"):
        lw.tasks.prepare(parsed(text, table=floats(9, 9)))


@pytest.fixture
def run_shapes(monkeypatch):
    """The shape of the first input of each run of a session."""
    shapes, run = [], lw.Session.run
    monkeypatch.setattr(lw.Session, "run", lambda self, *x: shapes.append(x[0].shape) or run(self, *x))
    return shapes


@pytest.mark.parametrize("name", TEXT_TASKS)
async def test_a_list_runs_in_batches_and_gives_each_texts_own_answer(name, run_shapes):
    make, how, options = TEXT_TASKS[name]
    task = await lw.tasks.load(make(), tokenizer=VOCABULARY, **how)
    together = await task(MIXED_TEXTS, **options)
    assert {(2, 128), (8, 32)} <= {*run_shapes} and len(run_shapes) < len(MIXED_TEXTS) / 2
    alone = [await task(text, **options) for text in MIXED_TEXTS]
    alone = np.concatenate(alone) if name == "embedder" else alone
    assert_same(as_in_javascript(together), as_in_javascript(alone), {"data": 1e-5, "score": 1e-5})


async def test_texts_of_like_length_make_a_batch_unless_it_would_be_too_empty():
    task = await lw.tasks.load(encoder(0), tokenizer=VOCABULARY)
    task._feed.batch_sizes = {16: 4, 32: 4, 48: 2, 64: 2}
    lengths = [16, 64, 512, 32, 16, 16, 48, 16, 16, 16, 16, 16]
    assert await task._batches(lengths) == [[2], [1, 6], [3], [0, 4, 5, 7], [8, 9, 10, 11]]
    assert await task._batches([16] * 3 + [32] * 2) == [[3, 4, 0, 1], [2]]
    assert await task._batches([16] * 3) == [[0, 1, 2]]


async def test_a_single_text_does_not_wait_for_the_sizes_of_batches():
    task = await lw.tasks.load(encoder(), tokenizer=VOCABULARY)
    await task("good")
    assert "batch_sizes" not in vars(task._feed)


async def test_a_file_with_a_batch_of_one_built_in_runs_each_text_alone(run_shapes):
    free, fixed = [await lw.tasks.load(encoder(n), tokenizer=VOCABULARY) for n in (0, 1)]
    vectors = await fixed(MIXED_TEXTS)
    assert {batch for batch, _ in run_shapes} == {1}
    np.testing.assert_allclose(vectors, await free(MIXED_TEXTS), atol=1e-5)
