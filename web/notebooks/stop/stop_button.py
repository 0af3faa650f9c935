"""Raises `KeyboardInterrupt` at the notebook's own next line after a click on Stop. IPython runs this as it starts.

Python's usual handler would raise it anywhere: in the event loop, where the cell never sees it, or between the updates
of two weights.
"""

import signal
import sys
from importlib import import_module
from types import FrameType
from typing import Any

shell, watch = (
    import_module("IPython").get_ipython(),
    import_module("_stop_flag").watch,
)
run = shell.kernel.run


def interrupt(frame: FrameType, event: str, _: Any) -> Any:
    """A trace function. Python removes it once it has raised."""
    if frame.f_globals is not shell.user_ns:
        return None
    if event == "line":
        raise KeyboardInterrupt
    return interrupt


def on_stop(_: int, frame: FrameType | None) -> None:
    sys.settrace(interrupt)  # for the frames that start or resume from now on
    while frame:
        if frame.f_globals is shell.user_ns:
            frame.f_trace = interrupt
        frame = frame.f_back


async def run_until_stopped(code: str) -> Any:
    """Run a cell. IPython's own events won't do: this kernel sends none at the end of a cell that awaits."""
    watch(shell.kernel.get_parent()["header"]["session"])
    try:
        return await run(code)
    finally:
        watch("")
        if sys.gettrace() is interrupt:
            sys.settrace(None)


signal.signal(signal.SIGINT, on_stop)
shell.kernel.run = run_until_stopped
