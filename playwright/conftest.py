import inspect
import io
import os
import shlex
import textwrap
import zipfile
from collections import defaultdict
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext, suppress
from functools import cache
from itertools import chain

import pytest
from playwright import async_api as playwright

import litewebnn as lw
import webnn_browser
from litewebnn.cli import parsed
from litewebnn.cli.commands import common
from litewebnn.hosting import chromium
from litewebnn.hosting.page import PythonPage, open_page, served
from support import other_browsers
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

    async def clear(self):
        """Leave a blank page, with nothing running and nothing in the site's storage."""
        tab = self.page.page
        await tab.reload()
        debugger = await tab.context.new_cdp_session(tab)
        everything = {"origin": await tab.evaluate("origin"), "storageTypes": "all"}
        await debugger.send("Storage.clearDataForOrigin", everything)
        await debugger.detach()


@pytest.fixture(scope="session")
async def fresh_python():
    """`async with fresh_python(browser)` gives a newly loaded page, for a test that changes or breaks it.

    With `isolated=False` it can have no threads. A tab that a test has left in good order is emptied and reloaded for
    the next, since it keeps the machine code that the browser has made of Pyodide.
    """
    idle, crashed = defaultdict(list), set()

    @asynccontextmanager
    async def python_in(browser, isolated=True):
        if idle[browser, isolated]:
            python, closing = idle[browser, isolated].pop()
            await python.start()
        else:
            closing = AsyncExitStack()
            python = Python(await closing.enter_async_context(open_page(browser, isolated=isolated)))
            python.page.page.on("crash", lambda _: crashed.add(python))
            await add_support(python.page)
        async with closing:
            yield python
            if python not in crashed:
                await python.clear()
                idle[browser, isolated].append((python, closing.pop_all()))

    yield python_in
    for _, closing in chain(*idle.values()):
        with suppress(playwright.Error):  # its browser has closed first
            await closing.aclose()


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
async def browser(webnn_executable):
    """A browser with real WebNN."""
    async with chromium.launch(webnn_executable) as started:
        yield started


@pytest.fixture(scope="session")
async def browser_without_webnn(webnn_executable):
    async with chromium.launch(webnn_executable, flags=chromium.NO_WEBNN_FLAGS) as started:
        yield started


@pytest.fixture(scope="session")
async def browser_that_refuses():
    """A browser that has `navigator.ml` but no backend, as Debian's Chromium does."""
    for executable in ["/usr/bin/chromium", *chromium.installed()]:
        if await webnn_browser.webnn_state(executable) == "refuses":
            async with chromium.launch(executable) as started:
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


@pytest.fixture(scope="session", params=["WebNN", "NumPy"])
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
