"""Exported models, run from JavaScript."""

import json
from contextlib import asynccontextmanager

import numpy as np
import pytest

import litewebnn as lw
from litewebnn.cli import main
from litewebnn.hosting.downloads import FACE_DETECTION
from litewebnn.hosting.server import serve
from support.oracle import FLOAT_MODEL, LiteRt, assert_close
from support.programs import prepared
from support.random_graphs import RandomGraph, error
from support.shared import shared
from support.tiny_files import counting_to_five, one_operator

RUN = """async (runs) => {
    const tensor = ({ type, values, shape }) => ({
        data: globalThis[type].from(values, type.startsWith("Big") ? BigInt : Number), shape,
    });
    const results = await Promise.all(runs.map((inputs) => model.run(inputs.map(tensor))));
    return results.map((outputs) => model.outputs.map(({ name, dataType }) => (
        [Array.from(outputs[name].data, String), outputs[name].shape, dataType]
    )));
}"""


class Exported:
    def __init__(self, page):
        self.page, self.requests = page, []
        page.context.on("request", lambda request: self.requests.append(request.url))

    async def run(self, *runs):
        def tensor(x):
            kind = "Big" * x.dtype.name.endswith("int64") + x.dtype.name.capitalize() + "Array"
            return {"type": kind, "values": [*map(str, x.ravel().tolist())], "shape": x.shape}

        results = await self.page.evaluate(RUN, [[*map(tensor, inputs)] for inputs in runs])
        return [
            [np.array(values).astype(dtype).reshape(shape) for values, shape, dtype in outputs]
            for outputs in results
        ]

    async def python_reason(self):
        reason = await self.page.evaluate("model.pythonReason")
        assert any("pyodide" in url for url in self.requests) == (reason is not None)
        return reason


@asynccontextmanager
async def loaded(browser, folder, before=""):
    files = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}
    with serve(
        {f"a b/{name}": path for name, path in files.items()} | {"index.html": b"<!doctype html>"}
    ) as url:
        async with await browser.new_page() as page:
            exported = Exported(page)
            await page.goto(url)
            await page.evaluate(
                f"async () => {{ {before}; globalThis.model = await (await import('./a b/model.js')).load() }}"
            )
            yield exported


@pytest.fixture(scope="module")
def faces(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faces")
    (data,) = FACE_DETECTION.unpack(["face_detection_short_range.tflite"]).values()
    (folder / "faces.tflite").write_bytes(data)
    assert main(["export", str(folder / "faces.tflite"), str(folder / "out")]) == 0
    runs = [[np.random.default_rng(seed).random((1, 128, 128, 3), np.float32)] for seed in range(2)]
    return folder / "out", runs, [*map(LiteRt(data).run, runs)]


async def check_faces(browser, faces, before=""):
    folder, runs, expected = faces
    async with loaded(browser, folder, before) as model:
        for ours, theirs in zip(await model.run(*runs), expected, strict=True):
            assert_close(ours, theirs, FLOAT_MODEL)
        return await model.python_reason()


async def test_on_webnn_there_is_no_python(browser, faces):
    assert await check_faces(browser, faces) is None


async def test_without_webnn_python_gives_the_same(browser_without_webnn, faces):
    assert "navigator.ml is missing" in await check_faces(browser_without_webnn, faces)


async def test_where_webnn_refuses_python_gives_the_same(browser_that_refuses, faces):
    assert "refused a WebNN context" in await check_faces(browser_that_refuses, faces)


async def test_where_a_run_fails_python_takes_over(browser, faces):
    sabotage = "MLContext.prototype.dispatch = () => { throw new Error('lost') }"
    assert await check_faces(browser, faces, sabotage) == "lost"


@pytest.mark.parametrize("name", ["a_branch_inside_a_loop", "a_running_total"])
async def test_control_flow_and_state_need_python(browser, tmp_path, capsys, name):
    data, runs, check = prepared(name)
    (tmp_path / "m.tflite").write_bytes(data)
    main(["export", str(tmp_path / "m.tflite"), str(tmp_path / "out")])
    assert "always needs Python, because it has control flow, state" in capsys.readouterr().err
    async with loaded(browser, tmp_path / "out") as model:
        check(await model.run(*runs))
        await model.page.evaluate("model.reset()")
        check(await model.run(*runs))
        assert "control flow" in await model.python_reason()


async def test_another_shape_goes_to_python(browser, tmp_path):
    data, runs, check = prepared("shape_arithmetic")
    assert lw.load(data).export(tmp_path) is None
    async with loaded(browser, tmp_path) as model:
        stored = [np.ones(info.shape, info.dtype) for info in lw.load(data).inputs]
        (before,) = await model.run(stored)
        await model.page.context.route("**/pyodide.asm.wasm", lambda route: route.fulfill(status=404))
        with pytest.raises(Exception, match=r"needs Python \(an input's shape.*pyodide\.asm\.wasm"):
            await model.run(*runs)
        assert_close((await model.run(stored))[0], before, 0)
        assert await model.page.evaluate("model.pythonReason") is None

        await model.page.context.unroute("**/pyodide.asm.wasm")
        check(await model.run(*runs))
        assert "shape" in await model.python_reason()


async def test_int16_keeps_its_type(browser, tmp_path):
    data, x = (
        shared("format/seanet_pad0.tflite").read_bytes(),
        np.arange(640, dtype=np.int16).reshape(1, 2, 160, 2),
    )
    lw.load(data).export(tmp_path)
    async with loaded(browser, tmp_path) as model:
        assert_close((await model.run([x]))[0], LiteRt(data).run([x]), 0)
        assert await model.python_reason() is None


async def test_built_graphs(browser, browser_without_webnn, tmp_path):
    for seed in range(6):
        graph = RandomGraph(seed)
        reason = graph.model.export(tmp_path)
        for each in [browser, browser_without_webnn][: 1 + (seed < 2)]:
            async with loaded(each, tmp_path) as model:
                (outputs,) = await model.run([*graph.feeds.values()])
                assert (await model.python_reason() is None) == (each is browser and reason is None)
            for actual, x in zip(outputs, graph.outputs.values(), strict=True):
                assert (actual.shape, actual.dtype) == x.type
                assert error(actual, graph.values[x]) <= graph.tolerance([x]), f"seed {seed}"


async def test_outputs_that_no_node_makes(browser, tmp_path):
    b = lw.GraphBuilder()
    b.input("unused", [1])
    x = b.input("x", [2])
    y = x + 1
    b.build({"x": x, "y": y, "again": y, "fixed": b.constant([7])}).export(tmp_path)
    async with loaded(browser, tmp_path) as model:
        (outputs,) = await model.run([np.zeros(1, np.float32), np.array([1, 2], np.float32)])
        assert [y.tolist() for y in outputs] == [[1, 2], [2, 3], [2, 3], [7]]
        assert await model.python_reason() is None


async def test_mistakes(browser, tmp_path):
    lw.load(one_operator("RELU", np.zeros((1, 2), np.float32)).bytes()).export(tmp_path)
    async with loaded(browser, tmp_path) as model:
        for call, message in [
            ("model.run([new Float64Array(2)])", 'input "t0" must be a Float32Array'),
            ("model.run([new Float32Array(3)])", "must have the shape [1,2], not 3 values"),
            ("model.run({ x: new Float32Array(2) })", 'inputs are ["t0"], in an array or by name, not ["x"]'),
            ("model.run(new Float32Array(1))", "not bare data"),
            ("model.run([])", 'inputs are ["t0"]'),
            ("model.close().then(() => model.run({ t0: new Float32Array(2) }))", "the model is closed"),
        ]:
            assert message in await model.page.evaluate(f"{call}.catch((error) => error.message)")


async def test_a_file_that_is_not_the_exports_own_is_refused(browser, browser_without_webnn, tmp_path):
    b = lw.GraphBuilder()
    b.build({"y": b.input("x", [2]) * [2, 3]}).export(tmp_path)
    newer = json.loads((tmp_path / "model.json").read_text()) | {"version": 3}
    html, size = b"<!doctype html>" * 9, (tmp_path / "weights.bin").stat().st_size
    stale = "is not the file that model.json was exported with:"
    for each, name, data, message in [
        (browser, "weights.bin", html, f"weights.bin {stale} it has 135 bytes, not {size}"),
        (browser, "weights.bin", b"", f"weights.bin {stale} it has 0 bytes"),
        (browser, "weights.bin", bytes(size), f"weights.bin {stale} its hash differs"),
        (browser_without_webnn, "source.bin", bytes(size), f"source.bin {stale} its hash differs"),
        (browser, "model.json", html, "model.json is not an export's JSON"),
        (browser, "model.json", json.dumps(newer).encode(), "has version 3, not 2"),
    ]:
        (tmp_path / name).write_bytes(data)
        with pytest.raises(Exception, match=message):
            async with loaded(each, tmp_path):
                pass


async def test_abort_ends_an_endless_loop(browser, tmp_path):
    lw.load(counting_to_five().bytes()).export(tmp_path)
    script = """async () => {
        const runs = [-Infinity, 0].map((x) => model.run([new Float32Array([x])]).catch((error) => error.message));
        const closing = model.close();
        setTimeout(model.abort, 200);
        await closing;
        return Promise.all(runs);
    }"""
    async with loaded(browser, tmp_path) as model:
        assert await model.page.evaluate(script) == ["the Python worker is closed"] * 2
