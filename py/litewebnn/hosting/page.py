"""Runs Python in a page of a browser that Playwright drives."""

import asyncio
import base64
import pickle
import secrets
import sys
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from litewebnn import limits
from litewebnn.hosting import BrowserError, site, store
from litewebnn.hosting.server import Action, serve

if TYPE_CHECKING:
    from playwright.async_api import Browser, Page

_HERE = Path(__file__).parent
_OURS = "litewebnn-runtime"
"""The folder of the site that holds our files. The rest of it is the user's."""
_ARRAY_BYTES = 2_000_000_000
"""About the most that a browser puts in one array."""
_ARGUMENT_BYTES = 900 << 20
"""Python holds them twice as it unpacks them."""
START = f"import('./{_OURS}/harness.js').then((module) => {{ globalThis.harness = module }})"


class PythonPage:
    """A page in which Pyodide is running, with litewebnn and `guest.py`."""

    def __init__(self, page: "Page", files: dict[str, bytes | Path]):
        self.page = page
        self.files = files
        """The files that the page can fetch, by relative URL."""

    async def start(self) -> None:
        """Start Python, in a page that has just loaded."""
        await self.page.evaluate(START)

    async def mount(self, folder: Path) -> None:
        """Copy the files in `folder` to the working folder."""
        paths = {path.relative_to(folder).as_posix(): path for path in _below(folder)}
        files = {name: path for name, path in paths.items() if path.is_file()}
        for path in files.values():
            limits.check(f"the bytes of {path}", path.stat().st_size, _ARRAY_BYTES)
        self.files.update(files)
        folders = [name for name, path in paths.items() if path.is_dir()]
        await self.page.evaluate("args => harness.mount(...args)", [folders, list(files)])

    async def run_script(
        self, source: bytes, argv: Sequence[str], seconds: float | None = None
    ) -> int | None:
        """Run a script as `__main__`, and give its exit status. After `seconds` Python is stopped, and it has none."""
        debugger = await self.page.context.new_cdp_session(self.page)
        try:
            return int(await asyncio.wait_for(self._guest("run_script", source, list(argv)), seconds))
        except TimeoutError:
            await debugger.send("Runtime.terminateExecution")
            await self.page.evaluate("harness.flush()")
            return None

    async def keep(self) -> None:
        """From now on, send the files that Python writes, and what it stores, to the page's `actions`."""
        await self.page.evaluate("harness.keep()")

    async def clean_up(self) -> None:
        """Do what Python does as it exits, so that files that a script left open are whole."""
        await self._guest("clean_up")
        await self.page.evaluate("harness.flush()")

    async def call(self, source: str, function: str, *args: Any) -> Any:
        """Await a function that `source` defines, and give its result or raise its error. Only for trusted code."""
        return unpacked(await self._guest("call", source, function, args))

    async def _guest(self, function: str, *args: Any) -> Any:
        name, data = f"{_OURS}/{secrets.token_hex(8)}", packed(*args)
        limits.check("the bytes for a browser's Python, which has 2 GiB in all", len(data), _ARGUMENT_BYTES)
        self.files[name] = data
        try:
            return await self.page.evaluate("args => harness.guest(...args)", [function, name])
        finally:
            del self.files[name]


def _below(folder: Path, within: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """All that is in a folder, through links too, but for those that lead back `within`."""
    within |= {folder.resolve()}
    for path in sorted(set(folder.iterdir()) - {folder / store.FOLDER}):
        yield path
        if path.is_dir() and path.resolve() not in within:
            yield from _below(path, within)


def packed(*args: Any) -> bytes:
    """The arguments of a function of `guest.py`."""
    return pickle.dumps(args)


def unpacked(outcome: str) -> Any:
    """The result of the guest's `call`, or its error."""
    result, error, traceback = pickle.loads(base64.b64decode(outcome))
    if traceback:
        raise error or BrowserError(f"Python failed in the page:\n{traceback}")
    return result


@contextmanager
def served(
    actions: Mapping[str, Action] | None = None,
    *,
    isolated: bool = True,
    added: Mapping[str, bytes] | None = None,
) -> Iterator[tuple[str, dict[str, bytes | Path]]]:
    """The URL of a blank page in which `START` starts Python, and the files beside it."""
    ours = site.runtime(added=added) | {
        name: (_HERE / name).read_bytes() for name in ("harness.js", "mirror.js", "guest.py")
    }
    files: dict[str, bytes | Path] = {**site.under(_OURS, ours), f"{_OURS}.html": b"<!doctype html>"}
    # Other users of the machine can reach loopback, but can't guess the path.
    ours_alone = {f"{_OURS}/{name}": action for name, action in (actions or {}).items()}
    with serve(files, prefix=f"/{secrets.token_urlsafe(16)}/", actions=ours_alone, isolated=isolated) as url:
        yield f"{url}{_OURS}.html", files


@asynccontextmanager
async def open_page(
    browser: "Browser",
    actions: Mapping[str, Action] | None = None,
    *,
    isolated: bool = True,
    added: Mapping[str, bytes] | None = None,
) -> AsyncIterator[PythonPage]:
    """A page with Python running, whose output is this process's."""
    with served(actions, isolated=isolated, added=added) as (url, files):
        page = await browser.new_page()
        await page.expose_function("writeOutput", write_output)
        await page.goto(url)
        python = PythonPage(page, files)
        await python.start()
        yield python
        await page.close()


def write_output(name: str, data: str) -> None:
    stream = sys.stdout if name == "stdout" else sys.stderr
    stream.buffer.write(base64.b64decode(data))
    stream.flush()
