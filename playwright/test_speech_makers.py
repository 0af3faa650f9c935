"""The hub's Whisper-tiny against `transformers`. Only `python dev.py speech` runs these."""

import difflib
from functools import cache

import numpy as np
import pytest

import litewebnn as lw
import recordings
from litewebnn.cli import whisper
from support.exported_tasks import encoded, loaded_task


@cache
def model_file(width):
    (data,) = whisper.converted("tiny", width).values()
    return data


@pytest.fixture(scope="module")
def expected():
    """The language and the text of each recording's bytes."""
    paths = recordings.recordings().values()
    answers = recordings.makers_answers(whisper.USUAL, paths)
    texts = ["".join(text for *_, text in answer["segments"]).strip() for answer in answers]
    return {
        path.read_bytes(): [answer["language"], text] for path, answer, text in zip(paths, answers, texts)
    }


async def heard(url, sounds, backend):
    async with await lw.tasks.load(await lw.fetch(url), backend=backend) as task:
        return [[(found := await task(sound)).language, found.text] for sound in sounds]


@pytest.mark.parametrize("backend", ["webnn", "numpy"])
async def test_in_floats_it_gives_transformers_text(python, expected, backend):
    python.page.files["floats.tflite"] = model_file("float32")
    assert len({language for language, _ in expected.values()}) >= 3
    assert await python(heard, "floats.tflite", [*expected], backend) == [*expected.values()]


async def test_its_export_in_int8_gives_most_of_the_same_words(
    browser_without_webnn, expected, figure, tmp_path
):
    lw.tasks.prepare(model_file("int8")).export(tmp_path)
    script = "async (file) => (await task.run(Uint8Array.from(atob(file), (c) => c.charCodeAt(0)))).text"
    async with loaded_task(browser_without_webnn, tmp_path) as task:
        words = [word for sound in expected for word in (await task.evaluate(script, encoded(sound))).split()]
    theirs = [word for _, text in expected.values() for word in text.split()]
    share = difflib.SequenceMatcher(None, words, theirs, autojunk=False).ratio()
    figure(f"in int8, {share:.0%} of {len(theirs)} words are those in floats")
    assert share > 0.8


async def test_nothing_is_heard_in_noise():
    task, random = await lw.tasks.load(model_file("int8")), np.random.default_rng(0)
    clicks = random.normal(0, 0.002, 160000) + 0.8 * (random.random(160000) < 3e-5)
    for sound in (
        np.zeros(160000),
        random.normal(0, 0.1, 160000),
        clicks,
        0.3 * np.sin(np.arange(160000) * 0.17),
    ):
        assert (await task(sound)).text == ""
