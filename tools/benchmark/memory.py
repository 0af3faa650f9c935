"""What a model adds to the resident memory of the browser's processes."""

import asyncio
from collections.abc import Awaitable, Callable
from math import prod
from typing import Any, NamedTuple

import psutil

import litewebnn as lw
from benchmark import language
from benchmark.bench import Bench
from benchmark.network import Network
from benchmark.ours import MODEL_URL, Ours, open_ours
from benchmark.results import table
from litewebnn.hosting.chromium import launch
from litewebnn.hosting.server import Files, serve

_MIB = 1 << 20
_WIDTH, _LAYERS = 2048, 8
_REPEATS = 12
_SECONDS_BETWEEN_SAMPLES, _SECONDS_TO_SETTLE = 0.005, 2


class Footprint(NamedTuple):
    """A script's result, and the bytes that all of a browser's processes held: at most, and once it was over."""

    result: Any
    peak: int
    settled: int


async def footprint(executable: str, files: Files, script: str) -> Footprint:
    """Run the body of an async function of JavaScript in a new browser, and sample its resident memory meanwhile."""
    with serve({**files, "index.html": b"<!doctype html>"}) as url:
        async with launch(executable) as browser, await browser.new_page() as page:
            await page.goto(url)
            found = await (await browser.new_browser_cdp_session()).send("SystemInfo.getProcessInfo")
            processes = [psutil.Process(process["id"]) for process in found["processInfo"]]

            def resident() -> int:
                return sum(process.memory_info().rss for process in processes)

            running, peak = asyncio.create_task(page.evaluate(f"async () => {{ {script} }}")), 0
            while not running.done():
                await asyncio.sleep(_SECONDS_BETWEEN_SAMPLES)
                peak = max(peak, resident())
            await page.request_gc()
            await asyncio.sleep(_SECONDS_TO_SETTLE)
            return Footprint(running.result(), peak, resident())


async def memory(bench: Bench) -> None:
    """the memory that --llm adds to the browser, and that many shapes and compiles add"""
    rows: list[tuple[str, float, float]] = []

    async def measure(name: str, most: float, work: Callable[[Ours], Awaitable[object]]) -> None:
        # In a browser that has run other things, what they free meanwhile would be taken off.
        async with bench.in_new_browser() as fresh, open_ours(fresh) as page:
            with bench.results.noting_faults(name):
                before = await _resident(fresh, page)
                await work(page)
                rows.append((f"MiB added by {name}", (await _resident(fresh, page) - before) / _MIB, most))

    if path := language.chosen(bench):
        case = language.case_of(path)
        inputs = lw.load(case.data).signatures["decode"].inputs
        cache = sum(prod(x.shape) * x.dtype.itemsize for x in inputs if x.name in case.carried)
        most = (3 * len(case.data) + cache) / _MIB
        await measure(f"{path.stem} with both signatures", most, lambda page: page.prepare("llm", case, {}))

    repeats = (
        f"{_LAYERS * _WIDTH**2 // _MIB} MiB of int8 weights, {_REPEATS} batch sizes and {_REPEATS} compiles"
    )
    backends = {f"{repeats}, by default": "auto", f"{repeats}, on the fallback": "numpy"}
    for name in bench.chosen(backends):

        async def repeat(page: Ours, backend: str = backends[name]) -> None:
            page.python.files[MODEL_URL] = _dense_layers()
            await page.call("runs.at_many_sizes", MODEL_URL, backend, _REPEATS)

        await measure(name, 160.0, repeat)

    table("Memory", ("What", "Measured", "At most"), rows)
    for row in rows:
        bench.results.limit(*row)


def _dense_layers() -> bytes:
    n = Network("dynamic-range")
    x = n.input(1, _WIDTH, shapeSignature=[-1, _WIDTH])
    for _ in range(_LAYERS):
        x = n.dense(x, _WIDTH, _WIDTH)
    return n.case(x).data


async def _resident(bench: Bench, page: Ours) -> int:
    """The resident bytes, after both languages have collected their garbage."""
    await page.call("runs.collect")
    await page.python.page.request_gc()
    await bench.settle()
    return sum(psutil.Process(process["id"]).memory_info().rss for process in await bench.processes())
