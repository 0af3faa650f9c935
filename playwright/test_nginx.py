"""Debian's nginx, with its own table of types, serves all that the commands write."""

import re

import pytest

import litewebnn as lw
from litewebnn.cli import main
from support.hosts import nginx
from support.shared import ROOT
from support.tiny_files import counting_to_five
from support.visiting import opened_isolated, settled

EXPORTED = """async () => {
    const model = await (await import("./model.js")).load();
    return Object.values(await model.run([new Float32Array([0])])).map(({ data }) => [...data]);
}"""


@pytest.fixture(scope="module")
def public(tmp_path_factory):
    folder = tmp_path_factory.mktemp("public")
    assert main(["site", str(folder), "--demo", "--jupyterlite"]) == 0
    assert lw.load(counting_to_five().bytes()).export(folder) is None
    return folder


async def test_the_demos_and_the_notebooks(browser, public):
    with nginx(public) as url:
        async with await browser.new_page() as page:
            page.set_default_timeout(120_000)
            await opened_isolated(page, f"{url}faces/")
            await settled(page)
            assert await page.inner_text("#backend") == "WebNN"

            await page.goto(f"{url}jupyter/lab/index.html?path=1-run-a-model.ipynb")
            await page.wait_for_function(
                "globalThis.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'"
            )
            await page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
            cells = await page.evaluate("jupyterapp.shell.currentWidget.model.toString()")
            assert "The same best guess: True" in cells, cells
            assert not await page.evaluate("crossOriginIsolated")
            await page.wait_for_function(
                "navigator.serviceWorker.controller?.scriptURL.includes('/jupyter/')"
            )
            await opened_isolated(page, url)


async def test_the_headers_of_the_docs(browser, public):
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


async def test_an_export_even_with_no_type_for_webassembly(browser, public):
    with nginx(public, without="wasm") as url:
        async with await browser.new_page(service_workers="block") as page:
            answer = await page.request.head(f"{url}pyodide/pyodide.asm.wasm")
            assert answer.headers["content-type"] == "application/octet-stream"
            await page.goto(url)
            assert await page.evaluate(EXPORTED) == [[5]]
