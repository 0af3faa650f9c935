"""Exported tasks beside transformers.js, on the same folder of the hub. Both have two threads, and no WebNN."""

import tempfile
from functools import cache
from pathlib import Path

import litewebnn as lw
from benchmark.bench import Bench
from benchmark.ort import cold_times, sentences
from benchmark.results import Row
from litewebnn.hosting import site
from litewebnn.hosting.downloads import Pin
from litewebnn.hosting.server import Files, Folder
from onnx_files import FILES

_PACKAGE = Pin(
    "npm",
    "@huggingface/transformers",
    "4.3.2",
    "huggingface-transformers-4.3.2.tgz",
    "sha512-V3+dqf3iWlRYJ9I9GreM3zGQd0lAXnnoPeddmkOQYWAEE4l/+Fi6p7tx/qVUJlKQgLXGim2W76rTOzz+eC0i7g==",
)
_RUNTIME = Pin(
    "npm",
    "onnxruntime-web",
    "1.31.0-dev.20260914-8d85527a0",
    "onnxruntime-web-1.31.0-dev.20260914-8d85527a0.tgz",
    "sha512-Iy7rtadoBgxS/LLvDr3QW38DB1PNXRnr0GJMcL0TAt7c9qjgVQl83UlGCVyeAnK2InpmW8Uc3PL8XIuqtDeF6g==",
)
"""The one that it depends on. By default it would take this from another host."""
_BUILD = "ort-wasm-simd-threaded.asyncify"

_THEIRS = f"""
const {{ env, pipeline }} = await import("./peer/dist/transformers.min.js");
Object.assign(env, {{ allowLocalModels: true, allowRemoteModels: false, localModelPath: "./" }});
const url = (suffix) => new URL(`peer/dist/{_BUILD}.${{suffix}}`, location.href).href;
Object.assign(env.backends.onnx.wasm, {{ numThreads: 2, wasmPaths: {{ mjs: url("mjs"), wasm: url("wasm") }} }});
const embed = await pipeline("feature-extraction", "hub", {{ dtype }});
const vectors = [];
for (let first = 0; first < texts.length; first += 10)
    vectors.push(...(await embed(texts.slice(first, first + 10), {{ pooling: "mean", normalize: true }})).data);
"""
_OURS = """
const task = await (await import("./exported/model.js")).loadTask({ threads: 2 });
const vectors = (await task.run(texts)).vectors.data;
"""
_CHECK = """
const cosine = expected.reduce((sum, x, i) => sum + x * vectors[i], 0);
if (!(cosine > 0.98) || vectors.length !== texts.length * expected.length) throw new Error(`a cosine of ${cosine}`);
"""


@cache
def _peer_files() -> Files:
    runtime = _RUNTIME.unpack(f"dist/{_BUILD}.{suffix}" for suffix in ("mjs", "wasm"))
    return site.under("peer", _PACKAGE.unpack(["dist/transformers.min.js"]) | runtime)


async def embeddings(bench: Bench) -> None:
    """MiniLM's export beside transformers.js, from a new page to the vectors of one sentence and of 100"""
    rows, texts = [], sorted(sentences(), key=len)  # so that the peer's batches have little padding
    async with bench.in_new_browser(webnn=False) as plain:
        for name, dtype in ("minilm", "fp32"), ("minilm_quantized", "q8"):
            path = FILES[name].path()
            hub = {f"hub/{file.name}": file for file in path.parents[1].glob("*.json")} | {
                f"hub/onnx/{path.name}": path
            }
            task = await lw.tasks.load(path)
            with tempfile.TemporaryDirectory() as folder:
                task.export(Path(folder, "exported"))
                files = {**_peer_files(), **hub, **Folder(Path(folder))}
                for own in texts[50:51], texts:
                    given = {"texts": own, "dtype": dtype, "expected": (await task(own[:1]))[0].tolist()}
                    times = await cold_times(plain, files, [(x + _CHECK, given) for x in (_OURS, _THEIRS)])
                    rows.append(Row(f"{name}, {len(own)}", times[0], times[1], 0))
    bench.results.ratios("From a new page to the vectors of some sentences", rows, None, "transformers.js")
