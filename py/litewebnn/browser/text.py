"""Hugging Face's tokenizer and template engine for JavaScript.

They are in the package `litewebnn_text`. The wheel that pip builds installs it beside litewebnn. The sites that
litewebnn writes list it as a wheel of its own, which is fetched on first use.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module, invalidate_caches, resources
from importlib.util import find_spec
from typing import Any, NamedTuple

from litewebnn.browser import failures_as, scripts
from litewebnn.errors import FileError, UnsupportedError

PACKAGE = "litewebnn_text"

_STEPS = "normalizer", "normalizers", "pre_tokenizer", "pretokenizers", "model"
_RARE_IDEOGRAPHS = "[\U00020000-\U0002a6df\U0002a700-\U0002b81f\U0002b920-\U0002ceaf\U0002f800-\U0002fa1f]"

_libraries: dict[str, Any] = {}


async def library(name: str) -> Any:
    """The exports of the library "tokenizers" or "jinja"."""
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
        _libraries[name] = scripts.run(source, name)
    return _libraries[name]


class Encoding(NamedTuple):
    ids: list[int]
    tokens: list[str]


class Tokenizer:
    """The calls that we make of `tokenizers.Tokenizer` in CPython."""

    def __init__(self, exported: Any, described: Mapping[str, Any]):
        self._own = scripts.load("tasks/tokenizer.js").opened(exported, for_javascript(described))

    def encode(self, text: str, add_special_tokens: bool) -> Encoding:
        own = self._own.encode(text, add_special_tokens)
        return Encoding(own.ids.to_py(), own.tokens.to_py())

    def words(self, text: str, encoding: Encoding) -> list[tuple[int, int, int]]:
        """What `tasks/text/words.py` finds by the offsets, which this library doesn't give."""
        from pyodide.ffi import to_js

        with failures_as(UnsupportedError):
            words = scripts.load("tasks/words.js").wordsOf(self._own, text, to_js(encoding.tokens))
        return [(token, start, end) for token, start, end in words.to_py()]

    def decode(self, ids: Sequence[int]) -> str:
        import js

        return str(self._own.decode(js.JSON.parse(str(ids))))

    def id_to_token(self, id: int) -> Any:
        return self._own.tokenOf(id)


def for_javascript(described: Mapping[str, Any]) -> str:
    """The description that `webnn_bridge/tasks/tokenizer.js` takes, of what a tokenizer.json holds."""
    return json.dumps(_respelled(described), separators=(",", ":"))


def _respelled(value: Any) -> Any:
    """A tokenizer.json, or a step of it, that makes the JavaScript library do what the Rust one does with `value`."""

    def replace(pattern: str, content: str) -> dict[str, Any]:
        return {"type": "Replace", "pattern": {"Regex": pattern}, "content": content}

    if isinstance(value, list):
        return [*map(_respelled, value)]
    if not isinstance(value, Mapping):
        return value
    kind = value.get("type")
    if kind == "WordLevel":  # it has none, but a WordPiece that can't go on with a word is the same
        return {
            **value,
            "type": "WordPiece",
            "continuing_subword_prefix": "\0",
            "max_input_chars_per_word": 256,
        }
    if kind == "Whitespace":  # its own knows only the letters of ASCII
        return {"type": "Split", "pattern": {"Regex": r"\w+|[^\w\s]+"}, "behavior": "Removed", "invert": True}
    if kind == "WhitespaceSplit":  # JavaScript's white space lacks the next-line character
        return {"type": "Split", "pattern": {"Regex": "[\\s\x85]+"}, "behavior": "Removed", "invert": False}
    if kind in ("Lowercase", "BertNormalizer"):
        first = []
        if value.get("lowercase", True):  # JavaScript gives the last sigma of a word another lowercase letter
            first += [replace("\u03a3", "\u03c3")]
        if value.get("handle_chinese_chars"):  # it misses the ideographs that take two units of UTF-16
            first += [replace(_RARE_IDEOGRAPHS, " $& ")]
        return {"type": "Sequence", "normalizers": [*first, value]}
    return {name: _respelled(each) if name in _STEPS else each for name, each in value.items()}


async def template(source: str) -> Callable[[Mapping[str, Any]], str]:
    import js

    parsed = (await library("jinja")).Template.new(source)
    return lambda values: str(parsed.render(js.JSON.parse(json.dumps(values))))
