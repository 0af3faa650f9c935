"""A cold page with Python that loads a language model and asks it a question: its wait, and its peak of memory."""

from math import prod

import litewebnn as lw
from benchmark import language
from benchmark.bench import Bench
from benchmark.memory import footprint
from benchmark.results import table
from benchmark.starts import waits_beside
from litewebnn.hosting.server import Files

_MODEL = "model.litertlm"
_SCRIPT = """
const { startPython } = await import("./webnn_bridge/python.js");
self.python = await startPython({ files: %s });
await python.runPythonAsync(`
import litewebnn as lw
%s
`);
"""
_ASK = """
task = await lw.tasks.load(%s)
answer = await task("What is the capital of France?", max_tokens=1)
assert task.latest.ids, answer
"""
NO_MODEL = _SCRIPT % ([], "")
_AS_A_FILE = _SCRIPT % ([_MODEL], _ASK % repr(_MODEL))
_WAYS = {"by lw.fetch": _SCRIPT % ([], _ASK % f"await lw.fetch({_MODEL!r})"), "as a file": _AS_A_FILE}
_BAR_OF_WAIT, _BAR_OF_PEAK = 0.55, 2.5


async def token(bench: Bench) -> None:
    """the time from a cold page with Python to the first token of --llm"""
    if path := language.chosen(bench):
        title = f"A cold page with Python to the first token of {path.stem}"
        await waits_beside(bench, title, {_MODEL: path}, _AS_A_FILE, _BAR_OF_WAIT)


async def peak(bench: Bench) -> None:
    """the peak of the browser's memory up to the first token of --llm"""
    if not (path := language.chosen(bench)):
        return
    inputs = lw.load(path).signatures["decode"].inputs
    cache = sum(prod(x.shape) * x.dtype.itemsize for x in inputs if x.name.startswith("kv_cache"))
    rows = []
    for checkout in bench.checkouts:
        files: Files = {**checkout.runtime, _MODEL: path}
        idle = (await footprint(bench.executable, files, NO_MODEL)).settled
        for way, script in _WAYS.items():
            added = (await footprint(bench.executable, files, script)).peak - idle
            ratio = (added - cache) / path.stat().st_size
            rows.append((checkout.name, way, round(added / 1e6), ratio))
            if checkout is not bench.beside:
                what = f"The peak memory of {path.stem} {way}, beyond its cache, over its file's size"
                bench.results.limit(what, ratio, _BAR_OF_PEAK)
    head = "Checkout", "Loaded", "MB added at the peak", "Beyond the cache, over the file"
    table(f"The peak memory of {path.stem}", head, rows)
