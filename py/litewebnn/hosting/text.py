"""The wheel of Hugging Face's JavaScript for text. Pyodide lists it, and fetches it only when a task asks."""

from litewebnn.browser.text import PACKAGE
from litewebnn.hosting import wheel
from litewebnn.hosting.downloads import JINJA, TOKENIZERS

NAME = f"{PACKAGE}-{TOKENIZERS.version}-py3-none-any.whl"


def build() -> bytes:
    files = {f"{PACKAGE}/__init__.py": b""}
    for name, pin, path in (
        ("tokenizers", TOKENIZERS, "dist/tokenizers.min.cjs"),
        ("jinja", JINJA, "dist/index.cjs"),
    ):
        found = pin.unpack([path, "LICENSE"])
        files |= {f"{PACKAGE}/{name}.cjs": found[path], f"{PACKAGE}/{name}.LICENSE": found["LICENSE"]}
    return wheel.pack(PACKAGE, TOKENIZERS.version, files)
