"""Lets a command tidy up when it is terminated, as it does at Ctrl-C."""

import asyncio
import inspect
import signal
from collections.abc import Awaitable, Callable
from threading import current_thread, main_thread
from typing import Any


def run(command: Callable[[], Any], *, tidies: bool) -> Any:
    """The result of a command, which may be asynchronous. If it `tidies`, SIGTERM waits for that."""
    tasks: list[asyncio.Task[Any]] = []
    is_terminated = False

    async def awaited(work: Awaitable[Any]) -> Any:
        tasks.extend(asyncio.all_tasks())
        return await work

    def stop(*_: object) -> None:
        nonlocal is_terminated
        is_terminated = True
        signal.signal(signal.SIGTERM, before)  # so a second one doesn't wait
        if not tasks:
            raise KeyboardInterrupt
        tasks[0].get_loop().call_soon_threadsafe(tasks[0].cancel)

    before = signal.getsignal(signal.SIGTERM)
    if is_handled := tidies and before == signal.SIG_DFL and current_thread() is main_thread():
        signal.signal(signal.SIGTERM, stop)
    try:
        result = command()
        return asyncio.run(awaited(result)) if inspect.iscoroutine(result) else result
    finally:
        if is_handled:
            signal.signal(signal.SIGTERM, before)
        if is_terminated:
            signal.raise_signal(signal.SIGTERM)
