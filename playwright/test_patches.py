"""Each fault of a stock Pyodide that we patch or work around. `browser/patches.py` lists the patches.

A test that fails after an upgrade of Pyodide means that its patch can go.
"""

import urllib.request

import pytest

from litewebnn.hosting import site
from litewebnn.hosting.downloads import PYODIDE
from litewebnn.hosting.server import serve
from support.hosts import nginx

START = """async () => {
    self.loadPyodide = (await import("./pyodide/pyodide.mjs")).loadPyodide;
    self.python = await loadPyodide();
}"""


@pytest.fixture(scope="module")
async def stock(browser):
    """A page whose Pyodide has been started by its own loader, and has no litewebnn."""
    runtime = site.runtime()
    broken = {f"broken/{name.partition('/')[2]}": data for name, data in runtime.items()}
    broken |= {"broken/pyodide.asm.wasm": b"no WebAssembly"}
    with serve(runtime | broken | {"index.html": b"<!doctype html>"}) as url:
        async with await browser.new_page() as page:
            await page.goto(url)
            await page.evaluate(START)
            yield page


def run(page, source):
    return page.evaluate("source => python.runPythonAsync(source)", source)


async def test_a_failed_task_is_a_reference_cycle(stock):
    source = """
import asyncio, gc, weakref

class Model: pass

async def fail(model):
    raise ValueError

gc.disable()
task = asyncio.ensure_future(fail(model := Model()))
task.add_done_callback(lambda task: task.exception())
await asyncio.wait([task])
held = weakref.ref(model)
del task, model
for _ in range(3):
    await asyncio.sleep(0)
held() is not None
"""
    assert await run(stock, source)


async def test_a_rejection_that_is_no_error_never_ends_an_await(stock):
    """`webnn_bridge/rejections.js` converts those of our own calls."""
    source = """
import asyncio, js

reasons = "'words'", "new QuotaExceededError('full')", "new Error('the last')"
futures = [js.Function(f"return Promise.reject({reason})")() for reason in reasons]
await asyncio.wait(futures[-1:])
str([future.done() for future in futures])
"""
    assert await run(stock, source) == "[False, False, True]"


async def test_finding_a_module_asks_for_the_status_of_its_file(stock):
    source = """
import importlib.machinery, pathlib, posix, site
from unittest.mock import patch

pathlib.Path(folder := site.getsitepackages()[0], "sought.pyc").touch()
importlib.invalidate_caches()
with patch.object(posix, "stat", wraps=posix.stat) as stat:
    assert importlib.machinery.PathFinder.find_spec("sought", [folder])
any("sought" in call.args[0] for call in stat.mock_calls)
"""
    assert await run(stock, source)


async def test_webassembly_comes_from_beside_the_script_and_its_failure_is_only_logged(stock):
    start = """() => {
        self.hasEnded = false;
        loadPyodide({ indexURL: "broken/" }).finally(() => (self.hasEnded = true));
    }"""
    async with stock.expect_console_message(lambda message: "instantiation failed" in message.text):
        await stock.evaluate(start)
    assert not await stock.evaluate("hasEnded")


async def test_a_wheel_that_does_not_come_is_only_logged(stock):
    assert await stock.evaluate("python.loadPackage('./absent-1.0-py3-none-any.whl')") == []


async def test_the_file_system_reports_neither_where_a_write_went_nor_a_truncation(stock):
    change = """() => {
        const { FS } = python;
        const [file, reports] = [FS.open("/tmp/changed", "w"), []];
        FS.trackingDelegate = new Proxy({}, { get: (_, name) => (...args) => reports.push([name, ...args]) });
        FS.write(file, new Uint8Array(2), 0, 2, 5);
        FS.ftruncate(file.fd, 3);
        FS.trackingDelegate = {};
        return reports;
    }"""
    assert await stock.evaluate(change) == [["onWriteToFile", "/tmp/changed", 2]]


def test_the_loader_imports_a_file_that_nginx_gives_no_type_of_script(tmp_path):
    assert b"pyodide.asm.mjs" in PYODIDE.unpack(["pyodide.mjs"])["pyodide.mjs"]
    (tmp_path / "pyodide.asm.mjs").write_text("")
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with nginx(tmp_path) as url, opener.open(f"{url}pyodide.asm.mjs") as response:
        assert "javascript" not in response.headers["Content-Type"]


async def test_past_two_gibibytes_of_heap_copies_are_garbled(stock):
    """This comes last, since it spoils the page."""
    copy = """() => {
        const copied = () => python.runPython("b'x' * (1 << 25)").toJs()[0];
        const before = copied();
        python._module._malloc(2 ** 31 - 2 ** 25);
        return [before, copied()];
    }"""
    assert await stock.evaluate(copy) == [ord("x"), 0]
