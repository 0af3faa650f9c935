from collections import Counter

import numpy as np
import pytest

import litewebnn as lw
from litewebnn import passes
from litewebnn.graph import Graph
from litewebnn.graph.rewrite import substituted
from litewebnn.passes import layout
from litewebnn.passes.sealing import is_folded
from litewebnn.passes.segments import split
from support import random_graphs
from support.planted_graphs import PlantedGraph
from support.reference import computed, lower_as_usual


@pytest.fixture
def b():
    return lw.GraphBuilder()


def weights(b, *shape):
    return b.constant(np.random.default_rng(0).uniform(0.5, 1.5, shape), "float32")


def simplified(b, *outputs):
    return passes.simplify(b.build({str(i): x for i, x in enumerate(outputs)}).graph)


def names(graph):
    return [node.op.name for node in graph.nodes]


@pytest.mark.parametrize("kind", [random_graphs.RandomGraph, PlantedGraph])
async def test_passes_keep_the_meaning_of_random_graphs(kind, length):
    wrong, _ = await random_graphs.check(range(length(250, 1000)), [{"backend": "numpy"}], kind=kind)
    assert not wrong


def test_constants_padding_biases_and_activations_fold(b):
    padded = b.pad(b.input("x", [1, 3, 8, 8]), [0, 0, 1, 2], [0, 0, 3, 4])
    y = b.conv2d(padded, b.cast(b.cast(weights(b, 4, 3, 3, 3), "float16"), "float32")) + weights(b, 4, 1, 1)
    y = b.batch_normalization(y, weights(b, 4), weights(b, 4), scale=weights(b, 4), bias=weights(b, 4))
    graph = simplified(b, b.identity(b.clamp(b.relu(y), max_value=6)))
    conv, clamp = graph.nodes
    assert (conv.op.name, conv["padding"], conv["bias"].shape) == ("conv2d", (1, 3, 2, 4), (4,))
    assert (clamp["min_value"], clamp["max_value"]) == (0, 6)


def test_a_shared_convolution_is_not_repeated(b):
    y = b.conv2d(b.input("x", [1, 3, 8, 8]), weights(b, 4, 3, 1, 1))
    assert names(simplified(b, y, y * 2)) == ["conv2d", "mul"]


@pytest.mark.parametrize("mode", ["linear", "nearest-neighbor"])
async def test_pointwise_convolutions_move_before_enlargements(b, mode):
    x, pixel = b.input("x", [2, 3, 4, 5]), b.input("pixel", [2, 2, 1, 1])
    large = b.conv2d(b.resample2d(x, mode=mode, sizes=[9, 10]), weights(b, 4, 3, 1, 1), bias=weights(b, 4))
    joined = b.concat([b.resample2d(pixel, mode=mode, sizes=[9, 10]), large], 1)
    y = b.conv2d(joined, weights(b, 3, 6, 1, 1), bias=weights(b, 3))
    sizes = [node.input.shape[2:] for node in simplified(b, y).nodes if node["filter"]]
    assert sorted(sizes) == [(1, 1), (4, 5), (4, 5)]

    inputs = [weights(b, *operand.shape) for operand in (x, pixel)]
    (expected,) = substituted(Graph([x, pixel], [y]), dict(zip([x, pixel], inputs)))
    outputs = await (await b.build({"y": y}).compile()).run(*(operand.data for operand in inputs))
    np.testing.assert_allclose(outputs["y"], expected.evaluate(), rtol=1e-5)


def test_repeated_work_is_done_once(b):
    x = b.input("x", [2, 3])
    first, second = simplified(b, b.exp(x), b.transpose(b.transpose(b.exp(x)))).outputs
    assert first is second


def test_an_nchw_network_is_transposed_once(b):
    def conv(x, channels, size=3):
        return b.conv2d(x, weights(b, channels, x.shape[1], size, size), padding=[size // 2] * 4)

    x = b.max_pool2d(b.relu(conv(b.input("x", [1, 3, 16, 16]), 8)), window_dimensions=[2, 2])
    x = b.relu(x + conv(b.prelu(conv(x, 8), weights(b, 8, 1, 1)), 8))
    x = x * b.sigmoid(conv(b.reduce_mean(x, axes=[2, 3], keep_dimensions=True), 8, 1))
    left, right = b.split(b.resample2d(x, scales=[2, 2]), 2, axis=1)
    x = b.concat([conv(left, 4), b.pad(right, [0, 1, 0, 0], [0, 0, 0, 0])], 1)
    graph = simplified(b, b.reduce_mean(conv(x, 4), axes=[2, 3]))

    converted = layout.convert(graph, "nhwc", lambda node: "ohwi")
    assert Counter(node.op.name for node in converted.work) - Counter(names(graph)) == {"transpose": 1}
    convolutions = [node for node in converted.nodes if node["filter"]]
    assert {(node["input_layout"], node["filter_layout"]) for node in convolutions} == {("nhwc", "ohwi")}
    assert all(is_folded(node["filter"]) for node in convolutions)


def test_branches_share_segments(b):
    x = b.input("x", [2])
    y = b.sin(b.cos(b.sin(x))) + b.sin(b.cos(x)) + b.cos(b.sin(-x))
    graph = Graph([x], [y])
    segments = split(graph, lambda node: "numpy" if node.op.name == "cos" else "webnn")
    assert [(backend, len(nodes)) for backend, nodes in segments] == [
        ("webnn", 3),
        ("numpy", 3),
        ("webnn", 4),
    ]


@pytest.mark.parametrize("dtype", ["float32", "int32", "int8"])
def test_expand_reaches_litert_as_products_with_few_ones(b, dtype):
    x = b.input("x", [3, 1, 4], dtype)
    graph, reasons = lower_as_usual(b.build({"y": b.expand(x, [50, 3, 60, 4])}).graph)
    assert not reasons and "expand" not in names(graph)
    assert [node["b"].size for node in graph.nodes if node.op.name == "mul"] == [50, 60]
    values = np.arange(-6, 6, dtype=dtype).reshape(x.shape)
    np.testing.assert_array_equal(computed(graph, [values])[0], np.broadcast_to(values, (50, 3, 60, 4)))
