"""The one module that touches JavaScript. It imports anywhere, and works under Pyodide."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from litewebnn.errors import BackendError, Error, FileError

IN_BROWSER = sys.platform == "emscripten"

base_url: str | None = None
"""Where relative URLs start, if not at the page. A worker sets it to its script's URL."""

_bridge: Any = None


@contextmanager
def failures_as(kind: type[Error], what: str = "") -> Iterator[None]:
    """Raise a JavaScript error as a `kind` of our own."""
    from pyodide.ffi import JsException

    try:
        yield
    except JsException as error:
        raise kind(f"{what}: {error.name}: {error.message}" if what else error.message) from None


async def bridge() -> Any:
    """The JavaScript module `webnn.js`, which the wheel carries."""
    global _bridge
    if not IN_BROWSER:
        raise BackendError("WebNN needs a browser, and this Python runs outside one")
    if _bridge is None:
        import js
        from pyodide.ffi import to_js

        source = (Path(__file__).parent / "webnn_bridge" / "webnn.js").read_text("utf-8")
        kind = to_js({"type": "text/javascript"}, dict_converter=js.Object.fromEntries)
        url = js.URL.createObjectURL(js.Blob.new(to_js([source]), kind))
        with failures_as(BackendError, "the page didn't let the WebNN bridge load"):
            _bridge = await js.Function("url", "return import(url)")(url)
        js.URL.revokeObjectURL(url)
    return _bridge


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
        data: bytes = (await response.arrayBuffer()).to_bytes()
    return data
