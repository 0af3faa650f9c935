"""Visits a site as a visitor with no internet would, at a sub-path of its host."""

import re
from base64 import b64encode
from contextlib import asynccontextmanager
from functools import cache
from mimetypes import guess_type

from litewebnn.hosting import demos, site
from litewebnn.hosting.server import serve


@cache
def demo_site(*folders):
    return site.runtime() | demos.files(folders)


@asynccontextmanager
async def visit(browser, files, path="", **options):
    """The page. A request to anywhere else, or an error that no script caught, fails the test."""
    with serve(files, prefix="/some/where/") as url:
        context, wrong = await browser.new_context(**options), []

        async def block(route):
            wrong.append(f"a request for {route.request.url}")
            await route.abort()

        await context.route(re.compile(f"^(?!{re.escape(url)})http"), block)
        page = await context.new_page()
        page.set_default_timeout(120_000)
        page.on("pageerror", lambda error: wrong.append(error))
        try:
            await page.goto(url + path)
            yield page
        finally:
            await context.close()
        assert not wrong, wrong


async def opened_isolated(page, url):
    """Open a page that may reload to become cross-origin isolated, and wait until it is."""
    await page.goto(url, wait_until="commit")
    await page.wait_for_function("crossOriginIsolated && document.readyState === 'complete'")


async def settled(page, state="done"):
    await page.wait_for_selector(f"body[data-state={state}], body[data-state=failed]")
    assert await page.get_attribute("body", "data-state") == state, await page.inner_text("#status")


async def shows(page, selector, text):
    """Wait until an element has some text, unless the page fails first."""
    script = """([selector, text]) =>
        document.querySelector(selector)?.textContent.includes(text) || document.body.dataset.state === "failed" """
    await page.wait_for_function(script, arg=[selector, text])
    assert text in await page.locator(selector).first.text_content(), await page.inner_text("#status")


async def refuses(page, action, words):
    """Do something that the page must turn down, and then forget that it did."""
    await action
    await page.wait_for_selector("body[data-state=failed]")
    assert words in await page.inner_text("#status")
    await page.evaluate("delete document.body.dataset.state")


async def drop_too_much(page):
    """Drop a huge.tflite of 2.5 GB, which is one megabyte over and over."""
    await page.evaluate("""() => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File(Array(2500).fill(new Blob([new Uint8Array(1e6)])), "huge.tflite"));
        document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    }""")


async def drop(page, *paths):
    script = """files => {
        const dataTransfer = new DataTransfer();
        for (const [name, type, data] of files) {
          dataTransfer.items.add(new File([Uint8Array.fromBase64(data)], name, { type }));
        }
        document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    }"""
    files = [[path.name, guess_type(path)[0] or "", b64encode(path.read_bytes()).decode()] for path in paths]
    await page.evaluate(script, files)
