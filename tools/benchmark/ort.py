"""ONNX files beside ONNX Runtime Web on WebAssembly. Both sides have the same threads."""

import json
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import cache
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from playwright.async_api import Page

import litewebnn as lw
from benchmark import ours
from benchmark.bench import LONG_TURN_MS, Bench
from benchmark.cases import Call, Case
from benchmark.helpers import SHARED, onnx_oracle
from benchmark.results import Bars, Fault, Row, table
from litewebnn.cli.whisper import converted
from litewebnn.graph import Array
from litewebnn.hosting import site
from litewebnn.hosting.downloads import Pin
from litewebnn.hosting.server import Files, Folder, serve
from litewebnn.loading import ModelFile
from onnx_files import FILES, RealFile, exported

PEER = "ONNX Runtime Web"
_PACKAGE = Pin(
    "npm",
    "onnxruntime-web",
    "1.31.1",
    "onnxruntime-web-1.31.1.tgz",
    "sha512-5GeH+bWQ+HxM10z7erGlsWqryrwMbSvm/1tkIsKTT48g0fI19VXVVC435t4t7VsPdSQeS7NmuZPXrQ73k82URw==",
)
_INPUTS = """
const arrayOf = (type) => self[type.replace(/^./, (c) => c.toUpperCase()).replace(/(Ui|I)nt64/, "Big$&") + "Array"];
const inputsOf = (described) => Promise.all(described.map(async ({ name, dtype, shape, url }) => (
    { name, dtype, shape, data: new (arrayOf(dtype))(await (await fetch(url)).arrayBuffer()) })));
"""
_THEIR_SESSION = """
const downloading = fetch("model.onnx").then((file) => file.bytes());
const ort = await import("./ort/dist/ort.wasm.min.mjs");
ort.env.wasm.numThreads = threads;
const session = await ort.InferenceSession.create(await downloading);
const entry = (x) => [x.name, new ort.Tensor(x.dtype, x.data, x.shape)];
const run = (inputs) => session.run(Object.fromEntries(inputs.map(entry)));
"""
_OUR_SESSION = """
const model = await (await import("./exported/model.js")).load({ threads });
const run = (inputs) => model.run(inputs.map((x) => x.data));
"""
_THEIR_EMBEDDINGS = """
const vectors = [];
for (let first = 0; first < rows.length; first += batch) {
    const own = rows.slice(first, first + batch), length = own.at(-1).length;
    const input = (name, value) => ({ name, dtype: "int64", shape: [own.length, length],
        data: BigInt64Array.from(own.flatMap((ids) => Array.from({ length }, (_, i) => value(ids[i]))), BigInt) });
    const mask = input("attention_mask", (id) => id !== undefined);
    vectors.push(await run([input("input_ids", (id) => id ?? 0), mask, input("token_type_ids", () => 0)]));
}
"""
_OUR_EMBEDDINGS = """
const task = await (await import("./exported/model.js")).loadTask({ threads });
await task.run(texts);
"""
_TIMED = {name: file for name, file in FILES.items() if not file.varies}
_COLD = "minilm", "minilm_quantized", "resnet50", "resnet50_qdq", "ocr_recognition", "dinov2", "basic_pitch"
_MOST_ROUNDS = 5


@cache
def _peer_files() -> Files:
    names = "ort.wasm.min.mjs", "ort-wasm-simd-threaded.mjs", "ort-wasm-simd-threaded.wasm"
    return site.under("ort", _PACKAGE.unpack(f"dist/{name}" for name in names))


def _offered(
    model: lw.Model, inputs: Sequence[Array], folder: str = "inputs"
) -> tuple[Files, list[dict[str, Any]]]:
    described = [
        {"name": info.name, "dtype": x.dtype.name, "shape": [*x.shape], "url": f"{folder}/{i}"}
        for i, (info, x) in enumerate(zip(model.inputs, inputs))
    ]
    return {f"{folder}/{i}": x.tobytes() for i, x in enumerate(inputs)}, described


@asynccontextmanager
async def _page(bench: Bench, files: Files) -> AsyncIterator[Page]:
    with serve({**_peer_files(), **files, "index.html": b"<!doctype html>"}) as url:
        async with await bench.browser.new_page() as page:
            await page.goto(url)
            yield page


async def cold_times(
    bench: Bench, files: Files, scripts: Sequence[tuple[str, dict[str, Any]]]
) -> list[float]:
    """The median time of each script in a new page. Its dict has its constants."""
    times: list[list[float]] = [[] for _ in scripts]
    for _ in range(min(bench.rounds, _MOST_ROUNDS)):
        for own, (script, given) in zip(times, scripts):
            await bench.settle()
            timed = f"const start = performance.now(); {script}; return performance.now() - start"
            async with _page(bench, files) as page:
                own.append(
                    await page.evaluate(f"async ({{ {', '.join(given)} }}) => {{ {_INPUTS} {timed} }}", given)
                )
    return [*map(median, times)]


async def _beside(bench: Bench, prepared: ours.Prepared, data: bytes, inputs: Sequence[Array]) -> list[float]:
    """Our median time, and the peer's for this file."""
    settings = prepared.settings
    files, described = _offered(lw.load(data), inputs)
    async with _page(bench, {**files, "model.onnx": data}) as peer:
        start = f"{_INPUTS} {_THEIR_SESSION} const inputs = await inputsOf(described); self.once = () => run(inputs);"
        await peer.evaluate(
            f"async ([threads, described]) => {{ {start} }}", [settings.get("threads", 2), described]
        )

        async def turn(ms: float) -> list[float]:
            loop = "for (const end = performance.now() + ms; performance.now() < end; )"
            timed = "{ const start = performance.now(); await once(); times.push(performance.now() - start) }"
            return list(
                await peer.evaluate(f"async (ms) => {{ const times = []; {loop} {timed} return times }}", ms)
            )

        return await bench.medians([prepared.turn, turn], LONG_TURN_MS, threaded=settings != ours.ONE_THREAD)


async def _row(bench: Bench, page: ours.Ours, name: str, file: RealFile, settings: ours.Settings) -> Row:
    model, inputs, data = file.model(), file.inputs(), ModelFile.at(file.path()).whole()
    call = Call(None, {info.name: x for info, x in zip(model.inputs, inputs)})
    prepared = await page.prepare("case", Case(data, [call]), settings)
    expected = onnx_oracle.in_onnxruntime(data, inputs)
    try:
        outputs = [np.frombuffer(x, y.dtype).reshape(y.shape) for x, y in zip(prepared.answer, expected)]
        file.check(outputs, onnx_oracle.in_onnxruntime)
    except (AssertionError, ValueError) as error:
        raise Fault(f"the answers are far apart: {' '.join(str(error).split()):.300}") from None
    own, theirs = await _beside(bench, prepared, data, inputs)
    profile, on_numpy = await prepared.profile(runs=3 if bench.profile else 1)
    note = on_numpy and f"on NumPy: {on_numpy}"
    return Row(name, own, theirs, prepared.compile_ms, note, profile if bench.profile else "")


async def _runs(bench: Bench, title: str, settings: ours.Settings, bars: Bars | None) -> None:
    given = {path.stem: RealFile(path.resolve, vocabulary=100) for path in bench.files}
    rows, files = [], given or _TIMED
    for name in bench.chosen(files):
        with bench.results.noting_faults(name):
            async with ours.open_ours(bench) as page:
                rows.append(await _row(bench, page, name, files[name], settings))
    bench.results.ratios(title, rows, bars, PEER)


async def one_thread(bench: Bench) -> None:
    """real ONNX files beside ONNX Runtime Web, one thread each"""
    await _runs(bench, "ONNX files, one thread each", ours.ONE_THREAD, Bars(0.55, 0.9, 0.4))


async def two_threads(bench: Bench) -> None:
    """the same, two threads each"""
    await _runs(bench, "ONNX files, two threads each", ours.TWO_THREADS, Bars(0.55, 0.9, 0.4))


async def on_webnn(bench: Bench) -> None:
    """the same on WebNN, beside ONNX Runtime Web on two threads of WebAssembly"""
    await _runs(bench, "ONNX files on WebNN, the peer on two threads", {"backend": ["webnn", "numpy"]}, None)


async def cold(bench: Bench) -> None:
    """an ONNX file's export beside ONNX Runtime Web, from a cold page to the first result"""
    rows = []
    async with bench.in_new_browser(webnn=False) as plain:
        for name in bench.chosen(_COLD):
            model = FILES[name].model()
            files, described = _offered(model, FILES[name].inputs())
            with tempfile.TemporaryDirectory() as folder:
                model.export(Path(folder, "exported"))
                files = {
                    **files,
                    **Folder(Path(folder)),
                    "model.onnx": ModelFile.at(FILES[name].path()).whole(),
                }
                given = {"threads": 2, "described": described}
                scripts = [
                    (f"{x} await run(await inputsOf(described))", given)
                    for x in (_OUR_SESSION, _THEIR_SESSION)
                ]
                own, theirs = await cold_times(plain, files, scripts)
            rows.append(Row(name, own, theirs, 0))
    bench.results.ratios(
        "An ONNX file's export, from a cold page to the first result", rows, Bars(0.5, 0.8, 0.3), PEER
    )


def sentences() -> list[str]:
    """100 passages of Shakespeare, of 3 to 60 words."""
    words, random = (
        (SHARED / "inputs/tinyshakespeare.txt").read_text("utf-8").split(),
        np.random.default_rng(0),
    )
    lengths = np.geomspace(3, 60, 100).astype(int)
    return [
        " ".join(words[start:][:count])
        for start, count in zip(random.integers(0, 9000, 100), random.permutation(lengths))
    ]


async def embeddings(bench: Bench) -> None:
    """MiniLM's task beside ONNX Runtime Web, from a new page to the vectors of 100 sentences"""
    import tokenizers

    exports, in_python, texts = [], [], sentences()
    async with bench.in_new_browser(webnn=False) as plain:
        for name in bench.chosen(["minilm", "minilm_quantized"]):
            path = FILES[name].path()
            tokenizer = tokenizers.Tokenizer.from_file(str(path.parents[1] / "tokenizer.json"))
            tokenizer.no_padding()
            ids = sorted((tokenizer.encode(text).ids for text in texts), key=len)
            theirs = [
                (_THEIR_SESSION + _THEIR_EMBEDDINGS, {"threads": 2, "rows": ids, "batch": n}) for n in (1, 10)
            ]
            with tempfile.TemporaryDirectory() as folder:
                lw.tasks.prepare(path).export(Path(folder, "exported"))
                scripts = [(_OUR_EMBEDDINGS, {"threads": 2, "texts": texts}), *theirs]
                own, *rivals = await cold_times(plain, {**Folder(Path(folder)), "model.onnx": path}, scripts)
            note = f"the peer one at a time: {rivals[0]:.0f}; by tens: {rivals[1]:.0f}"
            exports.append(Row(name, own, min(rivals), 0, note))
            times = [
                await _embedded_in_python(plain, path, texts) for _ in range(min(bench.rounds, _MOST_ROUNDS))
            ]
            in_python.append(Row(name, median(times), min(rivals), 0))
    bench.results.ratios("100 sentences, as an export", exports, Bars(0.6, np.inf, 0.4), PEER)
    bench.results.ratios("100 sentences, in a Python that has started", in_python, None, PEER)


async def _embedded_in_python(bench: Bench, path: Path, texts: list[str]) -> float:
    async with ours.open_ours(bench) as page:
        page.python.files[ours.MODEL_URL] = ModelFile.at(path).whole()
        await bench.settle()
        return float(await page.call("runs.first_answer", ours.MODEL_URL, texts))


async def piper(bench: Bench) -> None:
    """Piper's time for a sentence of a new length, where we compile and ONNX Runtime Web doesn't"""
    file = FILES["piper"]
    model, (phonemes, _, scales) = file.model(), file.inputs()
    runs = [
        [x := np.tile(phonemes, 4)[:, :length], np.array(x.shape[1:]), scales] for length in (61, 71, 81, 91)
    ]
    offers = [_offered(model, inputs, f"inputs{i}") for i, inputs in enumerate(runs)]
    files = {name: data for own, _ in offers for name, data in own.items()}
    each = "{ const start = performance.now(); await run(await inputsOf(x)); times.push(performance.now() - start) }"
    described = json.dumps([inputs for _, inputs in offers])
    script = f"{_INPUTS} {_THEIR_SESSION} const times = []; for (const x of {described}) {each}"
    async with _page(bench, {**files, "model.onnx": file.path()}) as peer:
        theirs = await peer.evaluate(f"async (threads) => {{ {script} return times }}", 2)
    async with ours.open_ours(bench) as page:
        page.python.files[ours.MODEL_URL] = file.path()
        new, again = await page.call("runs.first_and_second_runs", ours.MODEL_URL, runs, ours.TWO_THREADS)
    row = round(median(new[1:])), round(median(again[1:])), round(median(theirs[1:]))
    table("Piper, a sentence of 70 to 90 symbols", ("Ours, at a new length", "Ours, once more", PEER), [row])


async def whisper(bench: Bench) -> None:
    """Whisper-tiny's int8 encoder and a decoder step beside ONNX Runtime Web"""
    (data,) = converted("tiny", "int8").values()
    encode, decode = (exported(f"whisper_{part}_int8")().read_bytes() for part in ("encode", "decode"))
    features = np.random.default_rng(0).normal(0, 0.3, (1, 80, 3000)).astype(np.float32)
    tokens, sound = (
        [50258, 50259, 50359, 50364, *[440, 3847, 5510, 13] * 8],
        onnx_oracle.in_onnxruntime(encode, [features]),
    )
    own = [np.zeros((1, 6, 0, 64), np.float32)] * len(sound)
    for token in tokens:
        step = [np.array([[token]]), *own, *sound]
        expected, *own = onnx_oracle.in_onnxruntime(decode, step)
    rows = []
    for count in 1, 2:
        async with ours.open_ours(bench) as page:
            page.python.files[ours.MODEL_URL], settings = data, ours.on_threads(count)
            logits = await page.call("speech.prepare", ours.MODEL_URL, features, tokens, settings)
            if logits.argmax() != expected.argmax():
                raise Fault("the two Whispers go on with different tokens")
            for name, file, inputs in ("encoder", encode, [features]), ("decoder step", decode, step):
                prepared = ours.Prepared(page, name, settings)
                times = await _beside(bench, prepared, file, inputs)
                profile = (await prepared.profile(runs=3))[0] if bench.profile else ""
                rows.append(
                    Row(f"{name}, {count} thread{'s' * (count - 1)}", times[0], times[1], 0, "", profile)
                )
    bench.results.ratios("Whisper-tiny in int8", rows, Bars(0.55, 0.55, 0.4), PEER)
