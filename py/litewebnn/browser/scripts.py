"""Loads the JavaScript modules that the wheel carries.

`import()` has to be awaited, and eager tensors and `Interpreter` can't wait. So each module is run as a function.
Ours keep to the two forms that this takes: `import { names } from "./path"`, and `export` before a function.
"""

import posixpath
import re
from functools import cache
from pathlib import Path
from typing import Any

from litewebnn.browser import failures_as
from litewebnn.errors import BackendError

_IMPORT = re.compile(r'^import (\{[^}]*\}) from "([^"]+)";$', re.MULTILINE)
_EXPORT = re.compile(r"^export (?=(?:async )?function (\w+))", re.MULTILINE)


@cache
def load(name: str) -> Any:
    """The functions that a module of `webnn_bridge` exports."""
    import js

    source = (Path(__file__).parents[1] / "webnn_bridge" / name).read_text("utf-8")
    imports = _IMPORT.findall(source)
    modules = [load(posixpath.normpath(posixpath.join(name, "..", path))) for _, path in imports]
    body = f"{_EXPORT.sub('', _IMPORT.sub('', source))}\nreturn {{ {', '.join(_EXPORT.findall(source))} }};"
    with failures_as(BackendError, f"the page didn't let {name} load"):
        return js.Function(*(names for names, _ in imports), body)(*modules)
