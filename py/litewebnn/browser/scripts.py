"""Runs the JavaScript that the wheel carries.

`import()` has to be awaited, and eager tensors and `Interpreter` can't wait. So `hosting/bundle.py` bundles the modules
of `webnn_bridge` as one CommonJS script, which runs at once.
"""

from functools import cache
from pathlib import Path
from typing import Any

from litewebnn.browser import failures_as
from litewebnn.errors import BackendError

BUNDLE = Path(__file__).with_name("bridge.cjs")


@cache
def load(name: str) -> Any:
    """The functions that a module of `webnn_bridge` exports, `guarded`."""
    return guarded(getattr(_bundle(), name))


def guarded(javascript: Any) -> Any:
    """A JavaScript object whose methods are safe to await: whatever their promises reject with, Python raises."""
    return getattr(_bundle(), "rejections.js").guarded(javascript)


def run(source: str, name: str) -> Any:
    """Run a CommonJS script that requires no other, and give its exports."""
    import js

    with failures_as(BackendError, f"the page didn't let {name} load"):
        return js.Function("module", f"{source}\nreturn module.exports;")(js.Object.new())


@cache
def _bundle() -> Any:
    return run(BUNDLE.read_text("utf-8"), "litewebnn's JavaScript")
