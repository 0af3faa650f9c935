"""Lowering for Chromium's backends on macOS and Windows, which like nchw. NumPy runs what they would get."""

import json

import numpy as np
import pytest

import litewebnn as lw
from litewebnn import ops, passes
from litewebnn.backends.webnn.lower import lower
from litewebnn.backends.webnn.target import Target
from support.oracle import LiteRt, assert_quantized_close, photo
from support.planted_graphs import PlantedGraph
from support.reference import computed
from support.shared import shared


@pytest.fixture(params=["macos_coreml", "windows_onnxruntime"])
def target(request):
    return Target(json.loads(shared(f"field/limits/{request.param}.json").read_bytes()))


def lowered(model, target):
    return lower(passes.simplify(model.graph), target)


@pytest.mark.parametrize(("name", "transposes"), [("mobilenet_v2_int8", 1), ("movenet_lightning_int8", 6)])
def test_a_quantized_model_is_transposed_only_at_its_ends(target, name, transposes):
    data = shared(f"models/{name}.tflite").read_bytes()
    model = lw.load(data)
    graph, reasons = lowered(model, target)
    assert not reasons
    assert sum(node.op is ops.transpose for node in graph.work) <= transposes
    for conv in (node for node in graph.nodes if node.op is ops.conv2d):
        assert (conv["input_layout"], conv["filter_layout"]) == ("nchw", "oihw")
        assert [x.node.op.name for x in conv.inputs[:2]] == ["dequantize_linear"] * 2

    (image,) = model.inputs
    inputs = [
        (photo("astronaut", *image.shape[1:3]) - np.int32(128 * (image.dtype == np.int8))).astype(image.dtype)
    ]
    reference = LiteRt(data)
    expected, others = reference.run(inputs), LiteRt(data, "xnnpack").run(inputs)
    assert_quantized_close(computed(graph, inputs), expected, others, reference.zero_points())


def test_lowering_keeps_the_meaning_of_random_graphs(target, length):
    on_webnn, count = 0, length(120, 400)
    for seed in range(count):
        case = PlantedGraph(seed)
        graph, reasons = lowered(case.model, target)
        outputs = computed(graph, [case.feeds[x.name] for x in case.model.inputs])
        assert not case.differences(dict(zip(case.outputs, outputs))), f"seed {seed}\n{case.model.graph}"
        on_webnn += not reasons
    assert on_webnn > count / 2  # Core ML takes no int64, and no rank above 5


def test_the_portable_limits_are_within_each_systems(target):
    def entries(limits, path=()):
        for key, value in limits.items():
            if isinstance(value, dict):
                yield from [((*path, key), value)] if "dataTypes" in value else entries(value, (*path, key))

    for other in target, Target.usual():
        theirs = dict(entries(other.limits))
        for path, ours in entries(Target.portable().limits):
            ranks = theirs[path].get("rankRange", ours["rankRange"])
            assert {*ours["dataTypes"]} <= {*theirs[path]["dataTypes"]}
            assert ranks["min"] <= ours["rankRange"]["min"] and ours["rankRange"]["max"] <= ranks["max"]
