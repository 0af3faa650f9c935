"""LiteRT.js as a contender. It has a page of its own, since its builds exclude one another and files crash it."""

import asyncio
import json
from base64 import b64decode
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, NamedTuple

from playwright.async_api import ConsoleMessage, Error, Page

from benchmark.cases import Answer, Call, Case
from benchmark.helpers import ROOT
from benchmark.ours import MODEL_URL, Ours
from benchmark.results import Fault
from litewebnn.hosting.page import PythonPage

_PACKAGES = ROOT / "node_modules"
_IMPORTS = {f"@litertjs/{name}": f"./litert/{name}.js" for name in ("core", "wasm-utils")}
IMPORT_MAP = json.dumps({"imports": _IMPORTS})
_PATIENCE_SECONDS = 120


class Mode(NamedTuple):
    """The options of `loadLiteRt`, and those of `loadAndCompile`."""

    load: Mapping[str, Any]
    compile: Mapping[str, Any]


def on_threads(count: int) -> Mode:
    return Mode({"threads": True}, {"accelerator": "wasm", "cpuOptions": {"numThreads": count}})


ONE_THREAD, TWO_THREADS = Mode({}, {"accelerator": "wasm"}), on_threads(2)
WEBNN = Mode({"jspi": True}, {"accelerator": "webnn"})
WEBGPU = Mode({"jspi": True}, {"accelerator": "webgpu"})


class PeerFailed(Fault):
    """LiteRT.js refused a file, or crashed on it."""


def files() -> dict[str, Path]:
    builds = {f"litert/wasm/{path.name}": path for path in (_PACKAGES / "@litertjs/core/wasm").iterdir()}
    return builds | {
        url.removeprefix("./"): _PACKAGES / name / "dist/index.js" for name, url in _IMPORTS.items()
    }


def offered(python: PythonPage, call: Call) -> list[dict[str, Any]]:
    """Serve a call's inputs, and describe them as `timing.js` wants."""
    described = []
    for place, (name, x) in enumerate(call.inputs.items()):
        python.files[url := f"inputs/{call.signature}/{place}"] = x.tobytes()
        described.append({"name": name, "url": url, "dtype": x.dtype.name, "shape": list(x.shape)})
    return described


class Peer:
    """It holds one model at a time."""

    def __init__(self, beside: Ours, mode: Mode):
        self._python, self._mode = beside.python, mode
        self._page: Page | None = None
        self._errors: list[str] = []

    async def prepare(self, case: Case) -> Answer:
        """Compile a case, and run it once."""
        self._python.files[MODEL_URL] = case.twin or case.data
        calls = [{"signature": call.signature, "inputs": offered(self._python, call)} for call in case.calls]
        found = await self.call("prepare", MODEL_URL, self._mode.compile, calls, list(case.carried))
        if self._mode == WEBNN and not found["isAllOnWebNN"]:
            raise Fault("LiteRT.js fell back from WebNN")
        if self._mode == WEBGPU and not found["isFullyAccelerated"]:
            raise PeerFailed("LiteRT.js fell back from WebGPU")
        outputs = found["outputs"]
        if case.calls[-1].signature is None:
            return [b64decode(data) for _, data in outputs]
        return [b64decode(dict(outputs)[info.name]) for info in case.outputs()]

    async def turn(self, ms: float, first_call: int = 0) -> list[float]:
        return list(await self.call("measure", ms, first_call))

    async def close(self) -> None:
        if self._page:
            await self._page.close()
        self._page = None

    async def call(self, function: str, *args: Any) -> Any:
        page = self._page = self._page or await self._open()
        self._errors.clear()
        try:
            called = page.evaluate(f"args => peer.{function}(...args)", list(args))
            result = await asyncio.wait_for(called, _PATIENCE_SECONDS)
            if not self._errors:
                return result
        except (Error, TimeoutError) as error:
            self._errors.append(str(error).removeprefix("Page.evaluate: ") or "it never ended")
        why = " ".join(self._errors[0].splitlines()[0].split()).rstrip(".")
        await self.close()  # its memory may be damaged
        raise PeerFailed(f"LiteRT.js failed: {why:.120}")

    def _hear(self, message: ConsoleMessage) -> None:
        """A run that fails throws nothing. It logs, and gives outputs that it never wrote."""
        if message.text.startswith("ERROR: "):
            self._errors.append(message.text.removeprefix("ERROR: "))

    async def _open(self) -> Page:
        self._python.files |= files()
        browser = self._python.page.context.browser
        assert browser
        page = await browser.new_page()
        page.on("console", self._hear)
        await page.goto(self._python.page.url)
        await page.add_script_tag(content=IMPORT_MAP, type="importmap")
        start = (
            "async (options) => (globalThis.peer = await import('./benchmark/page/peer.js')).start(options)"
        )
        await page.evaluate(start, self._mode.load)
        return page


@asynccontextmanager
async def open_peer(beside: Ours, mode: Mode) -> AsyncIterator[Peer]:
    peer = Peer(beside, mode)
    yield peer
    await peer.close()
