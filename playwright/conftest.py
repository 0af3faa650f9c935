import inspect
import io
import os
import shlex
import textwrap
import zipfile
from contextlib import asynccontextmanager, nullcontext
from functools import cache

import pytest
from PIL import Image

import litewebnn as lw
import webnn_browser
from litewebnn.cli import parsed
from litewebnn.cli.commands import common
from litewebnn.hosting import chromium
from litewebnn.hosting.page import PythonPage, served, write_output
from support import other_browsers, tabs
from support.shared import ROOT, shared

PREAMBLE = "import asyncio, numpy as np, litewebnn as lw\n"
V8_FLAGS = "--wasm-tiering-budget=500000000 --no-wasm-inlining --no-maglev --single-threaded-gc"
"""Most pages here are gone before optimizing Pyodide would pay, and that takes half of their processor time."""


@cache
def support_archive():
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for path in ROOT.glob("tests/support/**/*.py"):
            archive.write(path, path.relative_to(ROOT / "tests"))
    return data.getvalue()


async def add_support(page):
    """As one download, since a hundred take a third of a page's start."""
    page.files["support.zip"] = support_archive()
    await page.page.evaluate(
        "async () => harness.python.unpackArchive(await (await fetch('support.zip')).arrayBuffer(), 'zip')"
    )


class Python:
    """`await python(function, *args)` runs an async function of a test in the page, with `support` at hand."""

    def __init__(self, page):
        self.page = page

    def __call__(self, function, *args):
        if function.__module__.startswith("support."):
            source = f"from {function.__module__} import {function.__name__}"
        else:
            source = PREAMBLE + textwrap.dedent(inspect.getsource(function))
        return self.page.call(source, function.__name__, *args)

    async def start(self):
        await self.page.start()
        await add_support(self.page)

    async def reload(self):
        await self.page.page.reload()
        await self.start()


@pytest.fixture(scope="session")
def fresh_python():
    """`async with fresh_python(browser)` gives a newly loaded page, for a test that changes or breaks it.

    With `isolated=False` it can have no threads.
    """
    with served() as (url, runtime):
        name = url.rpartition("/")[2]

    @asynccontextmanager
    async def python_in(browser, isolated=True):
        async with tabs.new_tab(browser, files := dict(runtime), isolated) as (tab, url):
            await tab.expose_function("writeOutput", write_output)
            await tab.goto(url + name)
            await (python := Python(PythonPage(tab, files))).start()
            yield python

    return python_in


@pytest.fixture(scope="session")
async def webnn_executable(tmp_path_factory):
    found = await webnn_browser.find()
    if os.name == "nt":
        return found
    script = tmp_path_factory.mktemp("browser") / "start"
    script.write_text(f'#!/bin/sh\nexec {shlex.quote(found)} --js-flags="{V8_FLAGS}" "$@"\n')
    script.chmod(0o755)
    return str(script)


@pytest.fixture(scope="session")
def launch(tmp_path_factory):
    """Starts a browser for `support.tabs`. Its fake camera plays a film in which a face jumps between two places."""
    film, frames = tmp_path_factory.mktemp("camera") / "film.mjpeg", []
    for left in 0, 128:
        frame = Image.new("RGB", (640, 480))
        frame.paste(Image.open(ROOT / "web/common/astronaut.jpg"), (left, 0))
        frame.save(jpeg := io.BytesIO(), "JPEG")
        frames += [jpeg.getvalue()] * 12
    film.write_bytes(b"".join(frames))
    camera = [
        "--use-fake-device-for-media-stream",
        "--use-fake-ui-for-media-stream",
        f"--use-file-for-fake-video-capture={film}",
    ]

    return lambda executable, flags=chromium.WEBNN_FLAGS: chromium.launch(
        executable, [*flags, *camera, *tabs.FLAGS]
    )


@pytest.fixture(scope="session")
async def browser(launch, webnn_executable):
    """A browser with real WebNN."""
    async with launch(webnn_executable) as started:
        yield started


@pytest.fixture(scope="session")
async def browser_without_webnn(launch, webnn_executable):
    async with launch(webnn_executable, chromium.NO_WEBNN_FLAGS) as started:
        yield started


@pytest.fixture(scope="session")
async def browser_that_refuses(launch):
    """A browser that has `navigator.ml` but no backend, as Debian's Chromium does."""
    for executable in ["/usr/bin/chromium", *chromium.installed()]:
        if await webnn_browser.webnn_state(executable) == "refuses":
            async with launch(executable) as started:
                yield started
            return
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("needs Debian's Chromium")


@pytest.fixture(scope="module")
async def python(browser, fresh_python):
    async with fresh_python(browser) as runner:
        yield runner


@pytest.fixture
def cli(python, monkeypatch, capsys, tmp_path):
    """Runs a command line, and gives what it printed. It works in the module's page, and starts no browser."""
    monkeypatch.setattr(common, "launch", nullcontext)
    monkeypatch.setattr(common, "open_page", lambda _: nullcontext(python.page))
    monkeypatch.chdir(tmp_path)

    async def run(*line):
        args = parsed([*map(str, line)])
        status = args.command.main(args)
        assert not (await status if inspect.isawaitable(status) else status)
        return capsys.readouterr().out

    return run


@pytest.fixture(params=["WebNN", "NumPy"])
def visitor(request, browser, browser_without_webnn):
    """A browser with WebNN, and then one without, each with the name of the backend that a page should use there."""
    return (browser if request.param == "WebNN" else browser_without_webnn), request.param


@pytest.fixture(scope="module", params=other_browsers.LAUNCHERS)
def other_browser(request):
    """Firefox, and then WebKit. Neither has WebNN."""
    with other_browsers.launch(request.param) as started:
        yield started


@pytest.fixture(scope="module")
async def other_python(other_browser):
    """As `python`, in an isolated page of each of those."""
    with served() as (url, files):
        async with other_browser.open(url) as tab:
            await tab.evaluate("() => { globalThis.writeOutput = async () => {} }")
            await (page := PythonPage(tab, files)).start()
            await add_support(page)
            yield Python(page)


@pytest.fixture(scope="session")
def exported(tmp_path_factory):
    """Gives the folder of a shared model's export."""

    @cache
    def export(name):
        folder = tmp_path_factory.mktemp("export")
        assert lw.load(shared(name)).export(folder) is None
        return folder

    return export
