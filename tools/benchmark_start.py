"""The part of `benchmark.py` that needs a new page each time: cold starts, and the peak of the heap."""

import gzip
import json
import statistics
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import litewebnn as lw
from litewebnn.hosting import site
from litewebnn.hosting.server import Files, serve
from litewebnn.tflite import reader

if TYPE_CHECKING:
    from playwright.async_api import Browser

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
EXPORTED = """
const model = await (await import("./exported/model.js")).load();
await model.run([new Float32Array(128 * 128 * 3)]);
if (model.pythonReason) throw new Error(model.pythonReason);
"""
PEER = """
const { loadAndCompile, loadLiteRt, Tensor } = await import("@litertjs/core");
const fetching = fetch("model.tflite").then((file) => file.bytes());
const [bytes] = await Promise.all([fetching, loadLiteRt("litert/wasm/", { jspi: true })]);
const model = await loadAndCompile(bytes, { accelerator: "webnn" });
const outputs = await model.run([new Tensor(new Float32Array(128 * 128 * 3), [1, 128, 128, 3])]);
await Promise.all(outputs.map((tensor) => tensor.data()));
"""
ROUNDS = 7
HEAP = "python._module.HEAPU8.length"


async def in_new_page(
    browser: "Browser", files: Files, imports: Mapping[str, str], script: str, result: str
) -> Any:
    """The JavaScript `result` after `script`, in a page with nothing cached."""
    html = f'<!doctype html><script type="importmap">{json.dumps({"imports": imports})}</script>'
    with serve({**files, "index.html": html.encode()}) as url:
        page = await browser.new_page()
        await page.goto(url)
        value = await page.evaluate(
            f"async () => {{ const start = performance.now(); {script}; return {result} }}"
        )
        await page.close()
        return value


def _sites() -> dict[str, bytes]:
    return site.runtime() | site.under("bare", site.runtime(bytecode=False))


async def cold_starts(browser: "Browser", model: Path, peer: Files, imports: Mapping[str, str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        lw.load(model).export(folder)
        paths = (path for path in Path(folder).rglob("*") if path.is_file())
        exported = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
    files = {**_sites(), **peer, **site.under("exported", exported), "model.tflite": model}
    scripts = [OURS.replace("BACKEND", "webnn"), BARE, EXPORTED, PEER]
    times = [
        [await in_new_page(browser, files, imports, s, "performance.now() - start") for s in scripts]
        for _ in range(ROUNDS)
    ]
    ours, bare, without_python, theirs = map(statistics.median, zip(*times))
    script = sum(
        len(gzip.compress(exported[name]))
        for name in ("model.js", "webnn_bridge/engines/webnn.js", "webnn_bridge/engines/lists.js")
    )
    print(
        f"\nCold page to first result: {ours:.0f}, bare Pyodide with NumPy {bare:.0f}, ratio {ours / bare:.2f}"
    )
    print(f"Exported: {without_python:.0f}, LiteRT.js {theirs:.0f}, ratio {without_python / theirs:.2f}")
    print(f"Exported script: {script} bytes gzipped")


async def peak_heap(browser: "Browser", model: Path) -> None:
    """The heap never shrinks, so its size at the end is its peak."""
    operators = reader.read(model.read_bytes()).main.subgraph.reachable()
    weights = 4 * sum(
        t.data.size for t in {t for op in operators for t in op.inputs} if t and t.data is not None
    )
    files: Files = {**_sites(), "model.tflite": model}
    bare = await in_new_page(browser, files, {}, BARE, HEAP)
    for backend in "webnn", "numpy":
        extra = await in_new_page(browser, files, {}, OURS.replace("BACKEND", backend), HEAP) - bare
        print(
            f"Peak heap, {model.stem} on {backend}: {extra / 1e6:.0f} MB, {extra / weights:.2f} of its weights"
        )
