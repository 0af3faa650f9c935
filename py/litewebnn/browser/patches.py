"""Every change that we make to Pyodide or to its standard library.

`playwright/test_patches.py` has a test for each, which fails once a stock Pyodide no longer needs it.

Wherever litewebnn is imported:

- `asyncio.Handle._run`, below, lets go of its callback.

Only in a Pyodide that `python.js` has started:

- `hosting/sitecustomize.py` adds an import hook, which finds bytecode with no call of `stat`.
- `python.js` caps the heap at 2 GiB, past which Pyodide garbles what it copies.
- `hosting/listing.py` puts a prelude before Pyodide's two scripts, so that `python.js` can stand in for their `fetch`
  and `WebAssembly.instantiateStreaming`. Pyodide takes its WebAssembly only from beside its script, and only logs a
  failure to load that or a wheel.
- `hosting/mirror.js` wraps the file system's methods under `litewebnn exec`. Emscripten's own reports of changes
  leave out where a write went, and truncations.

In the folders that the commands write:

- `hosting/site.py` has Pyodide's loader import a .js file for its .mjs, for which stock nginx has no type.
"""

import asyncio
from functools import wraps


def release_callbacks_once_run() -> None:
    """Make the event loop let go of a callback once it has run, as CPython's does.

    In Pyodide, the traceback of a failed or cancelled task leads to the loop's handle, and from there back to the
    task. That cycle would hold every model that the task's frames do. The task may be the user's own, so wrapping our
    calls wouldn't do.
    """
    run = asyncio.Handle._run

    @wraps(run)
    def run_and_release(handle: asyncio.Handle) -> None:
        run(handle)
        handle._callback = handle._args = None  # type: ignore[attr-defined, assignment]

    asyncio.Handle._run = run_and_release  # type: ignore[method-assign, assignment]
