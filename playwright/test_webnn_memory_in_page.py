"""Small models that took the tab down, with buffers that the browser makes for itself."""

import numpy as np
import pytest

import litewebnn as lw
from support.in_page import run_file
from support.oracle import assert_close
from support.shared import shared


async def test_a_large_quantized_convolution_after_a_mirror_pad_runs_on_webnn(browser, fresh_python):
    case = np.load(shared("field/cases/conv_crash.npz"))
    data = shared("field/cases/conv_crash.tflite").read_bytes()
    async with fresh_python(browser) as python:
        (outputs,), _ = await python(run_file, data, [[case["in0"]]], "webnn")
    assert_close(outputs, [case["out0"]], tolerance=0, steps=1)


async def largest(kind, backend):
    """The largest value in a large image of ones, after an operator of that `kind`, and the run's report."""
    b = lw.GraphBuilder()

    def ones(side, channels):
        return b.input("rows", [1, side, 1, channels]) * b.input("columns", [1, 1, side, 1])

    if kind == "unfolded":
        filter = b.input("filter", [1, 7, 7, 64])
        y = ones(304, 64).conv2d(filter, input_layout="nhwc", filter_layout="ohwi")
    else:
        y = ones(1024, 1).resample2d(mode="linear", scales=[8, 8], axes=[1, 2])
    model = b.build({"y": y.reduce_max()})
    async with await model.compile(backend) as session:
        outputs = await session.run(*(np.ones(x.shape, x.dtype) for x in model.inputs))
        return outputs["y"], session.report


@pytest.mark.parametrize(
    ("kind", "expected", "reason"),
    [
        ("unfolded", 7 * 7 * 64, "of inner tensors and buffers"),
        ("resampled", 1, "of pointers into one image"),
    ],
)
async def test_what_is_too_large_runs_on_numpy_with_a_reason(browser, fresh_python, kind, expected, reason):
    async with fresh_python(browser) as python:
        value, report = await python(largest, kind, ["webnn", "numpy"])
        assert value == expected
        assert report.fallbacks and all(reason in fallback.reason for fallback in report.fallbacks)
        with pytest.raises(lw.BackendError, match=reason):
            await python(largest, kind, "webnn")
