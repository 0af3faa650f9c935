"""Whisper's task gives what `transformers` gives, and the file that we make of it runs in LiteRT."""

import asyncio
import json

import numpy as np
import pytest

import litewebnn as lw
from litewebnn.cli import hub, main, whisper
from litewebnn.tasks import Segment, Transcript
from support import whispers
from support.oracle import FLOAT_MODEL, LiteRt, assert_close
from support.sounds import ear


@pytest.fixture(scope="module")
async def task():
    return await lw.tasks.load(whispers.model_file())


@pytest.mark.parametrize("name", whispers.SECONDS)
async def test_it_hears_what_transformers_hears(task, name, tmp_path):
    heard = await task(whispers.write_sound(tmp_path, name))
    whispers.check(heard.to_dict(), name)


async def test_a_given_language_is_used(task):
    samples = whispers.samples("long")
    found = await task(samples)
    assert await task(samples, language=found.language) == found
    other = await task(samples, language="es")
    assert other.language == "es" != found.language and other.text != found.text


async def test_a_model_of_english_alone_is_told_no_language():
    files = whispers.files(is_multilingual=False)
    english = await lw.tasks.load(whisper.to_bytes(whispers.CONFIG, whispers.weights(), files, "float32"))
    heard = await english(whispers.samples("short"))
    assert english.languages == ("en",) and heard.language == "en" and heard.segments


STEADY = {
    "silence": np.zeros(16000 * 65),
    "hiss": np.random.default_rng(0).normal(0, 0.05, 16000 * 40),
    "hum": 0.1 * np.sin(np.arange(160000) * 0.02) + np.random.default_rng(0).normal(0, 1e-3, 160000),
    "clicks": np.random.default_rng(0).normal(0, 2e-3, 160000) + 0.8 * (np.arange(160000) % 23456 == 99),
    "a moment": np.ones(100) / 2,
}


@pytest.mark.parametrize("name", STEADY)
async def test_nothing_is_said_in_a_steady_sound(task, name):
    assert await task(STEADY[name]) == Transcript("", None, [])


async def test_a_long_pause_is_passed_over(task):
    sound, pause = whispers.samples("short"), np.zeros(16000 * 50, np.int16)
    heard = await task(np.concatenate([pause, sound]))
    assert 49 <= heard.segments[0].start <= 51 and heard.segments[-1].end <= 57.3


@pytest.mark.parametrize("is_sure", [False, True])
async def test_a_window_with_no_speech_is_dropped_unless_its_words_are_sure(is_sure):
    weights = {name: x.copy() for name, x in whispers.weights().items()}
    weights["model.decoder.embed_tokens.weight"] *= 1 if is_sure else 0.1
    weights["model.decoder.layer_norm.bias"][0] = 10
    weights["model.decoder.embed_tokens.weight"][:, 0] = 0
    weights["model.decoder.embed_tokens.weight"][whispers.IDS["nospeech"], 0] = 10
    deaf = await lw.tasks.load(whisper.to_bytes(whispers.CONFIG, weights, whispers.files(), "float32"))
    assert bool((await deaf(whispers.samples("long"))).segments) == is_sure


async def test_progress_grows_and_a_cancelled_call_leaves_the_task_sound(task):
    samples, told = whispers.samples("long"), []
    heard = await task(samples, progress=lambda *news: told.append(news))
    shares = [share for share, _ in told]
    assert len(shares) > 2 and shares == sorted({*shares}) and shares[-1] == 1 and told[-1][1] == heard
    assert all(heard.text.startswith(so_far.text) for _, so_far in told) and told[0][1] != heard

    call = asyncio.ensure_future(task(samples, progress=lambda *_: call.cancel()))
    with pytest.raises(asyncio.CancelledError):
        await call
    assert await task(samples) == heard


@pytest.mark.parametrize("width", ["float32", "int8"])
async def test_litert_runs_the_file(width):
    model, litert = lw.load(data := whispers.model_file(width)), LiteRt(data, "ref")
    features = {"input_features": np.random.default_rng(0).normal(0, 0.5, (1, 80, 3000)).astype(np.float32)}
    inputs = {info.name: np.ones(info.shape, info.dtype) for info in model.program("decode").inputs}
    for name, given in ("encode", features), ("decode", inputs):
        expected, found = litert.call(name, given), await (await model.compile(signature=name)).run(given)
        for key, y in expected.items():
            if width == "int8":
                assert np.linalg.norm(found[key] - y) <= 0.1 * np.linalg.norm(y)
            else:
                assert_close([found[key]], [y], FLOAT_MODEL)
        inputs |= expected


def test_the_embedding_is_stored_once():
    table = whispers.weights()["model.decoder.embed_tokens.weight"]
    assert whispers.model_file().count(table.tobytes()) == 1


def test_the_command_makes_one_file_of_a_hubs_folder(tmp_path, monkeypatch, capsys):
    whispers.write_folder(tmp_path)
    asked = set()
    for module in hub, whisper:
        monkeypatch.setattr(module, "download", lambda name, file: asked.add(name) or tmp_path / file)
    assert main(["models", str(tmp_path / "out"), "--speech", "base"]) == 0
    (path,) = (tmp_path / "out").glob("whisper*")
    assert (path.name, asked) == ("whisper-base.tflite", {"openai/whisper-base"})
    assert path.read_bytes() == whispers.model_file("int8")

    (tmp_path / "config.json").write_text('{"model_type": "wav2vec2"}')
    assert main(["models", str(tmp_path / "out"), "--speech", "someone/other"]) == 1
    assert "someone/other is not a Whisper" in capsys.readouterr().err


def test_run_refuses_an_unknown_language_before_it_looks_for_a_browser(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("LITEWEBNN_BROWSER", str(tmp_path / "no browser"))
    (model := tmp_path / "whisper.tflite").write_bytes(whispers.model_file("int8"))
    whispers.write_sound(tmp_path, "one window")
    sound = tmp_path / "one window.wav"
    assert main(["run", str(model), str(sound), "--language", "xx"]) == 1
    assert "--language must be one of" in capsys.readouterr().err


def test_subtitles():
    heard = Transcript("", "en", [Segment(0, 1.5, "a <b>\n\n& c"), Segment(3661.02, 3662, "d")])
    first, second = "00:00:00,000 --> 00:00:01,500", "01:01:01,020 --> 01:01:02,000"
    assert heard.to_srt() == f"1\n{first}\na <b> & c\n\n2\n{second}\nd\n\n"
    assert heard.to_vtt() == f"WEBVTT\n\n{first}\na &lt;b&gt; &amp; c\n\n{second}\nd\n\n".replace(",", ".")
    assert "<b>" not in heard._repr_html_()


async def test_bad_calls_are_refused(task):
    samples = whispers.samples("short")
    with pytest.raises(lw.ArgumentError, match="one of de, en, es, not 'German'"):
        await task(samples, language="German")
    with pytest.raises(lw.ArgumentError, match="progress must be a function"):
        await task(samples, progress=True)
    with pytest.raises(lw.FileError, match="not a sound file"):
        await task(b"no sound")
    with pytest.raises(lw.ShapeError, match="is not a Whisper as `litewebnn models --speech` makes it"):
        lw.tasks.prepare(ear(), kind="transcription")


@pytest.mark.parametrize("key", sorted(whispers.GENERATION))
@pytest.mark.parametrize("value", [None, -1, 10**12, 1.5, "x", [[]], {"a": None}])
async def test_damaged_settings_are_refused_or_harmless(task, key, value):
    files = task.model.files | {
        "generation_config.json": json.dumps(whispers.GENERATION | {key: value}).encode()
    }
    model = lw.Model(task.model.program(), task.model.signatures, files)
    try:
        lw.tasks.prepare(model).exported()
    except lw.FileError as error:
        assert "generation_config.json" in str(error)
    else:
        is_unread = key in ("bos_token_id", "pad_token_id", "max_length", "is_multilingual")
        assert is_unread or (key, value) == ("suppress_tokens", None)
