"""Puts the package in a browser: fetches the runtime, lays out a site, serves it, and drives a page."""

from importlib import import_module
from typing import Any

from litewebnn.errors import Error


class SetupError(Error):
    """A program or a download that a command needs is missing or broken."""


class BrowserError(Error):
    """The browser failed, or what ran in it did."""


def extra(module: str, name: str = "browser") -> Any:
    """A module of one of the package's extras. The commands that need none of them work without it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise SetupError(
            f"this command needs {error.name}: install litewebnn with its extra, [{name}]"
        ) from None
