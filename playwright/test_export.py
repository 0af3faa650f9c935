"""Exported models, run from JavaScript."""

import subprocess

import numpy as np
import pytest

import litewebnn as lw
from litewebnn.cli import main
from litewebnn.hosting.downloads import FACE_DETECTION
from support.exports import loaded, opened
from support.oracle import FLOAT_MODEL, LiteRt, assert_close, photo
from support.programs import floats, prepared
from support.random_graphs import RandomGraph, error
from support.shared import ROOT, shared
from support.tiny_files import counting_to_five, one_operator

BACKENDS = {"WebNN": "webnn", "NumPy": "wasm"}


@pytest.fixture(scope="module")
def faces(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faces")
    (data,) = FACE_DETECTION.unpack(["face_detection_short_range.tflite"]).values()
    (folder / "faces.tflite").write_bytes(data)
    assert main(["export", str(folder / "faces.tflite"), str(folder / "out")]) == 0
    runs = [[np.random.default_rng(seed).random((1, 128, 128, 3), np.float32)] for seed in range(2)]
    return folder / "out", runs, [*map(LiteRt(data).run, runs)]


async def check_faces(browser, faces, before="", **options):
    """The backend, the reason, and whether the kernels were fetched."""
    folder, runs, expected = faces
    async with loaded(browser, folder, before, **options) as model:
        for ours, theirs in zip(await model.run(*runs), expected, strict=True):
            assert_close(ours, theirs, FLOAT_MODEL)
        return await model.backend(), await model.reason(), any("wasm" in url for url in model.requests)


async def test_on_webnn_the_kernels_are_not_fetched(browser, faces):
    assert await check_faces(browser, faces) == ("webnn", None, False)
    assert await check_faces(browser, faces, backend="wasm", threads=3) == ("wasm", None, True)
    assert not [*faces[0].rglob("*pyodide*")]


async def test_without_webnn_the_kernels_give_the_same(browser_without_webnn, browser_that_refuses, faces):
    for browser, words in (
        (browser_without_webnn, "navigator.ml is missing"),
        (browser_that_refuses, "refused a WebNN"),
    ):
        backend, reason, _ = await check_faces(browser, faces)
        assert backend == "wasm" and words in reason
    with pytest.raises(Exception, match="can't run here: this browser has no WebNN"):
        await check_faces(browser_without_webnn, faces, backend="webnn")


@pytest.mark.parametrize("method", ["MLContext.prototype.dispatch", "MLGraphBuilder.prototype.conv2d"])
async def test_where_webnn_refuses_or_fails_the_kernels_take_over(browser, faces, method):
    sabotage = f"{method} = () => {{ throw new Error('lost') }}"
    assert await check_faces(browser, faces, sabotage) == ("wasm", "lost", True)


async def test_progress_a_signal_and_a_policy_with_no_eval(browser_without_webnn, faces):
    script = """async () => {
        const { load } = await import("./a b/model.js"), stop = new AbortController(), seen = [];
        const stopped = await load({ signal: stop.signal, onProgress: () => stop.abort("enough") }).catch(String);
        const { threads } = await load({ onProgress: (progress) => seen.push(progress) });
        return [stopped, seen.at(-1), threads === Math.min(navigator.hardwareConcurrency, 8)];
    }"""
    policy = """<meta http-equiv="Content-Security-Policy" content="script-src 'self' 'wasm-unsafe-eval'">"""
    async with opened(browser_without_webnn, faces[0], policy) as model:
        stopped, last, has_threads = await model.page.evaluate(script)
        assert stopped == "enough" and last["loaded"] == last["total"] > 300_000 and has_threads
        await model.load()
        assert_close((await model.run(faces[1][0]))[0], faces[2][0], FLOAT_MODEL)


async def test_pictures(visitor, tmp_path):
    (data,) = FACE_DETECTION.unpack(["face_detection_short_range.tflite"]).values()
    model, pixels = lw.load(data), photo("astronaut", 128, 128)[0]
    expected = LiteRt(data).run([pixels[None] / np.float32(127.5) - 1])
    script = """async (rgba) => {
        const image = new ImageData(new Uint8ClampedArray(rgba), 128), large = new OffscreenCanvas(256, 256);
        const context = Object.assign(large.getContext("2d"), { imageSmoothingEnabled: false });
        context.drawImage(await createImageBitmap(image), 0, 0, 256, 256);
        const results = await Promise.all([image, large].map((picture) => model.run([picture])));
        return results.map((outputs) => Object.values(outputs).map(({ data }) => [...data]));
    }"""
    rgba = np.dstack([pixels, np.full((128, 128), 255)]).ravel().tolist()
    for each, options in (model, {"range": (-1, 1)}), (model.with_pixel_input(range=(-1, 1)), {}):
        each.export(tmp_path, **options)
        async with loaded(visitor[0], tmp_path) as exported:
            for outputs in await exported.page.evaluate(script, rgba):
                assert_close(
                    [np.float32(y).reshape(x.shape) for y, x in zip(outputs, expected)], expected, FLOAT_MODEL
                )
            assert await exported.backend() == BACKENDS[visitor[1]]


async def test_a_node_with_no_kernel_takes_python(browser, tmp_path, capsys):
    file = one_operator("ATAN2", floats(3), floats(3) + 2)
    (tmp_path / "m.tflite").write_bytes(file.bytes())
    main(["export", str(tmp_path / "m.tflite"), str(tmp_path / "out")])
    assert "it needs Python, because" in capsys.readouterr().err
    async with loaded(browser, tmp_path / "out") as model:
        assert_close((await model.run(file.feeds))[0], LiteRt(file.bytes()).run(file.feeds), 1e-4)
        assert await model.backend() == "python" and await model.page.evaluate("model.pythonReason")


def test_the_types_are_the_models_own(faces, tmp_path):
    (tmp_path / "use.mts").write_text(f"""
        import {{ load }} from "{(faces[0] / "model.js").as_posix()}";
        const model = await load({{ backend: "wasm" }});
        const {{ regressors }} = await model.run({{ input: new Float32Array(1) }});
        const data: Float32Array = regressors.data;
        // @ts-expect-error
        await model.run([new Int32Array(data)]);
        // @ts-expect-error
        await model.run({{ other: data }});
    """)
    options = "--ignoreConfig --noEmit --strict --target esnext --module nodenext --types".split()
    subprocess.run([ROOT / "node_modules/.bin/tsc", *options, "", tmp_path / "use.mts"], check=True)


async def test_another_shape_goes_to_python(browser, tmp_path):
    data, runs, check = prepared("shape_arithmetic")
    assert lw.load(data).export(tmp_path) is None
    async with loaded(browser, tmp_path) as model:
        stored = [np.ones(info.shape, info.dtype) for info in lw.load(data).inputs]
        (before,) = await model.run(stored)
        await model.page.context.route("**/pyodide.asm.wasm.bin", lambda route: route.fulfill(status=404))
        with pytest.raises(Exception, match=r"needs Python \(an input's shape.*pyodide\.asm\.wasm"):
            await model.run(*runs)
        assert_close((await model.run(stored))[0], before, 0)
        assert await model.page.evaluate("model.pythonReason") is None

        await model.page.context.unroute("**/pyodide.asm.wasm.bin")
        check(await model.run(*runs))
        assert await model.backend() == "python" and "shape" in await model.reason()


async def test_int16_keeps_its_type(browser, tmp_path):
    data, x = (
        shared("format/seanet_pad0.tflite").read_bytes(),
        np.arange(640, dtype=np.int16).reshape(1, 2, 160, 2),
    )
    lw.load(data).export(tmp_path)
    async with loaded(browser, tmp_path) as model:
        assert_close((await model.run([x]))[0], LiteRt(data).run([x]), 0)
        assert await model.backend() == "webnn"


async def test_built_graphs(browser, browser_without_webnn, tmp_path):
    for seed in range(6):
        graph = RandomGraph(seed)
        reason = graph.model.export(tmp_path)
        for each in [browser, browser_without_webnn][: 1 + (seed < 2)]:
            async with loaded(each, tmp_path) as model:
                (outputs,) = await model.run([*graph.feeds.values()])
                assert await model.backend() != "python" or reason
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
        assert await model.backend() == "webnn"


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


async def test_a_file_that_is_not_the_exports_own_is_refused(browser, tmp_path):
    b = lw.GraphBuilder()
    b.build({"y": b.input("x", [2]) * [2, 3]}).export(tmp_path)
    weights = next(
        path for path in tmp_path.rglob("*.bin") if np.float32([2, 3]).tobytes() in path.read_bytes()
    )
    for data, how in (
        (b"<!doctype html>" * 9, "it has 135 bytes"),
        (bytes(weights.stat().st_size), "its SHA-256"),
    ):
        weights.write_bytes(data)
        with pytest.raises(Exception, match=f"{weights.name} is damaged, or of another version: {how}"):
            async with loaded(browser, tmp_path):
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
        assert await model.page.evaluate(script) == ["the model is closed"] * 2
