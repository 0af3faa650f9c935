"""The figures that need a new page each time: cold starts, and the peak of WebAssembly's memories."""

import json
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from math import prod
from statistics import median

from playwright.async_api import Page

import litewebnn as lw
from benchmark import peer
from benchmark.bench import Bench
from benchmark.helpers import ROOT
from benchmark.real_models import path_of
from benchmark.results import table
from benchmark.ways import exported
from litewebnn.hosting import site
from litewebnn.hosting.server import Files, serve
from litewebnn.tflite import reader

BARE = """
const { loadPyodide } = await import("./bare/pyodide/pyodide.mjs");
const python = await loadPyodide({ packages: ["numpy"] });
python.runPython("import numpy");
"""
OURS = """
const { startPython } = await import("./webnn_bridge/python.js");
const python = await startPython({ files: ["model.tflite"] });
await python.runPythonAsync(`
import numpy as np, litewebnn as lw
session = await lw.load("model.tflite").compile("BACKEND")
await session.run(*(np.zeros(info.shape, info.dtype) for info in session.inputs))
`);
"""
TASK = """
const { startPython } = await import("./webnn_bridge/python.js");
const python = await startPython({ files: ["model.tflite", "photo.jpg"] });
await python.runPythonAsync(`
import litewebnn as lw
task = await lw.tasks.load("model.tflite")
things = await task("photo.jpg")
assert things[0].label == "person", things
`);
"""
EXPORTED = """
const model = await (await import("./exported/model.js")).load({ backend: "ENGINE" });
await model.run(INPUTS.map(([type, shape]) => new self[type](shape.reduce((a, b) => a * b))));
"""
PEER = """
const { loadAndCompile, loadLiteRt, Tensor } = await import("@litertjs/core");
const fetching = fetch("model.tflite").then((file) => file.bytes());
const [bytes] = await Promise.all([fetching, loadLiteRt("litert/wasm/", { jspi: "ENGINE" !== "wasm" })]);
const model = await loadAndCompile(bytes, { accelerator: "ENGINE" });
const inputs = INPUTS.map(([type, shape]) => new Tensor(new self[type](shape.reduce((a, b) => a * b)), shape));
await Promise.all((await model.run(inputs)).map((tensor) => tensor.data()));
"""
Timer = Callable[[Bench, Files, str], Awaitable[float]]
_MOST_ROUNDS = 5
_FACES = "face_detection_short_range"
_SSD, _BAR_OF_SSD = "ssd_mobilenet_v1_uint8", 0.7
_BARS = {_FACES: 0.4, "minilm_dynrange": 1.0}
"""The most of LiteRT.js's time that an export may take with no WebNN."""


@asynccontextmanager
async def _new_page(bench: Bench, files: Files) -> AsyncIterator[Page]:
    """A page with nothing cached."""
    html = f'<!doctype html><script type="importmap">{peer.IMPORT_MAP}</script>'
    with serve({**files, "index.html": html.encode()}) as url:
        async with await bench.browser.new_page() as page:
            await page.goto(url)
            yield page


def _sites() -> dict[str, bytes]:
    return site.runtime() | site.under("bare", site.runtime(bytecode=False))


async def _medians(bench: Bench, files: Files, *scripts: str, timer: Timer) -> list[int]:
    times = [
        [await timer(bench, files, script) for script in scripts]
        for _ in range(min(bench.rounds, _MOST_ROUNDS))
    ]
    return [round(median(column)) for column in zip(*times)]


def _both_sides(name: str, *engines: str) -> tuple[Files, dict[str, list[str]]]:
    """The files of a model's export and of LiteRT.js, and for each engine their scripts."""
    data = path_of(name).read_bytes()
    files: Files = {**peer.files(), **site.under("exported", exported(data)), "model.tflite": data}
    inputs = json.dumps([(f"{x.dtype.name.capitalize()}Array", x.shape) for x in lw.load(data).inputs])
    scripts = [script.replace("INPUTS", inputs) for script in (EXPORTED, PEER)]
    return files, {engine: [script.replace("ENGINE", engine) for script in scripts] for engine in engines}


async def on_webgpu(bench: Bench) -> None:
    """Each start has a new browser, since one keeps the shaders that it has compiled."""

    async def timer(bench: Bench, files: Files, script: str) -> float:
        async with bench.in_new_browser() as fresh:
            return await _time(fresh, files, script)

    for name in bench.chosen([_FACES]):
        files, scripts = _both_sides(name, "webgpu")
        ours, theirs = await _medians(bench, files, *scripts["webgpu"], timer=timer)
        what = f"A cold start of {name}, exported, on WebGPU ({ours} ms), over LiteRT.js's"
        bench.results.limit(what, ours / theirs, 1)


async def starts(bench: Bench) -> None:
    """the time from a cold page to the first result"""

    rows = []
    for name in bench.chosen(_BARS):
        backends = ["wasm", "webnn"] if name == _FACES else ["wasm"]
        files, scripts = _both_sides(name, *backends)
        for engine, pair in scripts.items():
            ours, theirs = await _medians(bench, files, *pair, timer=_time)
            rows.append((f"{name}, exported, on {engine}", ours, f"{theirs} for LiteRT.js", ours / theirs))
            if engine == "wasm":
                bench.results.limit(
                    f"A cold start of {name}, exported, over LiteRT.js's", ours / theirs, _BARS[name]
                )
        if name == _FACES:
            ours, bare = await _medians(
                bench, {**files, **_sites()}, OURS.replace("BACKEND", "webnn"), BARE, timer=_time
            )
            rows.append((f"{name}, with Python", ours, f"{bare} for bare Pyodide with NumPy", ours / bare))
    table("Cold starts", ("Start", "Ours", "Beside", "Ratio"), rows)


async def answer(bench: Bench) -> None:
    """the time from a cold page with Python to an SSD's answer"""
    inputs: Files = {"model.tflite": path_of(_SSD), "photo.jpg": ROOT / "web/common/astronaut.jpg"}
    await waits_beside(bench, "A cold page with Python to an SSD's answer", inputs, TASK, _BAR_OF_SSD)


async def waits_beside(bench: Bench, title: str, inputs: Files, script: str, bar: float) -> None:
    """Time a script in cold pages of each checkout. `bar` is the most that ours may take of the other's time."""
    times: dict[str, list[float]] = {checkout.name: [] for checkout in bench.checkouts}
    for _ in range(bench.rounds):  # a start varies by a tenth, and takes only a second or two
        for checkout in bench.checkouts:
            await bench.settle()
            times[checkout.name].append(await _time(bench, {**checkout.runtime, **inputs}, script))
    rows = ((name, round(median(own)), round(min(own))) for name, own in times.items())
    table(title, ("Checkout", "Median", "Least"), rows)
    if bench.beside:
        ours, theirs = map(median, times.values())
        bench.results.limit(f"{title}, over {bench.beside.name}'s", ours / theirs, bar)


async def _time(bench: Bench, files: Files, script: str) -> float:
    async with _new_page(bench, files) as page:
        timed = (
            f"async () => {{ const start = performance.now(); {script}; return performance.now() - start }}"
        )
        return float(await page.evaluate(timed))


async def _memories(bench: Bench, files: Files, script: str) -> tuple[int, int]:
    """The bytes of Python's memory and of all others after a script. They never shrink, so those are their peaks."""
    async with _new_page(bench, files) as page:
        own = await page.evaluate(
            f"async () => {{ {script}; return (self.kept = python)._module.HEAPU8.length }}"
        )
        debugger = await page.context.new_cdp_session(page)
        kind = await debugger.send("Runtime.evaluate", {"expression": "WebAssembly.Memory.prototype"})
        found = await debugger.send("Runtime.queryObjects", {"prototypeObjectId": kind["result"]["objectId"]})
        total = "function () { return this.reduce((sum, { buffer }) => sum + buffer.byteLength, 0) }"
        summed = await debugger.send(
            "Runtime.callFunctionOn", {"objectId": found["objects"]["objectId"], "functionDeclaration": total}
        )
        return own, summed["result"]["value"] - own


async def heap(bench: Bench) -> None:
    """the peak of Python's heap and of the kernels' memory"""
    rows = []
    for name in bench.chosen(["resnet18_dynrange", "minilm_dynrange"]):
        operators = reader.read(path_of(name).read_bytes()).main.subgraph.reachable()
        tensors = {t for op in operators for t in op.inputs}
        weights = 4 * sum(prod(t.shape) for t in tensors if t and t.data is not None)
        files: Files = {**_sites(), "model.tflite": path_of(name)}
        bare, _ = await _memories(bench, files, BARE)
        for backend in "webnn", "numpy":
            python, kernels = await _memories(bench, files, OURS.replace("BACKEND", backend))
            sizes = python - bare, kernels
            rows.append((name, backend, *(round(size / 1e6) for size in sizes), sum(sizes) / weights))
    head = "Model", "Backend", "Python's, MB", "The kernels', MB", "Both over the weights as float32"
    table("Peak WebAssembly memory above Pyodide with NumPy", head, rows)
