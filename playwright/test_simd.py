import hatch_build
import pytest

import litewebnn as lw
from support import extreme_cases
from support.shared import ROOT
from support.simd_cases import KERNELS, check


@pytest.mark.parametrize("build", ["plain-threads", "relaxed-threads"])
@pytest.mark.parametrize("name", KERNELS)
async def test_kernel_agrees_with_plain_numpy(python, name, build, length):
    await python(check, name, build, length(12, 40))


@pytest.mark.parametrize("name", ["winograd", "transposed", "one_row_of_integers"])
async def test_a_shortcut_gives_the_direct_answer_for_extreme_values(python, name):
    await python(extreme_cases.check, name, 8)


@pytest.mark.parametrize(("processor", "dot"), [("SIGNED", 2), ("SATURATING", 0), ("UNSIGNED", 1)])
async def test_each_kind_of_dot_product_is_found_and_exact(python, tmp_path, processor, dot):
    """A build in which the relaxed instruction does what it does on another processor."""
    flags = [
        *hatch_build.BUILDS["relaxed-threads"],
        "-Os",
        f"-D{processor}",
        "-include",
        ROOT / "tests/support/dots.h",
    ]
    hatch_build.compile_kernels(tmp_path / "kernels.wasm", flags)

    async def probed(build, code):
        from pathlib import Path

        from support.simd_cases import guarded

        Path(f"{build}.wasm").write_bytes(code)
        return guarded(build).one.kernels.handle.dot

    build = f"/tmp/{processor}"
    assert await python(probed, build, (tmp_path / "kernels.wasm").read_bytes()) == dot
    for name in "product of bytes", "depthwise on bytes", "rounded product":
        await python(check, name, build, 40)


async def test_a_stride_past_the_image_overflows_nothing(python):
    async def first_columns():
        import numpy as np

        from support.simd_cases import Case, guarded

        for stride in 9, 2**30, 2**31 // 3 + 1, 2**31 - 1:
            c = Case(0)
            y = c.max_pool2d(c.fed(2, 9, 9, 4), window_dimensions=[1, 3], strides=[1, stride], layout="nhwc")
            session = await guarded("relaxed-threads").compile(c.build({"y": y}), rest=())
            expected = c.feeds[0][:, :, :3].max(2, keepdims=True)
            np.testing.assert_array_equal((await session.run(*c.feeds))["y"], expected)

    await python(first_columns)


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
        ("simd", "conv2d of float32[1, 4, 4, 2], float32[1, 1, 1, 2] + relu"),
        ("numpy", "tan of float32[1, 4, 4, 1]"),
    ]
    assert await python(profiled, "webnn") == [("webnn", "a segment of 3 nodes")]


@pytest.mark.parametrize(("valid", "expected"), [([False, True], "simd"), ([False, False], "numpy")])
async def test_a_browser_with_less_simd(browser, fresh_python, valid, expected):
    async with fresh_python(browser) as python:
        await python.page.page.evaluate("answers => { WebAssembly.validate = () => answers.shift() }", valid)
        assert (await python(profiled, "numpy"))[0][0] == expected
