"""Hugging Face's JavaScript for text, as the package `litewebnn_text`.

A site has it as a wheel of its own, which Pyodide fetches only when a task asks. The wheel that pip builds carries it.
"""

from importlib import resources
from importlib.util import find_spec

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


def for_export(name: str) -> dict[str, bytes]:
    """The library "tokenizers" or "jinja" as an ES module with its licence, by their paths in `webnn_bridge`."""
    script, licence = (_carried(f"{name}.{suffix}") for suffix in ("cjs", "LICENSE"))
    module = b"const library = { exports: {} };\n((module) => {\n%s\n})(library);\nexport default library.exports;\n"
    return {f"tasks/{name}_library.js": module % script, f"tasks/{name}_library.LICENSE": licence}


def _carried(name: str) -> bytes:
    """A file of the installed package. A checkout has none, and takes it from the pinned download."""
    if find_spec(PACKAGE):
        return resources.files(PACKAGE).joinpath(name).read_bytes()
    return contents()[f"{PACKAGE}/{name}"]
