"""What tokenizes and fills templates: Hugging Face's JavaScript in a page, and its twins elsewhere."""

import json
import time
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any, NoReturn

from litewebnn.browser import IN_BROWSER, text
from litewebnn.errors import ArgumentError, BackendError, Error, on_error

Template = Callable[[Mapping[str, Any]], str]


async def tokenizer(described: Mapping[str, Any]) -> Any:
    """A tokenizer from what a tokenizer.json holds."""
    if IN_BROWSER:
        return text.Tokenizer(await text.library("tokenizers"), described)
    made = _module("tokenizers").Tokenizer.from_str(json.dumps(described))
    made.no_truncation()
    made.no_padding()
    return made


def tokenizer_files(described: Mapping[str, Any]) -> dict[str, bytes]:
    """The `files` of a `Reader` that calls `openTokenizer`. It needs "tokenizers" among its `libraries` too."""
    return {"tokenizer.json": text.for_javascript(described).encode()}


async def template(source: str) -> Template:
    """A template comes with a model, so it runs in a sandbox."""
    if IN_BROWSER:
        return await text.template(source)

    def refuse(reason: str) -> NoReturn:
        raise ArgumentError(f"the chat template says: {reason}")

    environment = _module("jinja2.sandbox").ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    environment.globals.update(raise_exception=refuse, strftime_now=time.strftime)
    environment.filters["tojson"] = lambda value, **how: json.dumps(value, **{"ensure_ascii": False, **how})
    render: Template = environment.from_string(source).render
    return render


def failing_as(kind: type[Error], what: str) -> on_error:
    """These libraries raise errors of every class, and Rust's panics are not even an `Exception`."""

    def translate(error: BaseException) -> None:
        is_theirs = isinstance(error, Exception) or type(error).__name__ == "PanicException"
        if is_theirs and not isinstance(error, Error | MemoryError):
            raise kind(f"{what}: {error}") from None

    return on_error(translate)


def _module(name: str) -> Any:
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        raise BackendError(
            f"outside a browser, text needs {error.name}: install litewebnn with its extra, [text]"
        ) from None
