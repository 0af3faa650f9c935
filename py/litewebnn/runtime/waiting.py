"""Waiting for work: in code that can't `await`, and in code that may choose not to."""

import asyncio
import time
from collections.abc import Coroutine, Generator
from typing import Any, TypeVar

from litewebnn import browser
from litewebnn.errors import BackendError

T = TypeVar("T")


def wait(coroutine: Coroutine[Any, Any, T]) -> T:
    """The coroutine's result. Unless `browser.can_suspend()`, it must wait for nothing, as on the fallback."""
    if browser.can_suspend():
        return browser.suspend_for(_after_a_pause(coroutine))
    return at_once(coroutine)


async def _after_a_pause(coroutine: Coroutine[Any, Any, T]) -> T:
    """Pause first, so that a loop of such calls leaves the page alive."""
    await _PAUSES.pause()
    return await coroutine


def at_once(coroutine: Coroutine[Any, Any, T]) -> T:
    """The result of a coroutine that waits for nothing."""
    try:
        while coroutine.send(None) is None:  # a mere pause
            pass
    except StopIteration as stop:
        result: T = stop.value
        return result
    coroutine.close()
    raise BackendError("another run is under way, and a JavaScript callback can't wait for it")


class Pauses:
    """Lets the event loop run now and then, so that a loop which never ends can be cancelled."""

    _SECONDS_BETWEEN = 0.02

    def __init__(self) -> None:
        self._last = time.monotonic()

    async def pause(self) -> None:
        if time.monotonic() > self._last + self._SECONDS_BETWEEN:
            await asyncio.sleep(0)
            self._last = time.monotonic()


_PAUSES = Pauses()


class Closing:
    """What `close` gives: the end of the work that waits for `lock`. Unlike a coroutine, it need not be awaited."""

    def __init__(self, lock: asyncio.Lock):
        self._lock = lock

    def __await__(self) -> Generator[Any, None, None]:
        return self._wait().__await__()

    async def _wait(self) -> None:
        await asyncio.sleep(0)  # runs that were made tasks just now get in line first
        async with self._lock:
            pass
