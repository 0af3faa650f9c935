"""The examples in the docs run, in a real browser."""

import re

import pytest

import litewebnn as lw
from litewebnn.cli.hosting import site
from litewebnn.cli.hosting.server import serve
from support.shared import ROOT, shared


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


def models_in(text):
    """The shared files that `text` names, other than those that it saves itself."""
    names = {*re.findall(r"\w+\.tflite", text)} - {*re.findall(r'save\("(\w+\.tflite)', text)}
    return {name: next(shared().glob(f"*/{name}")) for name in names}


@pytest.mark.parametrize("page", ["README.md", "docs/models.md", "docs/graphs.md", "docs/training.md"])
async def test_python_examples(python, page, tmp_path):
    source = "\n".join(examples(page, "python"))
    for name, path in models_in(source).items():
        (tmp_path / name).write_bytes(path.read_bytes())
    await python.page.mount(tmp_path)
    assert source and await python.page.run_script(source.encode(), [page]) == 0


async def check_page(browser, html, files):
    with serve({"index.html": f"<!doctype html>{html}".encode(), **files}, prefix="/my/site/") as url:
        page = await browser.new_page()
        await page.goto(url)
        await page.wait_for_function("document.body.textContent === '1.0'", timeout=60_000)
        await page.close()


@pytest.mark.parametrize("html", examples("docs/pages.md", "html"), ids=["in a worker", "on the page"])
async def test_page_examples(browser, html):
    (script,) = examples("docs/pages.md", "python")
    await check_page(browser, html, site.runtime() | {"app.py": script.encode(), **models_in(script)})


async def test_export_example(browser, tmp_path):
    lw.load(shared("models/hello_world_f32.tflite")).export(tmp_path / "sine")
    files = {path.relative_to(tmp_path).as_posix(): path for path in tmp_path.rglob("*")}
    await check_page(browser, *examples("docs/export.md", "html"), files)
