"""What the WebGPU backend plans for real models. That needs no browser."""

import numpy as np
import pytest

import litewebnn as lw
from litewebnn import ops, passes
from litewebnn.backends.protocol import Options
from litewebnn.backends.webgpu import WebGPU
from litewebnn.backends.webgpu.device import Target
from litewebnn.graph import Graph, Operand
from litewebnn.passes import memory
from support.shared import shared

LITERT_JS = {
    "face_detection_short_range": 50,
    "selfie_segmentation": 80,
    "hand_landmark_full": 57,
    "palm_detection_full": 81,
    "pose_landmark_full": 112,
    "deeplabv3_f32": 61,
    "mobilenet_v2_int8": 58,
    "resnet18_dynrange": 40,
}
"""The dispatches of a run in LiteRT.js 2.5.3, as `python dev.py bench --only webgpu` counts them."""


def planned(graph):
    lowered, left = WebGPU().lower(passes.simplify(graph), Target(), Options())
    assert not left
    return WebGPU().plan(lowered, Target())


@pytest.mark.parametrize("name", LITERT_JS)
def test_a_model_has_few_dispatches_and_shaders_and_its_weights_stay_narrow(name):
    path = shared(f"models/{name}.tflite")
    plan = planned(lw.load(path).graph)
    assert len(plan.body["steps"]) <= 1.1 * LITERT_JS[name] and len(plan.body["shaders"]) <= 30
    assert sum(weight.nbytes for weight in plan.weights) <= 1.05 * path.stat().st_size


def test_weights_of_four_bits_share_bytes():
    plan = planned(lw.load(shared("models/mnist_conv_dynrange_int4.tflite")).graph)
    wide = planned(lw.load(shared("models/mnist_conv_weightonly_int8.tflite")).graph)
    assert 2 * max(x.nbytes for x in plan.weights) == max(x.nbytes for x in wide.weights)


def test_no_dispatch_binds_more_than_eight_buffers_or_reads_the_one_that_it_writes():
    inputs = [Operand((4, 4), np.dtype(np.float32)) for _ in range(30)]
    total = sum(inputs[2:], inputs[0] @ inputs[1])
    for step in planned(Graph(inputs, [total, ops.concat(inputs, 1)])).body["steps"]:
        written, *read = step["regions"]
        assert len(read) < 8 and written not in read


def test_a_mask_is_made_finite_before_it_is_added():
    x, mask = (Operand((2, 8), np.dtype(np.float32)) for _ in range(2))
    lowered, _ = WebGPU().lower(Graph([x, mask], [(x + mask).softmax(1)]), Target(), Options())
    assert [node.op.name for node in lowered.work if mask in node.inputs] == ["finite"]


def test_a_norm_is_found_though_its_mean_names_the_batch_too():
    plan = planned(lw.load(shared("models/minilm_dynrange.tflite")).graph)
    assert sum(label.startswith("normalize") for label, _ in plan.work) == 13


def test_tensors_whose_lives_overlap_get_different_buffers():
    lives = memory.lives(["ab", "bc", "cd", "ade"])
    numbers, sizes = memory.share(lives, dict(zip("abcde", [8, 64, 16, 32, 128])))
    assert numbers == {"a": 0, "b": 1, "c": 2, "d": 1, "e": 2} and sizes == [8, 64, 128]
