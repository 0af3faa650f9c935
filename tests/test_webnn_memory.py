"""The estimate of the browser's memory. Each graph that must stay off WebNN here crashed Chromium 158."""

import numpy as np
import pytest

import litewebnn as lw
from support.fault_cases import Case
from support.reference import lower_as_usual

NHWC = {"input_layout": "nhwc", "filter_layout": "ohwi"}


def image(b, side, channels):
    return b.input("rows", [1, side, 1, channels]) + b.input("columns", [1, 1, side, 1])


def fixed(b, *shape, dtype="float32"):
    return b.constant(np.ones(shape, dtype))


def quantized(b, whole):
    filter, bias = b.real(fixed(b, 4, 7, 7, 64, dtype="int8"), 1.0), b.real(fixed(b, 4, dtype="int32"), 1.0)
    return b.conv2d(b.real(whole, 1.0), filter, bias=bias, **NHWC)


def quantized_twice(b):
    y = quantized(b, b.whole(image(b, 304, 64), 1.0))
    return b.real(b.whole(y, 2.0), 2.0) + b.real(b.whole(y, 3.0), 3.0)


TOO_LARGE = {
    "a run-time filter": lambda b: image(b, 700, 64).conv2d(b.input("f", [4, 3, 3, 64]), **NHWC),
    "a run-time bias": lambda b: image(b, 700, 64).conv2d(
        fixed(b, 4, 3, 3, 64), bias=b.input("b", [4]), **NHWC
    ),
    "a transposed convolution": lambda b: image(b, 512, 4).conv_transpose2d(
        b.input("f", [32, 9, 9, 4]), **NHWC
    ),
    "a quantized convolution with two readers": quantized_twice,
    "float16": lambda b: b.input("x", [1024, 1024, 140], "float16").exp().cumulative_sum(1),
    "an operator of several steps": lambda b: image(b, 1024, 90).tan(),
}
FITTING = {
    "a fixed filter": lambda b: image(b, 700, 64).conv2d(fixed(b, 4, 3, 3, 64), **NHWC),
    "a run-time filter in groups": lambda b: image(b, 700, 64).conv2d(
        b.input("f", [4, 3, 3, 32]), groups=2, **NHWC
    ),
    "a quantized input": lambda b: b.whole(quantized(b, b.input("x", [1, 304, 304, 64], "int8")), 1.0),
    "moved bytes": lambda b: b.whole(quantized(b, b.whole(image(b, 304, 64), 1.0).reverse()), 1.0),
}


def reasons(make):
    b = Case()
    return {*lower_as_usual(b.build({"y": make(b).cast("float32").reduce_max()}).graph)[1].values()}


@pytest.mark.parametrize("name", TOO_LARGE)
def test_what_would_crash_stays_off_webnn(name):
    (reason,) = reasons(TOO_LARGE[name])
    assert reason.startswith("Chromium may crash past")


@pytest.mark.parametrize("name", FITTING)
def test_what_needs_no_buffer_stays_on_webnn(name):
    assert not reasons(FITTING[name])


def test_an_output_counts_as_an_inner_tensor():
    b = lw.GraphBuilder()
    assert lower_as_usual(b.build({"y": image(b, 1024, 150).cumulative_sum(1)}).graph)[1]
