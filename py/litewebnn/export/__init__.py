"""Exports: static files that run a model from JavaScript. Importing this gives `Model.export` its work."""

from collections.abc import Mapping
from pathlib import Path

from litewebnn import browser
from litewebnn.errors import BackendError
from litewebnn.io.ranges import Range
from litewebnn.model import Model


def _export(
    model: Model, folder: Path, signature: str | None, carry: Mapping[str, str], range: Range | None
) -> str | None:
    if browser.IN_BROWSER:
        raise BackendError("export works outside a browser, where it can fetch the runtime")
    from litewebnn.export.writer import export  # a page's wheel doesn't have it

    python = export(model, folder, signature, carry, range)
    return python.reason if python and python.is_usual else None


Model.exporter = _export
