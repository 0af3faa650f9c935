"""Asks a browser what it can do. WebNN needs a secure origin, so the blank page comes from loopback."""

from pathlib import Path
from typing import Any

from litewebnn.hosting import chromium, wheel
from litewebnn.hosting.server import serve

FILES = {"index.html": b"<!doctype html>", "probe.js": Path(__file__).with_suffix(".js").read_bytes()}
FILES |= {name: data for name, data in wheel.assets("webnn_bridge").items() if name.endswith(".js")}
SCRIPT = "import('./probe.js').then((module) => module.probe())"


async def probe(executable: str) -> dict[str, Any]:
    """The browser's `version`, and what `probe.js` finds."""
    with serve(FILES) as url:
        async with chromium.launch(executable) as browser:
            page = await browser.new_page()
            await page.goto(url)
            return {"version": browser.version, **await page.evaluate(SCRIPT)}
