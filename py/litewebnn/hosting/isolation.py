"""The headers that make a page cross-origin isolated, which threads need, and take the least from it."""

import re
from collections.abc import Container
from pathlib import PurePosixPath

_FIRST_WITH_DOCUMENT_POLICY = 137
_DOCUMENT = {"Document-Isolation-Policy": "isolate-and-credentialless"}
"""Chromium's own way, which leaves a page its frames and pop-ups."""
_WINDOW = {"Cross-Origin-Opener-Policy": "same-origin", "Cross-Origin-Embedder-Policy": "credentialless"}
"""Safari ignores this. It knows only `require-corp`, which would block most scripts and pictures of other origins."""


def headers(name: str, files: Container[str], user_agent: str) -> dict[str, str]:
    """The headers for one of `files`. JupyterLite gets none: isolated, its kernel often hangs as it starts."""
    if any(str(folder / "jupyter-lite.json") in files for folder in PurePosixPath(name).parents):
        return {}
    chromium = re.search(r"Chrome/(\d{1,4})", user_agent)
    return _DOCUMENT if chromium and int(chromium[1]) >= _FIRST_WITH_DOCUMENT_POLICY else _WINDOW
