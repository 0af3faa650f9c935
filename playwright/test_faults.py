"""Each known fault of the browser is worked around on WebNN, and is real without its workaround."""

import pytest
from playwright.async_api import Error as PlaywrightError

from litewebnn.backends.webnn.faults import FAULTS
from litewebnn.backends.webnn.target import Target
from litewebnn.hosting.server import serve
from support.fault_cases import GRAPH_CASES, check, strikes_without_its_workaround


@pytest.fixture
def chromium_158(browser):
    if not browser.version.startswith("158."):
        pytest.skip("another browser has other faults and limits")
    return browser


@pytest.mark.parametrize("backend", ["webnn", "numpy"])
@pytest.mark.parametrize("fault", [*FAULTS, *GRAPH_CASES])
async def test_the_answer_is_right(python, fault, backend):
    await python(check, fault, backend)


CRASHES = [name for name, fault in FAULTS.items() if fault.symptom.startswith("crashes")]


@pytest.mark.parametrize("fault", [name for name in FAULTS if name not in CRASHES])
async def test_the_fault_is_real(chromium_158, python, fault):
    assert any(await python(strikes_without_its_workaround, fault))


@pytest.mark.parametrize("fault", CRASHES)
async def test_the_fault_crashes_the_tab(chromium_158, fresh_python, fault):
    async with fresh_python(chromium_158) as python:
        with pytest.raises(PlaywrightError, match="crashed"):
            await python(strikes_without_its_workaround, fault)


async def test_the_crash_is_real(chromium_158):
    with serve({"index.html": b"<!doctype html>"}) as url:
        page = await chromium_158.new_page()
        await page.goto(url)
        with pytest.raises(PlaywrightError, match="crashed"):
            await page.evaluate("""async () => {
                const builder = new MLGraphBuilder(await navigator.ml.createContext());
                const type = { dataType: "float32", shape: [1, 1, 1, 1] };
                const filter = builder.constant(type, new Float32Array(1));
                const y = builder.conv2d(builder.input("x", type), filter, { inputLayout: "nhwc" });
                await builder.build({ y, z: builder.relu(y) });
            }""")
        await page.close()


async def test_inspect_knows_the_real_limits(chromium_158, python):
    limits = await python.page.page.evaluate(
        "async () => (await navigator.ml.createContext()).opSupportLimits()"
    )
    assert limits == Target.usual().limits
