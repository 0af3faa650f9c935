"""Hugging Face's tokenizer and template engine for JavaScript.

They are in the package `litewebnn_text`. The wheel that pip builds installs it beside litewebnn. The sites that
litewebnn writes list it as a wheel of its own, which is fetched on first use.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module, invalidate_caches, resources
from importlib.util import find_spec
from typing import Any

from litewebnn.browser import failures_as
from litewebnn.errors import BackendError, FileError

PACKAGE = "litewebnn_text"

_libraries: dict[str, Any] = {}


async def library(name: str) -> Any:
    """What "tokenizers" or "jinja" exports."""
    import js

    if name not in _libraries:
        try:
            if not find_spec(PACKAGE):
                with failures_as(FileError):
                    await import_module("pyodide_js").loadPackage(
                        PACKAGE.replace("_", "-"), messageCallback=len
                    )
                invalidate_caches()
            source = resources.files(PACKAGE).joinpath(f"{name}.cjs").read_text("utf-8")
        except (FileError, ImportError):
            raise FileError(
                f"can't load the wheel of {PACKAGE}, which `litewebnn site` writes beside Pyodide"
            ) from None
        with failures_as(BackendError, f"the page didn't let {name} load"):
            _libraries[name] = js.Function("module", f"{source}\nreturn module.exports;")(js.Object.new())
    return _libraries[name]


class Tokenizer:
    """The calls that we make of `tokenizers.Tokenizer` in CPython."""

    def __init__(self, exported: Any, source: str):
        import js

        self._parse = js.JSON.parse
        self._own = exported.Tokenizer.new(
            self._parse(source), self._parse('{"clean_up_tokenization_spaces": false}')
        )
        self._plain = self._parse('{"skip_special_tokens": true}')

    def encode(self, text: str, add_special_tokens: bool) -> Any:
        return self._own.encode(text, add_special_tokens=add_special_tokens)

    def decode(self, ids: Sequence[int]) -> str:
        return str(self._own.decode(self._parse(str(ids)), self._plain)) if ids else ""

    def id_to_token(self, id: int) -> Any:
        return self._own.id_to_token(id)


async def template(source: str) -> Callable[[Mapping[str, Any]], str]:
    import js

    parsed = (await library("jinja")).Template.new(source)
    return lambda values: str(parsed.render(js.JSON.parse(json.dumps(values))))
