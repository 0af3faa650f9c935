"""Where a real GPU is faster than the kernels, and whether `auto` takes it only there."""

from contextlib import AsyncExitStack

from benchmark import language, ours, real_models
from benchmark.bench import SHORT_TURN_MS, Bench
from benchmark.cases import Case
from benchmark.results import table
from litewebnn.hosting.probe import probe

_COUNTS = 1, 2, 4, 8
_SIDES = {"backend": ["webgpu", "numpy"]}, *map(ours.on_threads, _COUNTS)
_TRIAL_MS = 3000
"""How long `auto` runs before its choice is read."""
_Found = dict[str, tuple[list[float], list[int]]]
"""For each case, the time of each side, and the counts of threads at which `auto` has moved to the GPU."""


async def beside_kernels(bench: Bench) -> None:
    """on a real GPU: the shared models and --llm on WebGPU, beside our kernels on 1, 2, 4 and 8 threads"""
    adapter = (await probe(bench.executable))["webgpu"]
    if isinstance(adapter, str) or adapter["isSoftware"]:
        print("\nWebGPU was not timed beside the kernels: this browser has no real adapter.")
        return
    cases = real_models.from_files(bench.files) or real_models.suite() | real_models.others()
    found: _Found = {}
    async with ours.open_ours(bench) as page:
        await page.python.page.evaluate("delete Navigator.prototype.ml")  # or `auto` would take WebNN
        for name in bench.chosen(cases):
            with bench.results.noting_faults(name):
                case = cases[name]()
                sides = await _prepared([page] * len(_SIDES), case)
                times = await bench.medians([each.turn for each in sides], SHORT_TURN_MS, threaded=True)
                found[name] = times, [count for count in _COUNTS if await _auto_moves(page, case, count)]
    if path := language.chosen(bench):
        async with AsyncExitStack() as stack:
            pages = [await stack.enter_async_context(ours.open_ours(bench)) for _ in _SIDES]
            with bench.results.noting_faults(path.stem):
                case = language.case_of(path)
                parts = await language.medians(bench, case, await _prepared(pages, case))
                found |= {f"{path.stem}, {name}": (times, []) for name, times in parts.items()}
    _report(bench, found, adapter["name"])


def _report(bench: Bench, found: _Found, adapter: str) -> None:
    order = sorted(found.items(), key=lambda each: -each[1][0][1])
    rows = ((name, *times, ", ".join(map(str, moved))) for name, (times, moved) in order)
    head = "Case", "WebGPU", *(f"Kernels, {count}" for count in _COUNTS), "Threads that auto leaves"
    table(f"WebGPU beside the kernels' threads, on {adapter}", head, rows)
    ratios = [
        (on_gpu / ms, f"{name}, {count} threads")
        for name, ((on_gpu, *on_cpu), moved) in found.items()
        for count, ms in zip(_COUNTS, on_cpu)
        if count in moved
    ]
    for ratio, worst in sorted(ratios)[-1:]:
        bench.results.limit(f"WebGPU over the kernels where auto takes it, at worst ({worst})", ratio, 1)


async def _prepared(pages: list[ours.Ours], case: Case) -> list[ours.Prepared]:
    sides = [await page.prepare(str(i), case, own) for i, (page, own) in enumerate(zip(pages, _SIDES))]
    case.check(sides[0].answer, sides[1].answer)
    return sides


async def _auto_moves(page: ours.Ours, case: Case, threads: int) -> bool:
    await (await page.prepare("auto", case, {"threads": threads})).turn(_TRIAL_MS)
    return bool((await page.call("runs.placement", "auto"))["on WebGPU"])
