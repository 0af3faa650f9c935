"""Runs Python in a page of a browser that Playwright drives."""

import base64
import json
import pickle
import secrets
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from litewebnn.cli.hosting import BrowserError, site
from litewebnn.cli.hosting.server import serve

if TYPE_CHECKING:
    from playwright.async_api import Browser, Page

_HERE = Path(__file__).parent
_OURS = "litewebnn-runtime"
"""The folder of the site that holds our files. The rest of it is the user's."""


class PythonPage:
    """A page in which Pyodide is running, with litewebnn and `guest.py`."""

    def __init__(self, page: "Page", files: dict[str, bytes | Path]):
        self.page = page
        self.files = files
        """What the page can fetch, by relative URL."""

    async def start(self) -> None:
        """Start Python, in a page that has just loaded."""
        await self.page.evaluate(
            "async url => { globalThis.harness = await import(url) }", f"./{_OURS}/harness.js"
        )

    async def mount(self, folder: Path) -> None:
        """Copy the files in `folder` to the working folder."""
        paths = {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*"))}
        files = {name: path for name, path in paths.items() if path.is_file()}
        self.files.update(files)
        folders = [name for name, path in paths.items() if path.is_dir()]
        await self.page.evaluate("args => harness.mount(...args)", [folders, list(files)])

    async def run_script(self, source: bytes, argv: Sequence[str]) -> int:
        """Run a script as `__main__`, and give its exit status."""
        return int(await self._guest("run_script", source, list(argv)))

    async def written(self) -> dict[str, bytes]:
        """The files that the last script made or changed in its working folder, by relative path."""
        files = json.loads(await self._guest("written"))
        if any(Path(name).anchor or ".." in Path(name).parts for name in files):
            raise BrowserError("the script named a file outside its working folder")
        return {name: base64.b64decode(text) for name, text in files.items()}

    async def call(self, source: str, function: str, *args: Any) -> Any:
        """Await a function that `source` defines, and give its result or raise its error. Only for trusted code."""
        outcome = await self._guest("call", source, function, args)
        result, error, traceback = pickle.loads(base64.b64decode(outcome))
        if traceback:
            raise error or BrowserError(f"Python failed in the page:\n{traceback}")
        return result

    async def _guest(self, function: str, *args: Any) -> Any:
        name = f"{_OURS}/{secrets.token_hex(8)}"
        self.files[name] = pickle.dumps(args)
        try:
            return await self.page.evaluate("args => harness.guest(...args)", [function, name])
        finally:
            del self.files[name]


@asynccontextmanager
async def open_page(browser: "Browser") -> AsyncIterator[PythonPage]:
    """A page with Python running, whose output is this process's."""
    ours = site.runtime() | {name: (_HERE / name).read_bytes() for name in ("harness.js", "guest.py")}
    files: dict[str, bytes | Path] = {**site.under(_OURS, ours), f"{_OURS}.html": b"<!doctype html>"}
    # Other users of the machine can reach loopback, but can't guess the path.
    with serve(files, prefix=f"/{secrets.token_urlsafe(16)}/") as url:
        page = await browser.new_page()
        await page.expose_function("writeOutput", _write)
        await page.goto(f"{url}{_OURS}.html")
        python = PythonPage(page, files)
        await python.start()
        yield python
        await page.close()


def _write(name: str, data: str) -> None:
    stream = sys.stdout if name == "stdout" else sys.stderr
    stream.buffer.write(base64.b64decode(data))
    stream.flush()
