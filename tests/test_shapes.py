import dataclasses
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes

from litewebnn import Conv2dFilterLayout, Conv2dOptions, InputLayout, Pool2dOptions, Shape, ShapeError

IMAGE = Shape([1, 4, 9, 7])
SHAPES = array_shapes(min_dims=0, max_dims=4, max_side=3)


def test_a_shape_is_a_value():
    shape = Shape([1, 3])
    assert (str(shape), shape.rank, shape.numel, shape) == ("[1, 3]", 2, 3, (1, 3))
    assert (str(Shape([])), Shape([]).rank, Shape([]).numel) == ("[]", 0, 1)
    with pytest.raises(AttributeError):
        shape.rank = 3


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        (Shape([5, 1, 2, 3]).matmul([4, 3, 6]), (5, 4, 2, 6)),
        (Shape([2, 3]).concat([2, 5], 1), (2, 8)),
        (IMAGE.transpose([0, 2, 3, 1]), (1, 9, 7, 4)),
        (IMAGE.reduce([3, 1]), (1, 9)),
        (IMAGE.reduce([3, 1], keep_dimensions=True), (1, 1, 9, 1)),
        (IMAGE.gather([5, 6], axis=1), (1, 5, 6, 9, 7)),
        (IMAGE.gather([], axis=1), (1, 9, 7)),
        (IMAGE.slice([0, 1, 2, 3], [1, 3, 2, 4]), (1, 3, 2, 4)),
        (IMAGE.layer_normalization([3, 1], scale=[7, 4], bias=[7, 4]), IMAGE),
        (IMAGE.conv2d([8, 4, 3, 3]), (1, 8, 7, 5)),
        (IMAGE.conv2d([8, 2, 3, 2], Conv2dOptions((1, 2, 0, 3), (2, 3), (2, 1), groups=2)), (1, 8, 4, 3)),
        (IMAGE.conv2d([2, 3, 7, 5], Conv2dOptions(input_layout="nhwc", filter_layout="hwio")), (1, 3, 7, 5)),
        (IMAGE.pool2d(Pool2dOptions((2, 3), strides=(2, 2))), (1, 4, 4, 3)),
        (IMAGE.pool2d(Pool2dOptions(layout=InputLayout.NHWC)), (1, 1, 1, 7)),
    ],
)
def test_rule(result, expected):
    assert isinstance(result, Shape)
    assert result == expected


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Shape([2, 0]), r"positive integers, not \[2, 0\]"),
        (lambda: Shape([2, -1]), "positive integers"),
        (lambda: Shape([2.5]), "positive integers"),
        (lambda: Shape([2, 3]).broadcast([4]), r"broadcast: \[2, 3\] and \[4\] don't broadcast"),
        (lambda: Shape([3]).matmul([3, 1]), "rank 2 or more"),
        (lambda: Shape([2, 3]).matmul([4, 5]), r"\[2, 3\] has 3 columns, but \[4, 5\] has 4 rows"),
        (lambda: Shape([2, 1, 1]).matmul([3, 1, 1]), "batch dimensions"),
        (lambda: Shape([2, 3]).concat([2], 0), "may differ only along axis 0"),
        (lambda: Shape([2, 3]).concat([2, 4], 0), "may differ only along axis 0"),
        (lambda: Shape([2, 3]).concat([2, 3], 2), "axis 2 is out of range"),
        (lambda: IMAGE.transpose([0, 1, 1, 2]), "not a permutation"),
        (lambda: IMAGE.transpose([1, 0]), "not a permutation"),
        (lambda: IMAGE.reduce([]), "is empty"),
        (lambda: IMAGE.reduce([1, 1]), "repeat"),
        (lambda: IMAGE.reduce([-1]), "axis -1 is out of range"),
        (lambda: IMAGE.gather([2], 4), "axis 4 is out of range"),
        (lambda: IMAGE.slice([0], [1, 1, 1, 1]), "one value for each axis"),
        (lambda: IMAGE.slice([0, 3, 0, 0], [1, 2, 1, 1]), r"outside \[1, 4, 9, 7\]"),
        (lambda: IMAGE.slice([0, -1, 0, 0], [1, 1, 1, 1]), "outside"),
        (lambda: IMAGE.layer_normalization([]), "is empty"),
        (lambda: IMAGE.layer_normalization([2, 2]), "repeat"),
        (lambda: IMAGE.layer_normalization([4]), "out of range"),
        (lambda: IMAGE.layer_normalization([3], 0), "epsilon must be above 0"),
        (lambda: IMAGE.layer_normalization([3], math.nan), "epsilon must be above 0"),
        (
            lambda: IMAGE.layer_normalization([3, 1], scale=[4, 7]),
            r"must have the shape \[7, 4\], not \[4, 7\]",
        ),
        (lambda: IMAGE.layer_normalization([3], bias=[1]), "the bias"),
        (lambda: Shape([4, 9, 7]).conv2d([1, 4, 1, 1]), "must have rank 4"),
        (lambda: Shape([4, 9, 7]).pool2d(), "must have rank 4"),
        (lambda: IMAGE.conv2d([8, 4, 3, 3], Conv2dOptions(dilations=(1, 4))), r"window \[3, 9\] is larger"),
        (lambda: IMAGE.pool2d(Pool2dOptions((10, 1))), "larger than the padded input"),
        (lambda: IMAGE.conv2d([9, 1, 1, 1], Conv2dOptions(groups=3)), "4 channels of the input"),
        (lambda: IMAGE.conv2d([9, 2, 1, 1], Conv2dOptions(groups=2)), "9 channels of the filter"),
        (lambda: IMAGE.conv2d([8, 3, 1, 1]), r"\(oihw\) takes 3 channels, but the input .* \(nchw\) has 4"),
        (lambda: Conv2dOptions(padding=(1, 1)), "padding must be 4 integers of 0 or more"),
        (lambda: Conv2dOptions(padding=(0, 0, 0, -1)), "padding must be"),
        (lambda: Conv2dOptions(strides=(0, 1)), "strides must be 2 positive integers"),
        (lambda: Conv2dOptions(dilations=1), "dilations must be"),
        (lambda: Conv2dOptions(groups=0), "groups must be"),
        (lambda: Conv2dOptions(filter_layout="iohw"), "filter_layout must be one of oihw, hwio, ohwi, ihwo"),
        (lambda: Pool2dOptions((2, 0)), "window_dimensions must be"),
        (lambda: Pool2dOptions(layout="NCHW"), "layout must be one of"),
    ],
)
def test_refusal(call, message):
    with pytest.raises(ShapeError, match=message):
        call()


def test_options_have_webnns_defaults_and_strings():
    options = Conv2dOptions(strides=[2, 1])
    assert dataclasses.astuple(options) == ((0, 0, 0, 0), (2, 1), (1, 1), 1, "nchw", "oihw")
    assert [layout.value for layout in (*InputLayout, *Conv2dFilterLayout)] == [
        "nchw",
        "nhwc",
        "oihw",
        "hwio",
        "ohwi",
        "ihwo",
    ]
    with pytest.raises(dataclasses.FrozenInstanceError):
        options.groups = 2


@given(SHAPES, SHAPES)
def test_broadcast_is_numpys(a, b):
    try:
        expected = np.broadcast_shapes(a, b)
    except ValueError:
        with pytest.raises(ShapeError):
            Shape(a).broadcast(b)
    else:
        assert Shape(a).broadcast(b) == expected


@given(*[st.integers(1, 9)] * 4, st.integers(0, 3), st.integers(0, 3))
def test_a_window_takes_the_places_that_counting_finds(size, window, stride, dilation, top, bottom):
    room = top + size + bottom
    places = sum(start + (window - 1) * dilation < room for start in range(0, room, stride))
    options = Pool2dOptions((window, 1), (top, bottom, 0, 0), (stride, 1), (dilation, 1))
    if places:
        assert Shape([1, 1, size, 1]).pool2d(options) == (1, 1, places, 1)
    else:
        with pytest.raises(ShapeError):
            Shape([1, 1, size, 1]).pool2d(options)
