"""Waits for a coroutine in code that can't `await`."""

from collections.abc import Coroutine
from typing import Any, TypeVar

from litewebnn import browser

T = TypeVar("T")


def wait(coroutine: Coroutine[Any, Any, T]) -> T:
    """Its result. Unless `browser.can_suspend()`, it must not wait for anything: those of the NumPy backend don't."""
    if browser.can_suspend():
        return browser.suspend_for(coroutine)
    try:
        while coroutine.send(None) is None:  # a mere pause
            pass
    except StopIteration as stop:
        result: T = stop.value
        return result
    raise AssertionError("a coroutine waited where nothing can")
