"""ONNX files as users meet them: fetched, in the commands, in the playground, as tasks and as exports."""

import json

import numpy as np
import pytest
from PIL import Image

import litewebnn as lw
from litewebnn.cli import main
from support.exported_tasks import as_in_javascript, assert_same, exported_vectors, loaded_task
from support.in_page import answers
from support.onnx_cases import in_onnxruntime
from support.onnx_models import (
    MIXED_TEXTS,
    TEXT_TASKS,
    VOCABULARY,
    colours_folder,
    encoder,
    encoder_folder,
    with_weights_beside,
)
from support.oracle import assert_close
from support.visiting import demo_site, drop, refuses, settled, shows, visit

IDS = [np.array([[2, 4, 5, 3]]), np.ones((1, 4), np.int64)]


async def test_fetch_brings_the_weights_beside_a_model(python, tmp_path):
    async def fetched(url, inputs):
        session = await (await lw.fetch(url, shapes={"input_ids": [1, 4]})).compile()
        return [*(await session.run(*inputs)).values()]

    with_weights_beside(encoder(), tmp_path / "model.onnx", "a #1.data")
    python.page.files |= {f"hub/{path.name}": path for path in tmp_path.iterdir()}
    assert_close(await python(fetched, "hub/model.onnx?v=1", IDS), in_onnxruntime(encoder(), IDS), 1e-5)


async def test_a_folder_gives_the_same_vectors_in_a_page_and_as_an_export(python, visitor, tmp_path):
    folder, texts = encoder_folder(tmp_path / "site/tiny"), ["Good cafés", *MIXED_TEXTS]
    task = await lw.tasks.load(folder)
    expected = np.concatenate([await task(text) for text in texts])
    await python.page.mount(folder.parent)
    (vectors,), _ = await python(answers, "tiny", [texts], {}, {})
    np.testing.assert_allclose(vectors, expected, atol=1e-5)
    assert main(["export", str(folder), str(tmp_path / "export")]) == 0
    np.testing.assert_allclose(
        await exported_vectors(visitor[0], tmp_path / "export", texts), expected, atol=1e-5
    )


@pytest.mark.parametrize("name", ["tagger", "reranker"])
async def test_an_exports_batches_give_pythons_answers(browser_without_webnn, name, tmp_path):
    make, how, options = TEXT_TASKS[name]
    task = await lw.tasks.load(make(), tokenizer=VOCABULARY, **how)
    task.export(tmp_path)
    expected = as_in_javascript([await task(text, **options) for text in MIXED_TEXTS])
    async with loaded_task(browser_without_webnn, tmp_path) as exported:
        found = await exported.evaluate(
            "([texts, options]) => task.run(texts, options)", [MIXED_TEXTS, options]
        )
    assert_same(found, expected, {"score": 1e-4})


async def test_the_commands_take_a_folder(cli, tmp_path):
    Image.new("RGB", (40, 30), "lime").save("green.png")
    assert (
        "green"
        in (
            await cli("run", colours_folder(tmp_path / "colours"), "green.png", "--scores", "softmax")
        ).splitlines()[1]
    )
    folder, shape = encoder_folder(tmp_path / "tiny"), ("--shape", "input_ids=1,9")
    assert json.loads(await cli("run", folder, *shape, "--json"))["outputs"]["last_hidden_state"][
        "shape"
    ] == [1, 9, 8]
    assert "WebNN and ONNX Runtime agree" in await cli("compare", folder, *shape, "--backend", "webnn,numpy")
    assert "ms" in await cli("bench", folder, *shape, "--backend", "numpy")


async def test_the_playground_takes_a_model_with_its_weights_and_its_settings(browser, tmp_path):
    text, pictures = encoder_folder(tmp_path / "tiny"), colours_folder(tmp_path / "colours")
    Image.new("RGB", (40, 30), "lime").save(tmp_path / "green.png")
    async with visit(browser, demo_site(), "playground/") as page:
        await settled(page, "waiting")
        await refuses(page, drop(page, text / "onnx/model.onnx"), "its weights are in model.onnx_data")
        await drop(page, text / "onnx/model.onnx", text / "onnx/model.onnx_data")
        await shows(page, "#outputs", "last_hidden_state")
        await drop(page, pictures / "onnx/model.onnx", *pictures.glob("*.json"), tmp_path / "green.png")
        await shows(page, "#inputs", "green.png")
        await shows(page, "#answer", "green")
