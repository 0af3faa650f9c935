import numpy as np
import pytest
from flatbuffers import flexbuffers

import litewebnn as lw
from litewebnn.tflite.converters import CUSTOM
from support.in_page import run_file
from support.litert_cases.maker import quantization
from support.tiny_files import TinyFile

X = np.array([-1, 0.5, 2], np.float32)


@pytest.fixture(autouse=True)
def forget_registrations():
    before = dict(CUSTOM)
    yield
    CUSTOM.clear()
    CUSTOM.update(before)


async def run(outputs=("float32",), x=X, custom=None, **fields):
    file = TinyFile()
    results = [file.tensor(dtype, **fields) for dtype in outputs]
    file.returns(
        *file.operator("Mine", [file.input(x, **fields)], results, customOptions=custom and list(custom))
    )
    return (await run_file(file.bytes(), [[x]], "numpy"))[0][0]


async def test_a_numpy_function():
    lw.register_operator("Mine", np.sinh, numpy=True)
    np.testing.assert_allclose(await run(), [np.sinh(X)])


async def test_graph_calls_with_options():
    lw.register_operator("Mine", lambda x, *, gain, offset=1: [x * gain + offset, x.relu()])
    scaled, rectified = await run(["float32"] * 2, custom=flexbuffers.Dumps({"gain": 2, "other": 0}))
    assert (scaled.tolist(), rectified.tolist()) == ([-1, 2, 5], [0, 0.5, 2])


async def test_raw_options_and_the_files_own_types():
    lw.register_operator("Mine", lambda x, *, raw_options: (x.argsort(), x > raw_options[0]), numpy=True)
    order, above = await run(["int32", "bool"], custom=b"\1")
    assert (order.dtype, above.dtype, above.tolist()) == ("int32", "bool", [False, False, True])


async def test_quantized_tensors_come_and_go_as_real_values():
    lw.register_operator("Mine", np.square, numpy=True)
    (y,) = await run(["int8"], np.array([1, 5, 7], np.int8), quantization=quantization(0.5, 1))
    assert (y.dtype, y.tolist()) == ("int8", [1, 9, 19])


@pytest.mark.parametrize(
    ("function", "numpy", "message"),
    [
        (lambda x: x[x > 0], True, "its shapes may not depend on values"),
        (lambda x: x[x >= 0], True, r"gave the shapes \[\[2\]\], where it gave \[\[3\]\] before"),
        (lambda x: x.__imul__(2), True, "read-only"),
        (lambda x: 1, False, "must give operands"),
        (lambda x: [x, x], False, "gives 2 outputs, but the file names 1"),
    ],
)
async def test_a_faulty_function_is_reported(function, numpy, message):
    lw.register_operator("Mine", function, numpy=numpy)
    with pytest.raises(lw.Error, match=message):
        await run()
