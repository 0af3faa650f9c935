"""The browser's storage for this origin."""

from typing import Any

from litewebnn.browser import IN_BROWSER, failures_as, scripts
from litewebnn.errors import FileError


async def store(name: str, data: bytes) -> None:
    """Keep `data` in the browser's storage for this origin. It replaces what was there whole, or not at all."""
    storage = _storage()
    with failures_as(FileError, f"can't store {name!r}"):
        await storage.put(name, data)


async def stored(name: str) -> bytes | None:
    storage = _storage()
    with failures_as(FileError, f"can't read {name!r} from the browser's storage"):
        found = await storage.get(name)
    return None if found is None else bytes(found.to_bytes())


def _storage() -> Any:
    if not IN_BROWSER:
        raise FileError("there is no browser storage outside a browser: use a file")
    return scripts.load("storage.js")
