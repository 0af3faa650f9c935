import pytest

import litewebnn as lw
from support.simd_cases import KERNELS, check


@pytest.mark.parametrize("build", ["plain", "relaxed"])
@pytest.mark.parametrize("name", KERNELS)
async def test_kernel_agrees_with_plain_numpy(python, name, build):
    await python(check, name, build, 60)


async def profiled(backend):
    b = lw.GraphBuilder()
    y = b.relu(
        b.conv2d(
            b.input("x", [1, 4, 4, 2]),
            b.constant([[[[1.0, 2.0]]]]),
            input_layout="nhwc",
            filter_layout="ohwi",
        )
    )
    session = await b.build({"y": b.tan(y)}).compile(backend)
    return [(entry.backend, entry.work) for entry in await session.profile([[[[1, 2]] * 4] * 4])]


async def test_the_numpy_backend_uses_them_and_the_profile_says_so(python):
    assert await python(profiled, "numpy") == [
        ("simd", "conv2d of float32[1, 4, 4, 2], float32[1, 1, 2, 1] + relu"),
        ("numpy", "tan of float32[1, 4, 4, 1]"),
    ]
    assert await python(profiled, "webnn") == [("webnn", "a segment of 3 nodes")]


@pytest.mark.parametrize(("valid", "expected"), [([False, True], "simd"), ([False, False], "numpy")])
async def test_a_browser_with_less_simd(browser, fresh_python, valid, expected):
    async with fresh_python(browser) as python:
        await python.page.page.evaluate("answers => { WebAssembly.validate = () => answers.shift() }", valid)
        assert (await python(profiled, "numpy"))[0][0] == expected
