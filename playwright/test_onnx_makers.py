"""Hub models in ONNX against their own libraries' answers. Only `python dev.py onnx` runs these."""

import numpy as np
import pytest

import litewebnn as lw
import onnx_files
from support.exported_tasks import exported_vectors
from support.in_page import answers


@pytest.fixture
def makers():
    return onnx_files.makers_answers()


async def test_the_hubs_minilm_gives_sentence_transformers_vectors(makers, visitor, fresh_python, tmp_path):
    folder, texts = onnx_files.hub_folder(onnx_files.MINILM), makers["texts"]
    async with fresh_python(visitor[0]) as python:
        await python.page.mount(folder)
        (vectors,), _ = await python(answers, ".", [texts], {}, {})
    np.testing.assert_allclose(vectors, makers["vectors"], atol=1e-5)
    lw.tasks.prepare(folder).export(tmp_path)
    np.testing.assert_allclose(
        await exported_vectors(visitor[0], tmp_path, texts), makers["vectors"], atol=1e-5
    )


async def test_exported_hub_models_give_transformers_answers(makers):
    moods = await (await lw.tasks.load(onnx_files.FILES["sst2"].path().parent))(makers["texts"])
    for (best, _), expected in zip(moods, makers["moods"], strict=True):
        assert (best.label, best.score) == (expected["label"], pytest.approx(expected["score"], abs=1e-4))
    for name, count in ("resnet50", 5), ("resnet50_qdq", 1):
        task = await lw.tasks.load(onnx_files.FILES[name].path().parent)
        found = await task(onnx_files.ROOT / "web/common/astronaut.jpg")
        assert [each.label for each in found[:count]] == [each["label"] for each in makers["photo"][:count]]
