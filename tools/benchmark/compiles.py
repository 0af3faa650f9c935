"""How long a model takes from its file to its first result, once Python has started."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from statistics import geometric_mean, median

from playwright.async_api import Page

from benchmark.bench import Bench
from benchmark.checkouts import Checkout
from benchmark.real_models import SPEED_SUITE, path_of
from benchmark.results import table
from litewebnn.hosting.server import serve

_START = """async (files) => {
  const { startPython } = await import("./webnn_bridge/python.js");
  self.python = await startPython({ files });
  python.runPython("import compiles");
}"""
_CHAIN = "A chain of 600 nchw residual blocks"
_MOST_ROUNDS = 3
_BAR_OF_MODELS, _BAR_OF_CHAIN = 0.5, 0.3


@asynccontextmanager
async def _page_of(bench: Bench, checkout: Checkout, models: list[str]) -> AsyncIterator[Page]:
    files = {name: path_of(name) for name in models}
    files["compiles.py"] = Path(__file__).parent / "page/compiles.py"
    with serve({**checkout.runtime, **files, "index.html": b"<!doctype html>"}) as url:
        async with await bench.browser.new_page() as page:
            await page.goto(url)
            await page.evaluate(_START, [*files])
            await _time(page, "of_chain(20)")  # this imports the compiler, which counts as part of a start
            yield page


async def _time(page: Page, call: str) -> float:
    return float(await page.evaluate("code => python.runPythonAsync(code)", f"await compiles.{call}"))


async def compiles(bench: Bench) -> None:
    """the load, compile and first run of real models and of a long chain, on the kernels"""
    models = bench.chosen(SPEED_SUITE)
    calls = {name: f"of_file({name!r})" for name in models}
    calls |= dict.fromkeys(bench.chosen([_CHAIN]), "of_chain(600)")
    medians: dict[str, list[float]] = {}
    async with AsyncExitStack() as stack:
        pages = [await stack.enter_async_context(_page_of(bench, each, models)) for each in bench.checkouts]
        for name, call in calls.items():
            await bench.settle()
            rounds = range(min(bench.rounds, _MOST_ROUNDS))
            times = [[await _time(page, call) for page in pages] for _ in rounds]
            medians[name] = [median(column) for column in zip(*times)]
    title, head = "Load, compile and first run", ["Case", *(each.name for each in bench.checkouts)]
    if not bench.beside:
        table(title, head, ([name, round(ours)] for name, (ours,) in medians.items()))
        return
    ratios = {name: ours / theirs for name, (ours, theirs) in medians.items()}
    table(title, [*head, "Ratio"], ([name, *map(round, medians[name]), ratios[name]] for name in calls))
    if models:
        mean = geometric_mean(ratios[name] for name in models)
        bench.results.limit(f"{title} of real models, over {bench.beside.name}'s", mean, _BAR_OF_MODELS)
    if _CHAIN in ratios:
        bench.results.limit(f"{_CHAIN}, over {bench.beside.name}'s", ratios[_CHAIN], _BAR_OF_CHAIN)
