"""The one package that touches JavaScript. It imports anywhere, and works under Pyodide."""

import asyncio
import sys
from collections.abc import Coroutine
from contextlib import suppress
from importlib import import_module
from typing import Any, TypeVar

from litewebnn.errors import Error

T = TypeVar("T")

IN_BROWSER = sys.platform == "emscripten"

base_url: str | None = None
"""Where relative URLs start, if not at the page. A worker sets it to its script's URL."""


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


def _release_spent_callbacks() -> None:
    """Make the event loop let go of a callback once it has run, as CPython's does.

    In Pyodide, the traceback of a failed or cancelled task leads to the loop's handle, and from there back to the
    task. That cycle would hold every model that the task's frames do.
    """
    run = asyncio.Handle._run

    def run_and_release(handle: Any) -> None:
        run(handle)
        handle._callback = handle._args = None

    asyncio.Handle._run = run_and_release  # type: ignore[method-assign, assignment]


if IN_BROWSER:
    _raise_every_rejection()
    _release_spent_callbacks()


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
    return IN_BROWSER and isinstance(value, import_module("pyodide.ffi").JsProxy)


def can_suspend() -> bool:
    """Whether Python can wait here without `await`. That takes JSPI, and a stack with no JavaScript callback in it."""
    return IN_BROWSER and bool(import_module("pyodide.ffi").can_run_sync())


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
    """A task that has run as far as it can. A turn of a page's event loop takes longer than a small model does."""
    return asyncio.Task(coroutine, loop=asyncio.get_event_loop(), eager_start=True)  # type: ignore[call-arg]
