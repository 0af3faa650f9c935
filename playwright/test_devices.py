"""A visitor may ask for a device, and one that the browser refuses breaks no page."""

import numpy as np
import pytest

from support.shared import shared
from support.visiting import demo_site, drop, gpt_site, settled, shows, visit

NO_NPU = """() => {
    const create = navigator.ml.createContext.bind(navigator.ml);
    globalThis.asked = [];
    navigator.ml.createContext = async (options) => {
        asked.push(options.deviceType ?? null);
        if (options.deviceType === "npu") throw new DOMException("there is no NPU", "NotSupportedError");
        return create(options);
    };
}"""


async def tour(page):
    """Yields each time that the page has run with another device asked for."""
    await settled(page)
    assert await page.input_value("#device") == "" and "takes the CPU" in await page.inner_text("#devices")
    (worker,) = (worker for worker in page.workers if worker.url.endswith("/worker.js"))
    await worker.evaluate(NO_NPU)
    for device, backend in ("npu", "NumPy"), ("gpu", "WebNN"), ("npu", "NumPy"), ("cpu", "WebNN"):
        await page.select_option("#device", device)
        await shows(page, "#backend", backend)
        assert (await worker.evaluate("asked"))[-1] == device
        assert await page.is_visible("#fallback >> text=there is no NPU") == (device == "npu")
        assert await page.is_hidden("text=chrome://flags")
        yield device
    await page.check("[value=numpy]")
    await shows(page, "#backend", "NumPy")
    assert await page.is_disabled("#device")


async def test_a_demo(browser):
    async with visit(browser, demo_site(), "faces/") as page:
        lefts = [float(await page.get_attribute("#marks rect", "x")) async for _ in tour(page)]
    assert lefts == pytest.approx([lefts[0]] * 4, abs=0.01)


async def test_the_gpt_page_trains_on_from_device_to_device(browser):
    async with visit(browser, gpt_site(), "gpt/") as page:
        await page.wait_for_function("Number(steps.textContent) >= 40")
        shown = [
            [float(await page.inner_text(name)) for name in ("#steps", "#loss")] async for _ in tour(page)
        ]
    steps, losses = np.transpose(shown)
    assert (np.diff(steps) > 0).all() and losses.max() < 3.5  # new weights would give 4.2


async def test_the_playground_compares_on_the_device(browser):
    async with visit(browser, demo_site(), "playground/") as page:
        await settled(page, "waiting")
        await drop(page, shared("models/mnist_conv_f32.tflite"), shared("inputs/mnist_sample8.png"))
        await page.select_option("#range", "unit")
        await shows(page, "#answer .ranking li", "class 8")
        async for device in tour(page):
            await page.click("#compare")
            await shows(page, "#comparison", "nothing to compare" if device == "npu" else "and NumPy agree")
            await settled(page)
            assert None not in await page.workers[0].evaluate("asked")
        await page.check("text=WebGPU if there is one")
        await shows(page, "#backend", "WebGPU")
        await drop(page, shared("inputs/mnist_sample3.png"))
        await shows(page, "#answer .ranking li", "class 3")
