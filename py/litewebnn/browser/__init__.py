"""The one package that touches JavaScript. It imports anywhere, and works under Pyodide."""

import sys
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

from litewebnn import limits
from litewebnn.errors import BackendError, Error, FileError

T = TypeVar("T")

IN_BROWSER = sys.platform == "emscripten"

base_url: str | None = None
"""Where relative URLs start, if not at the page. A worker sets it to its script's URL."""

_modules: dict[str, Any] = {}


def _raise_every_rejection() -> None:
    """Pyodide never ends an `await` whose promise rejects with what it doesn't take for an error.

    That is any string or plain object, and even Chromium's `QuotaExceededError`. A call's promise is a future before
    Python sees it, so the one place to mend this is where Pyodide fails that future.
    """
    try:
        futures: Any = import_module("_pyodide._future_helper")
        fail = futures.set_exception
    except (ImportError, AttributeError):  # a Pyodide that has another way
        return

    def fail_with_error(future: Any, reason: Any = None) -> None:
        if not isinstance(reason, BaseException):
            reason = _as_error(reason)
        fail(future, reason)

    futures.set_exception = fail_with_error


def _as_error(reason: Any) -> Any:
    import js

    error = js.Error.new("a promise was rejected with no reason")
    with suppress(Exception):  # an object may refuse even to be read
        if reason is not None:
            error.message = str(reason.message if hasattr(reason, "message") else reason)
            error.name = str(getattr(reason, "name", "Error"))
    return error


if IN_BROWSER:
    _raise_every_rejection()


@contextmanager
def failures_as(kind: type[Error], what: str = "") -> Iterator[None]:
    """Raise a JavaScript error as a `kind` of our own."""
    from pyodide.ffi import JsException

    try:
        yield
    except JsException as error:
        parts = (what, error.name, error.message) if what else (error.message or error.name,)
        raise kind(": ".join(str(part) for part in parts if part)) from None


async def module(name: str) -> Any:
    """One of the JavaScript modules that the wheel carries."""
    if name not in _modules:
        import js
        from pyodide.ffi import to_js

        source = (Path(__file__).parents[1] / "webnn_bridge" / name).read_text("utf-8")
        kind = to_js({"type": "text/javascript"}, dict_converter=js.Object.fromEntries)
        url = js.URL.createObjectURL(js.Blob.new(to_js([source]), kind))
        with failures_as(BackendError, f"the page didn't let {name} load"):
            _modules[name] = await js.Function("url", "return import(url)")(url)
        js.URL.revokeObjectURL(url)
    return _modules[name]


async def store(name: str, data: bytes) -> None:
    """Keep `data` in the browser's storage for this origin. It replaces what was there whole, or not at all."""
    storage = await _storage()
    with failures_as(FileError, f"can't store {name!r}"):
        await storage.put(name, data)


async def stored(name: str) -> bytes | None:
    storage = await _storage()
    with failures_as(FileError, f"can't read {name!r} from the browser's storage"):
        found = await storage.get(name)
    return None if found is None else bytes(found.to_bytes())


async def _storage() -> Any:
    if not IN_BROWSER:
        raise FileError("there is no browser storage outside a browser: use a file")
    return await module("storage.js")


def is_javascript(value: object) -> bool:
    return IN_BROWSER and isinstance(value, import_module("pyodide.ffi").JsProxy)


def can_suspend() -> bool:
    """Whether Python can wait here without `await`. That takes JSPI, and a stack with no JavaScript callback in it."""
    return IN_BROWSER and bool(import_module("pyodide.ffi").can_run_sync())


def suspend_for(coroutine: Coroutine[Any, Any, T]) -> T:
    from pyodide.ffi import run_sync

    result: T = run_sync(coroutine)
    return result


def is_valid_webassembly(path: Path) -> bool:
    """Whether this browser knows all of a module's instructions."""
    import js
    from pyodide.ffi import to_js

    return bool(js.WebAssembly.validate(to_js(path.read_bytes())))


async def download(url: str) -> bytes:
    """The bytes at `url`, by the browser's `fetch`."""
    if not IN_BROWSER:
        raise FileError(f"can't fetch {url} outside a browser: download the file, and call load")
    import js

    with failures_as(FileError, f"can't fetch {url}"):
        response = await js.fetch(js.URL.new(url, base_url) if base_url else url)
        if not response.ok:
            raise FileError(
                f"can't fetch {url}: the server answered {response.status} {response.statusText}".strip()
            )
        limits.check(
            f"the bytes of {url}", int(response.headers.get("Content-Length") or 0), limits.FILE_BYTES
        )
    with failures_as(FileError, f"the download of {url} was cut short"):
        buffer = await response.arrayBuffer()
    with limits.within_memory(f"hold {url}"):
        data: bytes = buffer.to_bytes()
    return data
