"""Lends tabs whose renderer process has already compiled Pyodide, which saves a third of the time of a short test.

A renderer shares the machine code of a WebAssembly module among its pages and workers for as long as one of them holds
the module. With `--process-per-site`, all the tabs of one origin in one browser context have the same renderer. So each
context here has a server of its own, and a first tab that only holds the modules of Python and NumPy.
"""

import io
import zipfile
from collections import ChainMap, defaultdict
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager
from functools import cache

from litewebnn.hosting import site
from litewebnn.hosting.downloads import NUMPY
from litewebnn.hosting.server import serve

FLAGS = ["--process-per-site"]
_HOLD = """async (names) => {
    const compile = async (name) => WebAssembly.compile(await (await fetch(name)).arrayBuffer());
    globalThis.modules = await Promise.all(names.map(compile));
}"""
_idle = defaultdict(list)


@cache
def _modules():
    with zipfile.ZipFile(io.BytesIO(NUMPY.read())) as wheel:
        libraries = {name: wheel.read(name) for name in wheel.namelist() if name.endswith(".so")}
    return libraries | {"pyodide.wasm": site.runtime()["pyodide/pyodide.asm.wasm"]}


class _Renderer:
    """A browser context and its server, which one test at a time may use."""

    async def open(self, browser, isolated):
        self.files = ChainMap({"index.html": b"<!doctype html>", **_modules()})
        self.context, server = await browser.new_context(), ExitStack()
        self.url = server.enter_context(serve(self.files, prefix="/some/where/", isolated=isolated))
        self.context.on("close", lambda _: server.close())
        self._holder = await self.context.new_page()
        await self._holder.goto(self.url)
        await self._holder.evaluate(_HOLD, [*_modules()])

    async def empty(self):
        """Leave nothing of the last test: no tab, nothing stored, no garbage."""
        for tab in self.context.pages[1:]:
            await tab.close()
        await self.context.unroute_all()
        everything = {"origin": await self._holder.evaluate("origin"), "storageTypes": "all"}
        debugger = await self.context.new_cdp_session(self._holder)
        await debugger.send("Storage.clearDataForOrigin", everything)
        await debugger.send("HeapProfiler.collectGarbage")
        await debugger.detach()


@asynccontextmanager
async def new_tab(browser, files, isolated=True):
    """A blank tab, and the URL at which a server has `files`. Nothing is stored for that site yet."""
    idle = _idle[browser, isolated]
    if not idle:
        await (renderer := _Renderer()).open(browser, isolated)
        idle.append(renderer)
    renderer = idle.pop()
    renderer.files.maps[:] = [files]
    tab, crashes = await renderer.context.new_page(), []
    tab.on("crash", lambda _: crashes.append(tab))
    async with AsyncExitStack() as closing:
        closing.push_async_callback(renderer.context.close)  # a test that fails may leave an endless loop
        yield tab, renderer.url
        if not crashes:
            await renderer.empty()
            closing.pop_all()
            idle.append(renderer)
