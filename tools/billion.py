"""Runs a generated language model with a billion 4-bit weights in a page, from Python and as an export.

Each reads a prompt and then decodes 20 given tokens, whose logits must be near LiteRT's. It takes minutes.
"""

import asyncio
import json
import os
import tempfile
import time
from base64 import b64decode
from importlib import import_module
from pathlib import Path

import numpy as np

import litewebnn as lw
import webnn_browser
from benchmark.chat import NO_MODEL
from benchmark.helpers import ROOT, language_models, oracle
from benchmark.memory import footprint
from benchmark.results import table
from litewebnn.hosting import site
from litewebnn.hosting.server import Files, Folder

generated_llm, exports = import_module("support.generated_llm"), import_module("support.exports")

_FROM_PYTHON = """
const { startPython } = await import("./webnn_bridge/python.js");
const python = await startPython({ files: ["language_models.py"] });
return JSON.parse(await python.runPythonAsync(`
import base64, json, js, language_models, litewebnn as lw
model = await lw.fetch("model.tflite")
carry = language_models.cache_of(model)
decode = await model.compile(signature="decode", carry=carry)
prefill = await model.compile(signature="prefill_8", carry=carry, state=decode.state)
logits, times = [], []
for name, inputs in language_models.fed_calls(model):
    outputs = await (decode if name == "decode" else prefill).run(inputs)
    logits += [base64.b64encode(y.tobytes()).decode() for y in outputs.values()]
    times.append(js.performance.now())
json.dumps({"logits": logits, "times": times})
`));
"""
_AS_AN_EXPORT = """
self.model = await (await import("./exported/model.js")).load();
const [logits, times] = [[], []];
for (const call of CALLS) {
    const [outputs] = await (RUN)([call]);
    logits.push(...outputs.map((output) => output[2]));
    times.push(performance.now());
}
return { logits, times };
"""


async def main(folder: Path) -> None:
    executable = os.environ.get("LITEWEBNN_BROWSER") or await webnn_browser.find()
    (path := folder / "model.tflite").write_bytes(generated_llm.generated(generated_llm.BILLION))
    size = path.stat().st_size
    print(f"{generated_llm.BILLION.weights:,} weights in a file of {size / 1e6:.0f} MB", flush=True)
    expected, _ = language_models.litert_logits(path.read_bytes(), "builtin")

    model, started = lw.load(path), time.monotonic()
    assert model.export(folder / "exported", carry=language_models.cache_of(model)) is None
    print(f"exported in {time.monotonic() - started:.0f} s", flush=True)
    calls = json.dumps(exports.encoded(language_models.fed_calls(model)))
    files: Files = {
        **site.runtime(),
        **Folder(folder),
        "language_models.py": ROOT / "tests/support/language_models.py",
    }
    ways = {
        "From Python": (_FROM_PYTHON, NO_MODEL),
        "As an export": (_AS_AN_EXPORT.replace("RUN", exports.RUN).replace("CALLS", calls), ""),
    }
    rows = []
    for way, (script, idle) in ways.items():
        before, run = await footprint(executable, files, idle), await footprint(executable, files, script)
        logits = [np.frombuffer(b64decode(y), np.float32).reshape(1, 1, -1) for y in run.result["logits"]]
        oracle.assert_quantized_close(logits, expected, expected, [0] * len(expected))
        error = np.linalg.norm(np.subtract(logits, expected)) / np.linalg.norm(expected)
        times, added = run.result["times"][1:], run.peak - before.settled
        token = round(np.median(np.diff(times)))
        rows.append((way, times[0] / 1000, token, round(added / 1e6), added / size, f"{error:.1%}"))
    head = (
        "Way",
        "To the first token, s",
        "A token, ms",
        "MB added at the peak",
        "Over the file",
        "From LiteRT",
    )
    table("A billion 4-bit weights", head, rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(scratch)))
