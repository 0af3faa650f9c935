"""Hugging Face's JavaScript for text, as the package `litewebnn_text`.

A site has it as a wheel of its own, which Pyodide fetches only when a task asks. The wheel that pip builds carries it.
"""

from litewebnn.browser.text import PACKAGE
from litewebnn.hosting import wheel
from litewebnn.hosting.downloads import JINJA, TOKENIZERS

NAME = f"{PACKAGE}-{TOKENIZERS.version}-py3-none-any.whl"


def contents() -> dict[str, bytes]:
    """The package's files, by their paths in a wheel."""
    files = {f"{PACKAGE}/__init__.py": b""}
    for name, pin, path in (
        ("tokenizers", TOKENIZERS, "dist/tokenizers.min.cjs"),
        ("jinja", JINJA, "dist/index.cjs"),
    ):
        found = pin.unpack([path, "LICENSE"])
        files |= {f"{PACKAGE}/{name}.cjs": found[path], f"{PACKAGE}/{name}.LICENSE": found["LICENSE"]}
    return files


def build() -> bytes:
    return wheel.pack(PACKAGE, TOKENIZERS.version, contents())
