"""`auto` doesn't compile the same shapes again and again because WebNN's copies of the weights overflow the cache."""

import numpy as np
import pytest

import litewebnn as lw

WEIGHTS = np.random.default_rng(0).standard_normal((256, 256), np.float32)


async def rounds(data, room, is_interpreter):
    """The graphs that WebNN builds in each round of 12 shapes, and the last answer."""
    from unittest.mock import patch

    from litewebnn import limits
    from litewebnn.interpreter import Interpreter
    from support.in_page import watching

    with patch.object(limits, "KEPT_BYTES", room):
        session, builds = await lw.load(data).compile(), []
        runner = Interpreter(model_content=data).get_signature_runner()
        for _ in range(3):
            with watching("MLGraphBuilder", "build") as calls:
                for rows in range(2, 14):
                    x = np.ones((rows, 256), np.float32)
                    outputs = runner(x=x) if is_interpreter else await session.run(x)
            builds.append(len(calls))
    return builds, outputs["y"], str(session.report)


@pytest.mark.parametrize("is_interpreter", [False, True])
@pytest.mark.parametrize("copies", [0.5, 1.5, 6, 100])
async def test_shapes_go_to_the_kernels_before_copies_fill_the_cache(python, copies, is_interpreter):
    b = lw.GraphBuilder()
    data = b.build({"y": b.input("x", [1, 256]) @ b.constant(WEIGHTS)}).to_bytes(free_batch=True)
    builds, y, report = await python(rounds, data, int(copies * WEIGHTS.nbytes), is_interpreter)
    np.testing.assert_allclose(y, np.ones((13, 256)) @ WEIGHTS, atol=1e-3)
    assert builds[1:] == [0, 0]
    assert builds[0] == 12 if copies == 100 else 1 <= builds[0] <= 2
    assert is_interpreter or ("a copy of the weights for each" in report) == (copies < 100)
