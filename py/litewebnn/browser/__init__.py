"""The one package that touches JavaScript. It imports anywhere, and works under Pyodide."""

import asyncio
import sys
from collections.abc import Coroutine
from typing import Any, TypeVar

from litewebnn.browser import patches
from litewebnn.errors import Error

T = TypeVar("T")

IN_BROWSER = sys.platform == "emscripten"

base_url: str | None = None
"""The base of relative URLs, if it isn't the page. A worker sets it to its script's URL."""

if IN_BROWSER:
    from pyodide.ffi import JsProxy, can_run_sync

    patches.release_callbacks_once_run()


class failures_as:
    """Raise a JavaScript error as a `kind` of our own."""

    def __init__(self, kind: type[Error], what: str = ""):
        self._kind, self._what = kind, what

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: Any, traceback: object) -> None:
        if error is not None and is_javascript(error):
            parts = (self._what, error.name, error.message) if self._what else (error.message or error.name,)
            raise self._kind(": ".join(str(part) for part in parts if part)) from None


def is_javascript(value: object) -> bool:
    return IN_BROWSER and isinstance(value, JsProxy)


def can_suspend() -> bool:
    """Whether Python can wait here without `await`. That takes JSPI, and a stack with no JavaScript callback in it."""
    return IN_BROWSER and bool(can_run_sync())


def suspend_for(coroutine: Coroutine[Any, Any, T]) -> T:
    from pyodide.ffi import run_sync

    errors: list[Exception] = []

    async def caught() -> Any:
        """An error mustn't pass through `run_sync`: Pyodide would keep it, with its frames, as `sys.last_exc`."""
        try:
            return await coroutine
        except Exception as error:
            errors.append(error)

    task = started(caught())
    result: T = task.result() if task.done() else run_sync(task)
    if errors:
        raise errors.pop()
    return result


def started(coroutine: Coroutine[Any, Any, T]) -> "asyncio.Task[T]":
    """A task that has run as far as it can. One iteration of a page's event loop outlasts a small model's run."""
    return asyncio.Task(coroutine, loop=asyncio.get_event_loop(), eager_start=True)  # type: ignore[call-arg]
