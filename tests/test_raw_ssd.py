"""An SSD with no operator at its end is read as that operator would read it."""

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

import litewebnn as lw
from support.oracle import photo
from support.shared import shared


async def test_its_boxes_are_those_of_litert_on_the_same_guesses():
    oracle = Interpreter(
        str(shared("models/ssd_mobilenet_v1_uint8.tflite")),
        experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
        experimental_preserve_all_tensors=True,
    )
    oracle.allocate_tensors()
    pictures = [photo(name, 150, 150)[0] for name in ("chelsea", "coffee", "astronaut", "chelsea")]
    pixels = np.hstack([np.vstack(pictures[:2]), np.vstack(pictures[2:])]).astype(np.uint8)
    oracle.set_tensor(oracle.get_input_details()[0]["index"], pixels[None])
    oracle.invoke()
    corners, classes, scores, _ = (oracle.get_tensor(x["index"])[0] for x in oracle.get_output_details())

    def real(index):
        scale, zero = oracle.get_tensor_details()[index]["quantization"]
        return (oracle.get_tensor(index).astype(np.float32) - zero) * np.float32(scale)

    steps, chances = map(real, oracle._get_ops_details()[-1]["inputs"][:2])
    chances = chances.clip(1e-6, 1 - 1e-6)
    b = lw.GraphBuilder()
    nothing = b.reduce_mean(b.input("picture", [1, 300, 300, 3])) * 0
    raw = b.build({"logits": nothing + np.log(chances / (1 - chances)), "boxes": nothing + steps})

    found = await (await lw.tasks.load(raw))(pixels, threshold=0.2, count=3)
    assert [each.number for each in found] == classes[:3].tolist()
    np.testing.assert_allclose([each.score for each in found], scores[:3], atol=1e-5)
    expected = corners[:3, [1, 0, 3, 2]].clip(0, 1) * 300
    np.testing.assert_allclose([each.box for each in found], expected, atol=1.5)  # its anchors are quantized
