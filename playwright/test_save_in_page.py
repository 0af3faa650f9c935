import numpy as np

import litewebnn as lw
from support.declared_cases import FILTER, X, convolved
from support.oracle import ONE_FLOAT_OPERATOR, LiteRt, assert_close


async def save(shape, filter):
    import sys
    from pathlib import Path

    b = lw.GraphBuilder()
    model = b.build({"y": b.relu(b.conv2d(b.input("x", shape), b.constant(filter)))})
    assert "litewebnn.tflite.writer" not in sys.modules
    model.save("saved.tflite")
    return np.frombuffer(Path("saved.tflite").read_bytes(), np.uint8)


async def test_litert_runs_a_file_that_the_page_saved(python):
    data = await python(save, X.shape, FILTER)
    assert_close(LiteRt(data).run([X]), [convolved(X, FILTER).clip(0).astype(np.float32)], ONE_FLOAT_OPERATOR)
