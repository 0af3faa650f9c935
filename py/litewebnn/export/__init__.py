"""Exports: static files that run a model from JavaScript. Importing this gives `Model.export` its work."""

from pathlib import Path

from litewebnn import browser
from litewebnn.errors import BackendError
from litewebnn.model import Model


def _export(model: Model, folder: Path, signature: str | None) -> str | None:
    if browser.IN_BROWSER:
        raise BackendError("export works outside a browser, where it can fetch the runtime")
    from litewebnn.export.writer import export  # a page's wheel doesn't have it

    return export(model.program(signature), model.file, signature, folder)


Model.exporter = _export
