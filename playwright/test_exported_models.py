"""Real models as exports, against LiteRT. `python dev.py exports` takes all the shared ones."""

import gzip
from urllib.parse import unquote

import numpy as np
import pytest

import litewebnn as lw
from support import field, language_models, models
from support.exports import MODELS as USUAL
from support.exports import loaded, with_limits
from support.oracle import LiteRt, assert_quantized_close
from support.shared import shared


def pytest_generate_tests(metafunc):
    if "name" in metafunc.fixturenames:
        names = [*models.MODELS, *field.MODELS] if metafunc.config.getoption("long") else USUAL
        metafunc.parametrize("name", names)


def zipped(data):
    return len(gzip.compress(data, 6))


async def check(model, name):
    if name in field.MODELS:
        field.calls(name).check(await model.call(*field.calls(name).calls))
    else:
        models.case(name).check(await model.run(*models.case(name).runs))


async def test_with_no_python(browser, browser_without_webnn, name, tmp_path, figure, request):
    data = (field.calls if name in field.MODELS else models.case)(name).data
    if reason := lw.load(data).export(tmp_path):
        assert name not in USUAL
        figure(f"The export of {name} needs Python: {reason}")
        return
    async with loaded(browser_without_webnn, tmp_path) as model:
        fetched = [
            tmp_path / unquote(url).partition("/a b/")[2] for url in model.requests if "/a%20b/" in url
        ]
        await check(model, name)
        if await model.backend() != "wasm":
            assert "shape is not" in await model.reason() and name not in USUAL
            figure(f"The export of {name} was run at another shape, by Python")
        assert sum(zipped(path.read_bytes()) for path in fetched) <= 1.15 * zipped(data) + 150_000

    limits = map(with_limits, sorted(shared("field/limits").glob("*.json")))
    leads = [("webnn", before) for before in ("", *limits)]
    for lead, before in leads + [("webgpu", "")] * request.config.getoption("long"):
        async with loaded(browser, tmp_path, before, backend=[lead, "wasm"]) as model:
            if await model.backend() == lead:
                assert await model.reason() is None
                await check(model, name)
            else:
                assert "loop" in await model.reason() or "kernels do all" in await model.reason()


@pytest.mark.parametrize("backend", ["wasm", "webnn", "webgpu"])
async def test_signatures_share_weights_and_a_carried_cache(browser, tmp_path, backend):
    data = shared("field/models/tiny_llm_int8.tflite").read_bytes()
    model, litert, others = lw.load(data), LiteRt(data), LiteRt(data, "xnnpack")
    cache = {
        x.name: np.zeros(x.shape, x.dtype) for x in model.signatures["decode"].inputs if "kv_cache" in x.name
    }
    assert model.export(tmp_path, carry={name: name for name in cache}) is None
    assert sum(path.stat().st_size for path in tmp_path.rglob("*.bin")) < 1.1 * len(data)
    calls = language_models.fed_calls(model)

    def logits(litert):
        state = cache
        for name, inputs in calls:
            outputs = litert.call(name, inputs | state)
            state = {key: outputs[key] for key in cache}
            yield from [outputs["logits"]] if "logits" in outputs else []

    expected = [*logits(litert)]
    async with loaded(browser, tmp_path, backend=backend) as exported:
        for _ in range(2):
            found = [y for outputs in await exported.call(*calls) for y in outputs.values()]
            assert_quantized_close(found, expected, [*logits(others)], [0] * len(expected))
            await exported.page.evaluate("model.reset()")
        assert await exported.backend() == backend
