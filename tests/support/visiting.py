"""Visits a site as a visitor with no internet would, at a sub-path of its host."""

import re
from contextlib import asynccontextmanager
from functools import cache, partial
from unittest.mock import patch

import pytest

from litewebnn.cli.demo_exports import exports
from litewebnn.hosting import demos, site
from support.shared import ROOT
from support.tabs import new_tab

PHONE = {"width": 360, "height": 700}


_mediapipe_models = cache(demos.mediapipe_models)


@cache
def demo_site(*folders, exported=()):
    """Only the demos that are `exported` have a first answer, since each export takes a second."""
    with patch.object(demos, "mediapipe_models", _mediapipe_models):
        return site.runtime() | demos.files(folders, export=partial(exports, names=exported))


def gpt_site():
    """The GPT page trains for half a second between two updates. Here that is five steps, on any machine."""
    paced = b"""
timed_step = Training.step
async def step_of_100_ms(self):
    assert await timed_step(self) > 0
    return 100
Training.step = step_of_100_ms
"""
    return demo_site() | {"gpt/gpt.py": demo_site()["gpt/gpt.py"] + paced}


@asynccontextmanager
async def visit(browser, files, path="", viewport=None):
    """The page. A request to anywhere else, or an error that no script caught, fails the test."""
    async with new_tab(browser, files) as (page, url):
        wrong = []

        async def block(route):
            wrong.append(f"a request for {route.request.url}")
            await route.abort()

        await page.context.route(re.compile(f"^(?!{re.escape(url)})http"), block)
        page.set_default_timeout(120_000)
        page.on("pageerror", lambda error: wrong.append(error))
        if viewport:
            await page.set_viewport_size(viewport)
        await page.goto(url + path)
        yield page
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


async def shows_all(page, name, model, backend):
    """Wait for a demo's first result, and check all that every demo must show beside it."""
    await settled(page)
    is_passed_over = backend == "WebNN" and "dynrange" in model
    assert await page.inner_text("#backend") == ("NumPy" if is_passed_over else backend)
    assert ("dynamic-range" in await page.text_content("#reason")) == is_passed_over
    assert await page.inner_text("#using") == model
    assert float((await page.inner_text("#time")).removesuffix(" ms")) > 0
    assert await page.is_visible("text=chrome://flags") == (backend == "NumPy")
    assert int(await page.get_attribute("#progress", "data-loaded")) > 10e6
    assert (ROOT / f"web/{name}/{name}.py").read_text("utf-8") in await page.text_content("#python")
    threads = await page.evaluate("Math.min(navigator.hardwareConcurrency, 8)")
    # Beside WebNN, the kernels still do the work around a model, and have threads if any step of that is large.
    computing = len(page.workers) - 1  # one only inflated Python's files
    assert computing in ({threads} if is_passed_over or backend == "NumPy" else {1, threads})
    parts = ".work > :first-child, .panel > .buttons, #curve, #ranking, #count"
    top, bottom = await page.eval_on_selector_all(
        parts,
        """(parts) => {
            const boxes = parts.map((part) => part.getBoundingClientRect()).filter(({ height }) => height);
            return [Math.min(...boxes.map(({ top }) => top)), Math.max(...boxes.map(({ bottom }) => bottom))];
        }""",
    )
    state, here, brand = [
        await page.locator(x).bounding_box() for x in (".state", "[aria-current]", ".brand")
    ]
    assert state["y"] + state["height"] == pytest.approx(page.viewport_size["height"]), (
        "the status is out of sight"
    )
    assert bottom - top <= state["y"], "the work, its buttons and its answer don't fit one screen"
    assert brand["width"] <= here["x"] <= page.viewport_size["width"] - here["width"]
    assert (await page.locator("nav").bounding_box())["height"] < 2 * brand["height"]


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
    """The files go by a file chooser, since Playwright is slow to send large arguments. The page gets copies."""
    chooser = await page.evaluate_handle("""() => {
        const host = document.head.appendChild(document.createElement("div"));
        const chooser = Object.assign(document.createElement("input"), { type: "file", multiple: true });
        return host.attachShadow({ mode: "closed" }).appendChild(chooser);
    }""")
    await chooser.set_input_files(paths)
    await chooser.evaluate("""async (chooser) => {
        const dataTransfer = new DataTransfer();
        for (const file of chooser.files) {
            dataTransfer.items.add(new File([await file.arrayBuffer()], file.name, { type: file.type }));
        }
        chooser.getRootNode().host.remove();
        document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    }""")
