"""Fetches files for Python, by way of `revisits.js`."""

from typing import Any

from litewebnn import browser, limits
from litewebnn.browser import IN_BROWSER, failures_as, scripts
from litewebnn.errors import FileError


async def download(url: str) -> bytes:
    """The bytes at `url`, by the browser's `fetch`. The file is kept for the next visit."""
    if not IN_BROWSER:
        raise FileError(f"can't fetch {url} outside a browser: download the file, and call load")
    revisit = scripts.load("revisits.js").revisit
    with failures_as(FileError, f"can't fetch {url}"):
        response = scripts.guarded(await revisit(_resolved(url)))
        if not response.ok:
            raise FileError(
                f"can't fetch {url}: the server answered {response.status} {response.statusText}".strip()
            )
        limits.check(
            f"the bytes of {url}", int(response.headers.get("Content-Length") or 0), limits.FILE_BYTES
        )
    with failures_as(FileError, f"the download of {url} was cut short"):
        buffer = await response.arrayBuffer()
    with limits.within_memory(f"hold {url}"):
        data: bytes = buffer.to_bytes()
    buffer.transfer(0)  # this frees JavaScript's copy now, where its collector might take a long while
    return data


async def forget(url: str) -> None:
    """Drop the kept copy of a file that turned out to be damaged."""
    await scripts.load("revisits.js").forget(_resolved(url))


def beside(url: str, name: str) -> str:
    """The URL of a file in the same folder."""
    from urllib.parse import quote, urljoin  # few models have such files, and a page shouldn't wait for this

    return urljoin(url, quote(name))


def _resolved(url: str) -> Any:
    import js

    return js.URL.new(url, browser.base_url) if browser.base_url else url
