"""Firefox and WebKit, which have no WebNN, give the answers that Chromium does."""

import io

import numpy as np
import pytest
from PIL import Image, ImageOps

import litewebnn as lw
from support import exports, sounds
from support.models import case
from support.oracle import assert_close
from support.picture_files import grainy_cat, saved
from support.resampling_cases import differing_crops, differing_masks, misread_pictures
from support.shared import shared
from support.simd_cases import check
from support.visiting import demo_site

FACES = "face_detection_short_range.tflite"


async def on_threads(data, runs, counts):
    found = []
    for threads in counts:
        async with await lw.load(data).compile(threads=threads) as session:
            outputs = [list((await session.run(*inputs)).values()) for inputs in runs]
            ran_on = {entry.backend for entry in await session.profile(*runs[0])}
            found.append((outputs, session.report.threads, ran_on))
    return found


@pytest.mark.parametrize("name", ["face_detection_short_range", "mobilenet_v2_int8", "minilm_dynrange"])
async def test_a_model_agrees_with_litert_on_any_number_of_threads(other_python, name):
    file = case(f"models/{name}.tflite")
    (alone, *one), (together, *three) = await other_python(on_threads, file.data, file.runs, [1, 3])
    file.check(alone)
    np.testing.assert_equal(together, alone)
    assert (one, three) == ([1, {"simd"}], [3, {"simd"}])


async def test_sound_files_are_decoded(other_python):
    await sounds.check_decoding(lambda files: other_python(sounds.decoded, files))


async def sines_here(size):
    """How many this thread does, alone and with a worker. Those of large angles are the browser's own."""
    import js

    from litewebnn.backends.protocol import Options
    from litewebnn.backends.wasm import Wasm
    from litewebnn.backends.wasm.device import Kernels, Threaded

    js.eval("globalThis.sine = Math.sin; Math.sin = (x) => (sines++, sine(x))")
    kernels, b, counts = Kernels(), lw.GraphBuilder(), []
    js.eval("Math.sin = sine")
    plan = Wasm().plan(b.build({"y": b.input("x", [size]).sin()}).graph, None)
    for threads in 1, 2:
        steps = await Threaded(kernels, Options(threads=threads)).load(plan)
        js.sines = 0
        for _ in range(5):
            (y,) = await steps.run([np.full(size, 1e6, np.float32)], (), ())
            assert np.allclose(y, np.sin(1e6))
        counts.append(js.sines)
    return counts


async def test_the_workers_take_a_share(other_python):
    alone, helped = await other_python(sines_here, 1 << 20)
    assert helped < alone


@pytest.mark.parametrize("name", ["product of bytes", "rounded product"])
async def test_integer_products_are_exact(other_browser, other_python, name):
    build = {"Firefox": "relaxed-threads", "WebKit": "plain-threads"}[other_browser.name]
    await other_python(check, name, build, 10)


async def read_all(files, *size):
    from litewebnn.display import read_image

    return [await read_image(file, *size) for file in files]


async def test_a_picture_is_upright(other_python):
    cat = Image.open(shared("inputs/chelsea.png")).convert("RGB").resize((47, 32))
    files = [
        saved(cat, format, orientation, quality=100, subsampling=0)
        for format in ("JPEG", "PNG", "WEBP")
        for orientation in (1, 2, 6, 7)
    ]
    for file, found in zip(files, await other_python(read_all, files), strict=True):
        upright = ImageOps.exif_transpose(Image.open(io.BytesIO(file)))
        np.testing.assert_allclose(found, np.asarray(upright, int), atol=2)


async def test_a_large_picture_shrinks_smoothly(other_python):
    cat = grainy_cat()
    (found,) = await other_python(read_all, [saved(cat, "BMP")], 224, 224)
    assert np.abs(found - np.asarray(cat.resize((224, 224), Image.Resampling.BILINEAR), int)).mean() < 3


async def test_crops_and_masks_are_numpys(other_python):
    assert await other_python(differing_crops, 10) + await other_python(differing_masks, 20) == []
    found = await other_python(misread_pictures)
    assert max(found.values()) <= 2, found


async def train(weights, x, y):
    from litewebnn import nn
    from litewebnn.optim import SGD

    first, second = (lw.Parameter(each) for each in weights)
    step = lw.compile_step(
        lambda x, y: nn.cross_entropy((x @ first).tanh() @ second, y), SGD([first, second], 0.5)
    )
    losses = [await step(x, y) for _ in range(3)]
    await step.sync()
    return [np.float32(losses), first.numpy(), second.numpy()]


async def test_training_steps_agree_with_pytorch(other_python):
    import torch

    random = np.random.default_rng(0)
    x, *weights = (
        random.normal(0, 0.3, shape).astype(np.float32) for shape in [(64, 96), (96, 128), (128, 10)]
    )
    y = random.integers(10, size=64)
    first, second = (torch.tensor(each, requires_grad=True) for each in weights)
    optimizer, losses = torch.optim.SGD([first, second], 0.5), []
    for _ in range(3):
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy((torch.tensor(x) @ first).tanh() @ second, torch.tensor(y))
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    expected = [np.float32(losses), first.detach().numpy(), second.detach().numpy()]
    assert_close(await other_python(train, weights, x, y), expected, 1e-4)


DEMO = """() => {
    const box = (mark) => ["x", "y", "width", "height"].map((name) => mark[name].baseVal.value);
    return {
        state: document.body.dataset.state,
        status: document.querySelector("#status").textContent,
        boxes: [...document.querySelectorAll("#marks rect")].map(box),
    };
}"""


async def test_a_demo_isolates_itself_on_a_host_with_no_headers(other_browser):
    async with other_browser.visit(demo_site(), "faces/", isolated=False) as tab:
        await tab.wait_for("crossOriginIsolated && /done|failed/.test(document.body?.dataset.state)")
        shown = await tab.evaluate(DEMO)
    assert shown["state"] == "done", shown["status"]
    np.testing.assert_allclose(shown["boxes"], [[175, 75, 100, 100]], atol=15)  # model-labelled


@pytest.mark.parametrize("name", exports.MODELS)
async def test_an_export(other_browser, exported, name):
    async with other_browser.visit(exported(name)) as tab:
        await tab.evaluate('async () => { self.model = await (await import("./model.js")).load() }', None)
        calls = exports.encoded((None, inputs) for inputs in case(name).runs)
        results = exports.decoded(await tab.evaluate(exports.RUN, calls))
    case(name).check([[*outputs.values()] for outputs in results])
    assert "model.js" in tab.requests and not [path for path in tab.requests if "pyodide" in path]
