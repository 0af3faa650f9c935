"""A graph for each known fault of the browser, with the right answer worked out by hand."""

import math
from unittest.mock import patch

import numpy as np

import litewebnn as lw
from litewebnn.backends.webnn.faults import FAULTS

INF = math.inf


class Case(lw.GraphBuilder):
    """A builder whose inputs are made from their values."""

    def __init__(self):
        super().__init__()
        self.feeds = []

    def fed(self, values, dtype="float32"):
        self.feeds.append(np.array(values, dtype))
        return self.input(str(len(self.feeds)), self.feeds[-1].shape, dtype)

    def row(self, *values, dtype="float32"):
        """An nchw image of one row."""
        return self.fed([[[values]]], dtype)

    def filter(self, *values):
        return self.constant([[[values]]], "float32")

    def real(self, whole, scale, zero_point=0):
        shape = (1,) * whole.rank
        scale = np.reshape(scale, shape) if np.ndim(scale) == 0 else np.array(scale)
        return self.dequantize_linear(whole, *self._parameters(scale, zero_point, whole.dtype))

    def whole(self, real, scale, dtype="int8"):
        scale = np.reshape(scale, (1,) * real.rank) if np.ndim(scale) == 0 else np.array(scale)
        return self.quantize_linear(real, *self._parameters(scale, 0, dtype))

    def _parameters(self, scale, zero_point, dtype):
        return self.constant(scale, "float32"), self.constant(np.full(scale.shape, zero_point), dtype)


def pooled(pool, image, width, **options):
    return pool(image, window_dimensions=[1, width], **options)


def quantized_convolution(b, channels=2, bias_scale=0.25, filter_zero=0, depthwise=False, multiplier=1):
    """4 times 2 (less the filter's zero point) plus a bias of 8 steps, for each of the output channels."""
    outputs, depth = channels * multiplier, 1 if depthwise else channels
    x = b.real(b.fed([[[[8] + [8 * depthwise] * (channels - 1)]]], "int8"), 0.5)
    shape, layout = ((1, 1, 1, outputs), "ihwo") if depthwise else ((outputs, 1, 1, depth), "ohwi")
    scales = np.full(shape if depthwise else (1, 1, 1, 1), 0.5)
    filter = b.real(b.constant(np.full(shape, 4), "int8"), scales, filter_zero)
    bias = b.real(b.constant([8] * outputs), [bias_scale] * (outputs if depthwise else 1))
    groups = channels if depthwise else 1
    return b.whole(
        b.conv2d(x, filter, bias=bias, groups=groups, input_layout="nhwc", filter_layout=layout), 1.0
    )


def reshaped_integers(b):
    y = -b.fed([[1, 2], [3, 4]], "int32") + 1
    return [b.reduce_sum(y), -(b.reshape(y, [4]) * 3)]


def softmax_between_transposes(b, inside=lambda x: x):
    return b.transpose(b.softmax(inside(b.transpose(b.fed([[0, 9], [0, 9]]))), 1))


def softmax_between_resamplings(b):
    """Here the transposes are the browser's own, which resamples only along the middle axes."""
    x = b.resample2d(b.fed([[[[0], [9]], [[0], [9]]]]), scales=[1, 2], axes=[0, 3])
    return b.resample2d(b.softmax(x, 1), scales=[2, 1], axes=[0, 3])


def less_its_transpose(b):
    y = abs(b.transpose(b.fed([[1, 2], [5, 4]])))
    return b.transpose(y - b.transpose(y))


def halved_after(move, product):
    """The odd numbers from 1 to 99 are halved. Floats miss some of the ties, which integers round to even."""

    def make(b):
        x = b.real(move(b.fed(np.arange(1, 100, 2).reshape(50, 1), "int8")), 0.1)
        bias = b.real(b.constant([0], "int32"), 0.1)
        return b.whole(product(x, b.real(b.constant(np.ones((1,) * x.rank), "int8"), 1.0), bias), 0.2)

    return make, [round(odd / 2) for odd in range(99, 0, -2)]


def quantized_twice(zeros):
    return lambda b: b.whole(b.real(b.whole(zeros(b.fed([3, -4])), 1.0), 1.0) + 1, 0.5), [2, 2]


NODE_CASES = {
    "dilated pool": [(lambda b: pooled(b.max_pool2d, b.row(1, 9, 3, 2), 2, dilations=[1, 2]), [3, 9])],
    "padded average pool": [
        (lambda b: pooled(b.average_pool2d, b.row(2, 4), 2, padding=[0, 0, 1, 0]), [2, 3]),
        (
            lambda b: pooled(
                b.average_pool2d, b.row(2, 4, 6, 8), 3, strides=[1, 3], output_shape_rounding="ceil"
            ),
            [4, 8],
        ),
    ],
    "empty window": [
        (lambda b: pooled(b.max_pool2d, b.row(-2, -4, -6), 2, padding=[1, 1, 1, 0], strides=[2, 2]), [0] * 4)
    ],
    "padded L2 pool": [(lambda b: pooled(b.l2_pool2d, b.row(3, 4), 2, padding=[0, 0, 0, 1]), [5, 4])],
    "nearest neighbor": [(lambda b: b.resample2d(b.row(1, 2, 3, 4), sizes=[1, 2]), [1, 3])],
    "large exponentials": [
        (lambda b: b.softplus(b.fed([200, -20])), [200, math.exp(-20)]),
        (lambda b: b.reduce_log_sum_exp(b.fed([200, 200])), [200 + math.log(2)]),
    ],
    "logarithm": [(lambda b: b.log(b.fed([INF, 1, 0])), [INF, 0, -INF])],
    "test for NaN or infinity": [
        (lambda b: b.transpose(b.is_nan(b.fed([[math.nan, 0], [math.nan, INF]]))), [1, 1, 0, 0]),
        (lambda b: b.reverse(b.is_infinite(b.fed([-INF, 0]))), [0, 1]),
    ],
    "open clamp": [(lambda b: b.cumulative_sum(b.clamp(nhwc_convolution(b), min_value=-1), 2), [-1, 5])],
    "reshaped integers": [(reshaped_integers, [-6, 0, 3, 6, 9])],
    "softmax between transposes": [
        (softmax_between_transposes, [0.5] * 4),
        (lambda b: softmax_between_transposes(b, lambda x: abs(x) + x), [0.5] * 4),
        (softmax_between_resamplings, [0.5] * 16),
    ],
    "square transpose": [(less_its_transpose, [0, -3, 3, 0])],
    "triangle": [(lambda b: b.triangular(b.fed(np.full((2, 2), -INF)), diagonal=1), [0, -INF, 0, 0])],
    "integer division": [
        (lambda b: b.fed([7, 7, -7, -(2**31)], "int32") / b.fed([2, 0, 2, -1], "int32"), [3, 0, -3, -(2**31)])
    ],
    "integer power": [
        (lambda b: b.fed([3, 2, -1, -1], "int32") ** b.fed([2, -1, -3, -2], "int32"), [9, 0, -1, 1])
    ],
    "edge padding": [(lambda b: b.pad(b.fed([1, 2]), [2], [1], mode="edge"), [1, 1, 1, 2, 2])],
    "grouped or dilated transposed convolution": [
        (lambda b: b.conv_transpose2d(b.row(1, 2), b.filter(1, 10), dilations=[1, 3]), [1, 2, 0, 10, 20]),
        (
            lambda b: b.conv_transpose2d(
                b.fed([[[[1]], [[2]]]]), b.constant([[[[3.0]]], [[[4.0]]]]), groups=2
            ),
            [3, 8],
        ),
    ],
    "cut transposed convolution": [
        (
            lambda b: b.conv_transpose2d(b.row(1, 2, 3), b.filter(1, 10, 100), padding=[0, 0, 2, 0]),
            [123, 230, 300],
        )
    ],
    "gather or scatter of elements": [
        (lambda b: b.gather_elements(b.fed([[1, 2], [3, 4]]), b.fed([[-1], [-9]], "int32"), axis=1), [2, 3]),
        (lambda b: b.scatter_elements(b.fed([1, 2, 3]), b.fed([9], "int32"), b.fed([7])), [1, 2, 7]),
    ],
    "long stride": [(lambda b: b.slice(b.fed([1, 2, 3]), [1], [2], strides=[3]), [2])],
    "idle stride or dilation": [(lambda b: b.conv2d(b.row(1, 2), b.filter(3, 4), strides=[2, 3]), [11])],
    "deep concat": [(lambda b: b.concat([b.fed(np.full((1,) * 7, i)) for i in (1, 2)], 3), [1, 2])],
    "concat of bytes": [(lambda b: b.concat([b.whole(b.fed([4]), 2.0), b.fed([7], "int8")], 0), [2, 7])],
    "mirrored bytes": [
        (lambda b: b.pad(b.whole(b.fed([2, 4]), 2.0, "uint8"), [1], [0], mode="reflection"), [2, 1, 2])
    ],
    "scatter of uint32": [
        (
            lambda b: b.scatter_nd(
                b.fed([1, 2], "uint32"), b.fed([[1]], "int32"), b.fed([2**32 - 1], "uint32")
            ),
            [1, 2**32 - 1],
        )
    ],
    "deep reduction": [(lambda b: b.reduce_sum(b.fed(np.ones((2,) * 7)), axes=range(1, 7)), [64, 64])],
    "quantized arithmetic": [
        (lambda b: quantized_convolution(b, bias_scale=1.0), [16, 16]),
        (lambda b: quantized_convolution(b, filter_zero=2), [6, 6]),
        (lambda b: quantized_convolution(b, depthwise=True, filter_zero=2), [6, 6]),
        (lambda b: quantized_convolution(b, depthwise=True, multiplier=2), [10] * 4),
        (lambda b: b.whole(b.softmax(b.real(b.fed([3, 3], "uint8"), 1.0), 0), 0.125, "uint8"), [4, 4]),
        (lambda b: b.whole(b.reduce_max(b.real(b.fed([3, 8], "int8"), 1.0)), 2.0), [4]),
        (lambda b: b.whole(b.transpose(b.real(b.fed([[2, 4], [6, 8]], "int8"), 1.0)), 2.0), [1, 3, 2, 4]),
        (lambda b: b.whole(b.slice(b.real(b.fed([2, 4], "int8"), 1.0), [1], [1]), 2.0), [2]),
        (
            lambda b: b.whole(
                pooled(b.max_pool2d, b.real(b.row(-2, -4, dtype="int8"), 1.0), 2, padding=[0, 0, 1, 0]), 1.0
            ),
            [-2, -2],
        ),
        (lambda b: b.whole(b.fed([0.5, 5]), [1.0, 2.0]), [0, 2]),
        (
            lambda b: b.whole(
                b.gemm(
                    b.real(b.fed([[2, 3]], "int8"), 1.0),
                    b.real(b.constant([[1, 2], [3, 4]], "int8"), [[1, 2]]),
                ),
                1.0,
            ),
            [11, 32],
        ),
    ],
    "product with zero": [
        quantized_twice(zeros) for zeros in (lambda x: x * 0, lambda x: 0 / x, lambda x: x.linear(alpha=0))
    ],
    "int32 dequantized per axis": [
        (
            lambda b: b.reshape(b.real(b.fed([[1, 2, 3], [4, 5, 6]], "int32"), [[1, 2, 4]]), [3, 2]),
            [1, 4, 12, 4, 10, 24],
        )
    ],
    "product of moved bytes": [
        halved_after(
            lambda x: x.reverse().reshape([1, 5, 10, 1]),
            lambda x, filter, bias: x.conv2d(filter, bias=bias, input_layout="nhwc", filter_layout="ohwi"),
        ),
        halved_after(
            lambda x: x.reverse(), lambda x, weights, bias: x.gemm(weights, c=bias, b_transpose=True)
        ),
    ],
}


def nhwc_convolution(b):
    filter = b.constant([[[[1.0], [2.0]]]])
    return b.conv2d(b.fed([[[[-8], [1], [2.5]]]]), filter, input_layout="nhwc", filter_layout="ohwi")


def output_that_feeds_relu(b):
    y = nhwc_convolution(b)
    return [y, b.relu(y)]


def transposed_twice(b):
    y = b.fed([[1, 2], [3, 4]]) + 1
    return [y, b.transpose(b.transpose(y)), y]


def ends_that_are_not_computed(b):
    b.fed([0])
    x = b.fed([1, 2])
    return [x, b.constant([3.0]), -x]


def huge_constant(b):
    table = np.zeros((1 << 25) + 4, np.float32)
    table[-1] = 7
    return b.gather(b.constant(table), b.fed([0, -1], "int32"))


GRAPH_CASES = {
    "an output that also feeds relu": (output_that_feeds_relu, [-6, 6, 0, 6]),
    "one operand as several outputs": (transposed_twice, [2, 3, 4, 5] * 3),
    "inputs and constants as outputs, and an unused input": (ends_that_are_not_computed, [1, 2, 3, -1, -2]),
    "a constant over 128 MiB": (huge_constant, [0, 7]),
}


async def _values(make, backend):
    b = Case()
    outputs = make(b)
    model = b.build({str(i): x for i, x in enumerate(outputs if isinstance(outputs, list) else [outputs])})
    async with await model.compile(backend) as session:
        return [value for array in (await session.run(*b.feeds)).values() for value in array.ravel().tolist()]


async def check(fault, backend):
    for make, expected in NODE_CASES.get(fault) or [GRAPH_CASES[fault]]:
        np.testing.assert_allclose(await _values(make, backend), expected, rtol=1e-6)


async def strikes_without_its_workaround(fault):
    """For each of a fault's cases, whether the browser refuses it or gets it wrong when the table lacks it."""
    struck = []
    with (
        patch.dict(FAULTS),
        patch("litewebnn.backends.webnn.target.Target.refusing", side_effect=lw.BackendError),
    ):
        del FAULTS[fault]
        for make, expected in NODE_CASES[fault]:
            try:
                struck.append(not np.allclose(await _values(make, "webnn"), expected, rtol=1e-6, atol=0))
            except lw.BackendError:
                struck.append(True)
    return struck
