"""pytest fixtures that give a Playwright page with Python and litewebnn running, with WebNN and without.

They use Playwright's synchronous API, and share the `playwright` fixture of pytest-playwright if that is installed.
"""

import base64
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from litewebnn.files import AnyPath, read_bytes
from litewebnn.hosting import SetupError, chromium, extra, page, probe
from litewebnn.hosting.server import Folder, serve

if TYPE_CHECKING:
    from playwright.sync_api import Browser, Page

__all__ = [
    "copy_file",
    "fallback_page",
    "litewebnn_browser",
    "litewebnn_isolated",
    "litewebnn_page",
    "run_python",
    "serve_folder",
    "webgpu_page",
    "webnn_page",
]

_EVALUATE = """
from pyodide.code import eval_code_async
import __main__

async def evaluate(code, variables):
    vars(__main__).update(variables)
    return await eval_code_async(code, vars(__main__), filename="<run_python>")
"""


def run_python(browser_page: "Page", code: str, /, **variables: Any) -> Any:
    """Run `code` in the page, and give the value of its last line. It may `await`, and its globals last.

    `variables` and the value may be anything that pickles, such as arrays. Use it only on code that you trust.
    """
    url = "data:;base64," + base64.b64encode(page.packed(_EVALUATE, "evaluate", (code, variables))).decode()
    return page.unpacked(browser_page.evaluate("url => harness.guest('call', url)", url))


def copy_file(browser_page: "Page", path: AnyPath) -> None:
    """Put a file, such as a model, in the working folder of the page's Python."""
    run_python(
        browser_page,
        "open(_name, 'wb').write(_data); del _name, _data",
        _name=Path(path).name,
        _data=read_bytes(path),
    )


@pytest.fixture
def _litewebnn_browsers(request: pytest.FixtureRequest) -> Iterator[Callable[[bool], "Browser"]]:
    """For one test only: while Playwright's synchronous API runs, no other test can start an event loop."""
    with ExitStack() as stack:
        shared = request.config.pluginmanager.has_plugin("playwright")
        playwright = (
            request.getfixturevalue("playwright")
            if shared
            else stack.enter_context(extra("playwright.sync_api").sync_playwright())
        )
        started: dict[bool, Browser] = {}

        def browser(with_webnn: bool) -> "Browser":
            for path in () if with_webnn in started else chromium.candidates(playwright):
                flags = chromium.headless_flags(
                    chromium.WEBNN_FLAGS if with_webnn else chromium.NO_WEBNN_FLAGS
                )
                found = stack.enter_context(playwright.chromium.launch(executable_path=path, args=flags))
                with serve(probe.FILES) as url, found.new_page() as blank:
                    blank.goto(url)
                    if not with_webnn or blank.evaluate(probe.SCRIPT)["webnn"] == "works":
                        started[with_webnn] = found
                        break
            if with_webnn not in started:
                raise SetupError("no browser here has a working WebNN: see litewebnn doctor")
            return started[with_webnn]

        yield browser


@pytest.fixture(params=[True, False], ids=["webnn", "fallback"])
def litewebnn_browser(
    request: pytest.FixtureRequest, _litewebnn_browsers: Callable[[bool], "Browser"]
) -> "Browser":
    """A browser for your own pages. The test runs twice: with WebNN, and without."""
    return _litewebnn_browsers(request.param)


@pytest.fixture
def litewebnn_isolated() -> bool:
    """Whether the fixtures' pages are cross-origin isolated, as threads need. Override or parametrize it."""
    return True


def _ready(browser: "Browser", isolated: bool) -> Iterator["Page"]:
    with page.served(isolated=isolated) as (url, _), browser.new_page() as opened:
        opened.expose_function("writeOutput", page.write_output)
        opened.goto(url)
        opened.evaluate(page.START)
        yield opened


@pytest.fixture
def litewebnn_page(litewebnn_browser: "Browser", litewebnn_isolated: bool) -> Iterator["Page"]:
    """A new page for `run_python`. The test runs twice: with WebNN, and without."""
    yield from _ready(litewebnn_browser, litewebnn_isolated)


@pytest.fixture
def webnn_page(
    _litewebnn_browsers: Callable[[bool], "Browser"], litewebnn_isolated: bool
) -> Iterator["Page"]:
    """Such a page with a working WebNN. Where no browser has one, the test fails."""
    yield from _ready(_litewebnn_browsers(True), litewebnn_isolated)


@pytest.fixture
def fallback_page(
    _litewebnn_browsers: Callable[[bool], "Browser"], litewebnn_isolated: bool
) -> Iterator["Page"]:
    """Such a page with no WebNN."""
    yield from _ready(_litewebnn_browsers(False), litewebnn_isolated)


@pytest.fixture
def webgpu_page(fallback_page: "Page") -> "Page":
    """Such a page with WebGPU and no WebNN. The adapter may be software. Where there is none, the test fails."""
    if not fallback_page.evaluate("async () => Boolean(await navigator.gpu?.requestAdapter())"):
        raise SetupError("the browser gives no WebGPU adapter: see litewebnn doctor")
    return fallback_page


@pytest.fixture
def serve_folder(litewebnn_isolated: bool) -> Iterator[Callable[[AnyPath], str]]:
    """A function that serves a folder on loopback, below a sub-path, until the test ends. It gives the URL."""
    with ExitStack() as stack:
        yield lambda folder: stack.enter_context(
            serve(Folder(Path(folder)), prefix="/site/", isolated=litewebnn_isolated)
        )
