"""A site with all that the commands write: its notebooks run offline, and Debian's nginx serves it as it comes."""

import base64
import re
from contextlib import AsyncExitStack

import pytest

import litewebnn as lw
from litewebnn.cli import main
from litewebnn.hosting.server import Folder
from support.hosts import nginx
from support.shared import ROOT
from support.tiny_files import counting_to_five
from support.visiting import opened_isolated, settled, visit

EXPORTED = """async () => {
    const model = await (await import("./model.js")).load();
    return Object.values(await model.run([new Float32Array([0])])).map(({ data }) => [...data]);
}"""
IS_READY = """(path) => {
    const { context, sessionContext } = globalThis.jupyterapp?.shell.currentWidget ?? {};
    return context?.path === path && sessionContext?.session?.kernel?.status === "idle";
}"""
SHOWS_ITS_PICTURES = """async () => {
    const images = [...jupyterapp.shell.currentWidget.node.querySelectorAll(".jp-OutputArea img")];
    await Promise.all(images.map((image) => image.decode()));
    return images.length && images.every((image) => image.naturalWidth);
}"""
OUTPUTS = """() => jupyterapp.shell.currentWidget.model.toJSON().cells
    .filter(cell => cell.cell_type === "code").map(cell => cell.outputs)"""
START_A_CELL = """async (source) => {
    await jupyterapp.commands.execute("notebook:insert-cell-below");
    globalThis.cell = jupyterapp.shell.currentWidget.content.activeCell;
    cell.model.sharedModel.setSource(source);
    globalThis.hasEnded = false;
    jupyterapp.commands.execute("notebook:run-cell").finally(() => (hasEnded = true));
}"""


@pytest.fixture(scope="module")
def public(tmp_path_factory):
    folder = tmp_path_factory.mktemp("my site")
    assert main(["site", str(folder), "--jupyterlite"]) == main(["site", str(folder), "--demo"]) == 0
    assert lw.load(counting_to_five().bytes()).export(folder) is None
    return folder


@pytest.fixture(scope="module")
async def lab(public):
    """`await lab(browser, notebook)` gives a page that shows it. Each browser loads JupyterLab once."""
    pages = {}

    async def opened(browser, notebook):
        if browser in pages:
            opening = "async (path) => { await jupyterapp.commands.execute('docmanager:open', { path }) }"
            await pages[browser].evaluate(opening, f"{notebook}.ipynb")
        else:
            path = f"jupyter/lab/index.html?path={notebook}.ipynb"
            pages[browser] = await visits.enter_async_context(visit(browser, Folder(public), path))
        await pages[browser].wait_for_function(IS_READY, arg=f"{notebook}.ipynb")
        return pages[browser]

    async with AsyncExitStack() as visits:
        yield opened


async def run_all(page, notebook):
    """What each code cell showed, as text: its markup if it has any."""
    await page.wait_for_function(IS_READY, arg=f"{notebook}.ipynb")
    assert not await page.evaluate("crossOriginIsolated")  # or the kernel may hang as it starts
    await page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
    cells = await page.evaluate(OUTPUTS)
    assert await page.evaluate(SHOWS_ITS_PICTURES)
    shown = []
    for outputs in cells:
        assert not [
            output for output in outputs if output["output_type"] == "error" or output.get("name") == "stderr"
        ]
        parts = (output.get("text") or min(output["data"].items())[1] for output in outputs)
        shown.append("".join("".join(part) for part in parts))
    return shown


def placed(report, backend):
    return re.search(
        r"<b>[1-9]\d* nodes on WebNN, 0 on NumPy"
        if backend == "WebNN"
        else "<b>0 nodes on WebNN.*navigator.ml",
        report,
    )


def check_the_first_notebook(shown, backend):
    task, model, report, _, face, profile, interpreter = shown
    assert "face at (" in task and ">face 0." in task and task.count("<circle") == 6
    assert "<code>regressors</code>" in model and placed(report, backend) and "simd" in profile
    assert [*map(int, re.search(r"at \[ ?(\d+)\. +(\d+)", face).groups())] == pytest.approx(
        [225, 125], abs=12
    )
    assert "<rect" in face and "data:image/png" in face and interpreter == "The same best guess: True\n"


async def test_run_a_model(lab, browser_without_webnn):
    page = await lab(browser_without_webnn, name := "1-run-a-model")
    check_the_first_notebook(await run_all(page, name), "NumPy")


async def test_build_a_graph(lab, browser):
    graph, report, edges, error, saved = await run_all(await lab(browser, name := "2-build-a-graph"), name)
    assert b">Sobel<" in base64.b64decode(re.search('base64,(.*?)"', graph)[1]) and placed(report, "WebNN")
    assert (
        "data:image/png" in edges and "takes 1 channels" in error and saved == "The saved file agrees: True\n"
    )


async def test_train_and_fine_tune(lab, visitor):
    browser, backend = visitor
    shown = await run_all(await lab(browser, name := "3-train-and-fine-tune"), name)
    tensor, training, painting, module, tuning, verdict = shown
    first, last = map(float, re.search(r"fell from (\S+) to (\S+)", training).groups())
    assert "float64[3, 6]" in tensor and "frozen" in module and "data:image/png" in painting
    assert (
        last < first / 10
        and "400 of 400" in training
        and "<polyline" in training
        and placed(training, backend)
    )
    assert "60 of 60" in tuning and int(re.match(r"Right on (\d+) of 20", verdict)[1]) >= 18


async def test_stop_ends_a_training_loop(lab, browser):
    """One loop awaits compiled steps, and the other never lets the event loop run."""
    page = await lab(browser, "2-build-a-graph")

    async def output_of(source, stop=False):
        await page.evaluate(START_A_CELL, source)
        if stop:
            await page.wait_for_function(
                "cell.node.querySelector('.jp-OutputArea').textContent.includes('began')"
            )
            await page.click("[data-command='notebook:interrupt-kernel']:visible")
        await page.wait_for_function("globalThis.hasEnded")
        return await page.evaluate("JSON.stringify(cell.model.toJSON().outputs)")

    await output_of("import numpy as np, litewebnn as lw")
    await output_of("net = lw.nn.Linear(1, 1); sgd = lw.optim.SGD(net.parameters()); x = np.ones((1, 1))")
    compiled = """async with lw.compile_step(lambda: net(x).sum(), sgd) as step:
    while True:
        await step()
        if sgd.step_count == 1: print("began")"""
    eager = "print('began')\nwhile True: net.zero_grad(); net(x).sum().backward(); sgd.step()"
    for loop in compiled, eager:
        assert "KeyboardInterrupt" in await output_of(loop, stop=True)
        assert "it goes on" in await output_of("net.weight.numpy(); print('it goes on')")


async def test_nginx_serves_the_demos_and_the_notebooks(browser, public):
    with nginx(public) as url:
        async with await browser.new_page() as page:
            page.set_default_timeout(120_000)
            await opened_isolated(page, f"{url}faces/")
            await settled(page)
            assert await page.inner_text("#backend") == "WebNN"

            await page.goto(f"{url}jupyter/lab/index.html?path=1-run-a-model.ipynb")
            check_the_first_notebook(await run_all(page, "1-run-a-model"), "WebNN")
            await page.wait_for_function(
                "navigator.serviceWorker.controller?.scriptURL.includes('/jupyter/')"
            )
            await opened_isolated(page, url)


async def test_nginx_with_the_headers_of_the_docs(browser, public):
    headers = re.search(r"```text\n(location.*?)```", (ROOT / "docs/pages.md").read_text("utf-8"), re.DOTALL)[
        1
    ]
    with nginx(public, more=headers) as url:
        async with await browser.new_page(service_workers="block") as page:
            page.set_default_timeout(120_000)
            await page.goto(f"{url}faces/")
            await settled(page)
            assert await page.workers[0].evaluate("crossOriginIsolated")
            answer = await page.request.head(f"{url}jupyter/lab/index.html")
            assert answer.ok and "cross-origin-embedder-policy" not in answer.headers


async def test_nginx_serves_an_export_even_with_no_type_for_webassembly(browser, public):
    with nginx(public, without="wasm") as url:
        async with await browser.new_page(service_workers="block") as page:
            answer = await page.request.head(f"{url}pyodide/pyodide.asm.wasm")
            assert answer.headers["content-type"] == "application/octet-stream"
            await page.goto(url)
            assert await page.evaluate(EXPORTED) == [[5]]
