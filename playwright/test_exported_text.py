"""The exports of tasks of text give the answers that Python gives."""

import json

import pytest

import check_text
import litewebnn as lw
from litewebnn.cli import main
from support.exported_tasks import as_in_javascript, assert_same, loaded_task
from support.shared import shared
from support.text_models import AWKWARD, VOCABULARY, folder_of, of_any_length

BACKENDS = {"WebNN": "webnn", "NumPy": "wasm"}
RUN = "([given, options]) => task.run(given, options)"
TOLERANCES = {"score": 1e-4, "data": 1e-4}


@pytest.fixture(scope="module", params=check_text.KINDS)
def tiny(request, tmp_path_factory):
    source, folder = folder_of(request.param), tmp_path_factory.mktemp(request.param)
    assert main(["export", str(source / "model.tflite"), str(folder), "--tokenizer", str(source)]) == 0
    return source, folder


async def test_the_answers_are_pythons(visitor, tiny):
    (browser, name), (source, folder) = visitor, tiny
    python = await lw.tasks.load(source / "model.tflite", tokenizer=source)
    calls = [
        (
            case.get("query", case["text"]),
            {"truncate": case["truncate"]} | ({"pair": case["text"]} if "query" in case else {}),
        )
        for case in json.loads((source / "expected.json").read_text())
    ]
    calls += [(["", *AWKWARD], {}), ([], {})]
    if python.kind == "classification":
        calls += [("Where?", {"pair": AWKWARD, "count": 1})]
    async with loaded_task(browser, folder) as task:
        for given, options in calls:
            found = await task.evaluate(RUN, [given, options])
            assert_same(found, as_in_javascript(await python(given, **options)), TOLERANCES)
        assert await task.backend() == BACKENDS[name]


async def test_a_real_embedder_gives_pythons_vectors(browser_without_webnn, python, tmp_path):
    async def in_python(file, vocabulary, texts):
        async with await lw.tasks.load(file, tokenizer=vocabulary, backend="numpy") as task:
            return await task(texts)

    path, vocabulary = shared("models/minilm_dynrange.tflite"), shared("inputs/minilm_vocab.txt")
    lw.tasks.prepare(path, tokenizer=vocabulary).export(tmp_path)
    texts = ["A cat sleeps.", "Zoë's café closed in 東京."]
    expected = await python(in_python, path.read_bytes(), vocabulary.read_bytes(), texts)
    async with loaded_task(browser_without_webnn, tmp_path) as task:
        assert_same(await task.evaluate(RUN, [texts, {}]), as_in_javascript(expected), TOLERANCES)
    assert b"Apache License" in next(tmp_path.rglob("tokenizers_library.LICENSE")).read_bytes()


async def test_a_model_of_any_length_runs_at_pythons_lengths_with_no_python(visitor, tmp_path):
    python = await lw.tasks.load(of_any_length(), tokenizer=VOCABULARY, kind="embedding")
    python.export(tmp_path)
    texts = ["good " * count for count in (1, 31, 300, 2, 600)]
    async with loaded_task(visitor[0], tmp_path) as task:
        found = await task.evaluate(RUN, [texts, {}])
        assert_same(found, as_in_javascript(await python(texts)), {"data": 1e-6})
        assert await task.backend() != "python"
        for call, words in (
            ("7", "TypeError: the task takes text, not 7"),
            ("'a', { pair: 'b' }", 'not "pair"'),
        ):
            with pytest.raises(Exception, match=words):
                await task.evaluate(f"() => task.run({call})")
