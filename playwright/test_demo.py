"""The demo, served from a sub-path, in browsers with and without WebNN."""

from contextlib import asynccontextmanager

import numpy as np
import pytest
from PIL import Image

from litewebnn.cli.hosting import site
from litewebnn.cli.hosting.server import serve
from support.shared import ROOT

# Where the face is in the sample photo, as x, y, width and height, model-labelled.
FACE = [175, 75, 100, 100]


@asynccontextmanager
async def demo(browser):
    with serve(site.demo(), prefix="/some/where/") as url:
        page = await browser.new_page()
        requests = []
        page.context.on("request", lambda request: requests.append(request.url))
        await page.goto(url)
        await settled(page)
        yield page
        assert len(page.workers) == 1
        assert all(
            request.removeprefix("blob:").startswith(url.partition("/some")[0]) for request in requests
        )
        await page.close()


async def settled(page, state="done"):
    await page.wait_for_selector("body[data-state=done], body[data-state=failed]", timeout=120_000)
    assert await page.get_attribute("body", "data-state") == state, await page.inner_text("#status")


async def boxes(page):
    script = "rects => rects.map(r => [r.x, r.y, r.width, r.height].map(length => length.baseVal.value))"
    return sorted(await page.eval_on_selector_all("#marks rect", script))


@pytest.fixture(scope="module")
async def on_webnn(browser):
    async with demo(browser) as page:
        return await boxes(page), await page.inner_text("#backend"), await page.inner_text("#time")


def test_the_box_is_on_the_face(on_webnn):
    found, backend, time = on_webnn
    np.testing.assert_allclose(found, [FACE], atol=15)
    assert backend == "WebNN"
    assert float(time.removesuffix(" ms")) > 0


async def check_same_result_on_numpy(browser, on_webnn, reason):
    async with demo(browser) as page:
        np.testing.assert_allclose(await boxes(page), on_webnn[0], atol=0.01)
        assert await page.inner_text("#backend") == "NumPy"
        assert reason in await page.inner_text("#fallback")


async def test_same_result_without_webnn(browser_without_webnn, on_webnn):
    await check_same_result_on_numpy(browser_without_webnn, on_webnn, "navigator.ml is missing")


async def test_same_result_where_webnn_refuses(browser_that_refuses, on_webnn):
    await check_same_result_on_numpy(browser_that_refuses, on_webnn, "refused a WebNN context")


async def test_own_photo_and_other_backend(browser, tmp_path):
    head = Image.open(ROOT / "web/astronaut.jpg").crop((100, 0, 350, 300))
    pair = Image.new("RGB", (500, 300))
    for left in 0, 250:
        pair.paste(head, (left, 0))
    pair.save(path := tmp_path / "<b>two.png")
    (junk := tmp_path / "notes.png").write_text("no picture")
    expected = [[FACE[0] - 100 + left, *FACE[1:]] for left in (0, 250)]

    async with demo(browser) as page:
        await page.set_input_files("#file", junk)
        await page.wait_for_selector("body[data-state=failed]")
        assert "notes.png is not a picture" in await page.inner_text("#status")

        await page.set_input_files("#file", path)
        await page.wait_for_selector("#count:text-is('2')")
        np.testing.assert_allclose(await boxes(page), expected, atol=15)
        assert await page.inner_text("#caption") == "<b>two.png"

        await page.check("[value=numpy]")
        await page.wait_for_selector("#backend:text-is('NumPy')")
        np.testing.assert_allclose(await boxes(page), expected, atol=15)
