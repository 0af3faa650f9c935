"""`auto` takes a GPU only once that has proved faster on this device, in Python and in an export."""

import numpy as np
import pytest

import litewebnn as lw
from litewebnn import ops, passes
from litewebnn.backends.protocol import Options
from litewebnn.graph import constant
from litewebnn.runtime.costs import trial_name
from support import gpu_trials as jobs
from support.gpu_trials import STAGE, VISIT_AN_EXPORT, VISITS, network

in_firefox = pytest.mark.parametrize("other_browser", ["Firefox"], indirect=True)


async def check_visits(page, visit):
    await page.evaluate(STAGE)
    for adapter, moves, rounds in VISITS:
        assert await visit(adapter) == [0, moves, rounds], adapter


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    network().export(folder := tmp_path_factory.mktemp("export"))
    return folder


@in_firefox
async def test_python_in_firefox(other_python):
    await check_visits(other_python.page.page, lambda adapter: other_python(jobs.visit, adapter))


@in_firefox
async def test_an_export_in_firefox(other_browser, folder):
    async with other_browser.visit(folder) as tab:
        await check_visits(tab, lambda adapter: tab.evaluate(VISIT_AN_EXPORT, ["./model.js", adapter]))


@in_firefox
async def test_firefox_is_woken_while_a_run_lasts(other_browser, exported):
    """It would notice the end of a run only on a timer of 100 ms."""
    script = """async () => {
        const model = await (await import("./model.js")).load({ backend: "webgpu" });
        const { submit } = GPUQueue.prototype, { mapAsync } = GPUBuffer.prototype;
        let empty = 0;
        GPUQueue.prototype.submit = function (commands) { empty += !commands.length; submit.call(this, commands) };
        GPUBuffer.prototype.mapAsync = async function (...args) {
            while (empty < 20) await new Promise((resolve) => setTimeout(resolve));
            return mapAsync.apply(this, args);
        };
        return Object.values(await model.run([new Float32Array([Math.PI / 2])]))[0].data[0];
    }"""
    async with other_browser.visit(exported("models/hello_world_f32.tflite")) as tab:
        assert await tab.evaluate(script) == pytest.approx(1, abs=0.05)


@in_firefox
async def test_an_exports_state_moves_to_the_gpu_and_back(other_browser, tmp_path):
    b = lw.GraphBuilder()
    count, convolutions = b.input("count", [1]) + 1, network(builder=b).graph.outputs[0]
    b.build({"y": convolutions, "next": count, "shown": count * 2}).export(tmp_path, carry={"next": "count"})
    script = """async () => {
        stage.visit("fast");
        const model = await (await import("./model.js")).load({ threads: 1 }), counts = [];
        const run = async () => counts.push((await model.run([new Float32Array(32 ** 3)])).shown.data[0] / 2);
        while (!stage.isSettled(model.backend, counts.length)) await run();
        const moved = model.backend;
        stage.adapter = "failing";
        await run();
        return [counts, moved, model.backend, stage.verdict, stage.devices];
    }"""
    async with other_browser.visit(tmp_path) as tab:
        await tab.evaluate(STAGE)
        counts, *rest = await tab.evaluate(script)
    assert counts == [*range(1, len(counts) + 1)] and rest == ["webgpu", "wasm", False, 1]


async def test_only_auto_without_webnn_tries_a_gpu_in_chromium(python):
    await python.page.page.evaluate(STAGE)
    assert not await python(jobs.tried, {})
    await python.page.page.evaluate("delete Navigator.prototype.ml")
    for settings in {"device": "cpu"}, {"backend": "numpy"}, {"backend": ["webnn", "numpy"]}:
        assert not await python(jobs.tried, settings)
    assert await python(jobs.moves_and_fails) == ["webgpu", "numpy", False, 1]


def test_only_large_models_in_floats_with_fixed_weights_are_tried():
    def name(model):
        return trial_name(passes.simplify(model.graph), Options())

    one, zero = constant(np.ones((1, 1, 1, 1), np.float32)), constant(np.zeros((1, 1, 1, 1), np.int8))
    assert name(network()) == name(network()) != name(network(layers=5)) is not None
    assert name(network(layers=3)) is None
    assert name(network(lambda y: ops.quantize_linear(y, one, zero))) is None
    assert name(network(lambda y: y @ y)) is None
