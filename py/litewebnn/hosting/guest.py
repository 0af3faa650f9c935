"""The functions that `page.py` calls inside a page. This file is sent there as text, and never imported."""

import ast
import atexit
import base64
import gc
import inspect
import io
import linecache
import pickle
import sys
import traceback
from contextlib import suppress
from types import ModuleType
from typing import Any


async def dispatch(function: str, pickled: Any) -> Any:
    try:
        return await globals()[function](*pickle.loads(pickled.to_bytes()))
    finally:
        for stream in sys.stdout, sys.stderr:
            stream.flush()


async def _execute(source: str | bytes, name: str, namespace: dict[str, Any]) -> None:
    text = source if isinstance(source, str) else source.decode(errors="replace")
    linecache.cache[name] = len(text), None, text.splitlines(keepends=True), name
    code = compile(source, name, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    if inspect.iscoroutine(rest := eval(code, namespace)):
        await rest


def _traceback(error: BaseException) -> str:
    """The traceback, without this file's frames."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals is globals():
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames))


async def run_script(source: bytes, argv: list[str]) -> int:
    sys.argv = argv
    main = sys.modules["__main__"] = ModuleType("__main__")
    main.__file__ = argv[0]
    try:
        await _execute(source, argv[0], vars(main))
    except SystemExit as exit:
        if isinstance(exit.code, int | None):
            return int(exit.code or 0)
        print(exit.code, file=sys.stderr)
        return 1
    except BaseException as error:
        sys.stderr.write(_traceback(error))
        return 1
    return 0


async def clean_up() -> None:
    atexit._run_exitfuncs()
    vars(sys.modules["__main__"]).clear()  # which closes its files, the outer ones first
    gc.collect()
    for file in (thing for thing in gc.get_objects() if issubclass(type(thing), io.IOBase)):
        with suppress(OSError, ValueError):  # it is closed, or the command knows of the failure
            file.flush()


async def call(source: str, function: str, args: tuple[Any, ...]) -> str:
    """A result, an error of ours, and any error's traceback, pickled."""
    from litewebnn.errors import Error

    namespace = {"__name__": function}
    outcome: tuple[Any, Error | None, str]
    try:
        await _execute(source, f"<{function}>", namespace)
        outcome = await eval(function, namespace)(*args), None, ""
    except Exception as error:
        outcome = None, error if isinstance(error, Error) else None, _traceback(error)
    return base64.b64encode(pickle.dumps(outcome)).decode()
