"""The speed suite on WebGPU. Counts hold on any adapter, and only a real one is timed."""

from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from benchmark import ours, peer, real_models, speed, starts
from benchmark.bench import Bench, Turn
from benchmark.cases import Disagreement
from benchmark.results import Bars, Fault, table
from litewebnn.hosting.probe import probe

_MOST_DISPATCHES = 1.1
_COUNTING = "name => import('./benchmark/page/counting.js').then((module) => module[name]())"


class _Counts(NamedTuple):
    """For one run. What it has `made` is buffers, bind groups and pipelines."""

    dispatches: int
    made: int
    shaders: int


async def _counted(call: Callable[[str], Awaitable[Any]], turn: Turn) -> _Counts:
    await call("startCounting")
    runs = len(await turn(1))
    dispatches, made, shaders = await call("stopCounting")
    return _Counts(dispatches // runs, -(-made // runs), shaders)


async def webgpu(bench: Bench) -> None:
    """the speed suite, WebGPU for both: dispatches, and on a real GPU times"""
    adapter = (await probe(bench.executable))["webgpu"]
    if isinstance(adapter, str):
        bench.results.faults.append(f"WebGPU: {adapter}")
        return
    await _dispatches(bench, adapter["name"])
    if adapter["isSoftware"]:
        print(f"\nWebGPU was not timed: the adapter ({adapter['name']}) is software.")
        return
    title = f"Speed suite, WebGPU for both, on {adapter['name']}"
    await speed.timed_suite(bench, title, speed.WEBGPU, Bars(0.8, float("inf"), 0.5))
    await starts.on_webgpu(bench)


async def _dispatches(bench: Bench, adapter: str) -> None:
    cases, rows = real_models.from_files(bench.files) or real_models.suite(), list[tuple[object, ...]]()
    async with ours.open_ours(bench) as page, peer.open_peer(page, peer.WEBGPU) as other:
        for name in bench.chosen(cases):
            with bench.results.noting_faults(name):
                case = cases[name]()
                prepared = await page.prepare("case", case, ours.WEBGPU)
                own = await _counted(lambda name: page.python.page.evaluate(_COUNTING, name), prepared.turn)
                case.check(prepared.answer, case.native("xnnpack")())
                if own.made:
                    raise Fault(f"litewebnn made {own.made} buffers, bind groups or pipelines in a run")
                try:
                    answer, note = await other.prepare(case), ""
                    theirs = await _counted(other.call, other.turn)
                except peer.PeerFailed as error:
                    rows.append((name, own.dispatches, "", own.shaders, "", str(error)))
                    continue
                try:
                    case.check(prepared.answer, answer)
                except Disagreement:
                    note = speed.WRONG
                rows.append((name, own.dispatches, theirs.dispatches, own.shaders, theirs.shaders, note))
                what = f"Dispatches of {name} over LiteRT.js's"
                bench.results.limit(what, own.dispatches / theirs.dispatches, _MOST_DISPATCHES)
    head = "Case", "Our dispatches", "LiteRT.js's", "Our shaders", "LiteRT.js's", "Note"
    table(f"WebGPU's work in a run, on {adapter}", head, rows)
