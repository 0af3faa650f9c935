import asyncio

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

import litewebnn as lw
from support.interpreter_script import CASES, assert_same, script, with_ours
from support.shared import shared


@pytest.mark.parametrize("name", CASES)
async def test_one_script_sees_the_same_on_webnn(python, name):
    data = shared(f"{name}.tflite").read_bytes()
    seen, nodes = await python(with_ours, data, CASES[name])
    assert_same(seen, script(Interpreter, data, CASES[name]))
    assert name == "format/gather_string" or nodes["numpy"] == 0 < nodes["webnn"]


async def in_and_out_of_a_callback(data):
    import js

    from litewebnn.interpreter import Interpreter

    interpreter, seen = Interpreter(model_content=data), []
    interpreter.allocate_tensors()

    def invoke(*_):
        interpreter.tensor(interpreter.get_input_details()[0]["index"])()[...] = 0.5
        interpreter.invoke()
        output = interpreter.get_tensor(interpreter.get_output_details()[0]["index"])
        seen.append((output, interpreter.report.nodes["webnn"] > 0, "JSPI" in str(interpreter.report)))

    invoke()
    js.Array.of(1).forEach(invoke)
    invoke()
    return seen


async def test_where_python_cannot_be_suspended_it_falls_back_with_the_same_state(python):
    data = shared("models/mnist_lstm_f32.tflite").read_bytes()
    outputs, on_webnn, says_why = zip(*await python(in_and_out_of_a_callback, data))
    theirs = Interpreter(model_content=data)
    theirs.allocate_tensors()
    for output in outputs:
        theirs.tensor(theirs.get_input_details()[0]["index"])()[...] = 0.5
        theirs.invoke()
        assert_same(output, theirs.get_tensor(theirs.get_output_details()[0]["index"]))
    assert on_webnn == (True, False, True)
    assert says_why == (False, True, False)


async def compared(breaks):
    from litewebnn.backends.webnn import faults

    b = lw.GraphBuilder()
    model = b.build({"y": b.sqrt(b.softplus(b.abs(b.input("x", [2]))))})
    fault = faults.FAULTS.pop("large exponentials") if breaks else None
    try:
        return repr(await lw.compare(model, [1, 200]))
    finally:
        faults.FAULTS.update({"large exponentials": fault} if fault else {})


async def test_compare_finds_a_real_fault_of_the_browser(python):
    assert (await python(compared, True)).startswith("WebNN and NumPy part at node 1, softplus")
    assert (await python(compared, False)).startswith("WebNN and NumPy agree")


async def test_overlapping_calls_get_their_own_answers(python):
    async def overlapping(data, batches):
        from litewebnn.interpreter import Interpreter

        interpreter = Interpreter(model_content=data)
        runner = interpreter.get_signature_runner()

        async def call(x):
            return runner(dense_input=x)

        return await asyncio.gather(*map(call, batches)), interpreter.report.nodes["numpy"]

    data = shared("models/hello_world_f32.tflite").read_bytes()
    batches = [np.full((size, 1), x, np.float32) for x, size in enumerate([1, 1, 3, 2, 1, 3])]
    runner = Interpreter(model_content=data).get_signature_runner()
    assert_same(await python(overlapping, data, batches), ([runner(dense_input=x) for x in batches], 0))


async def invokes_until_a_timer(data):
    import time

    from litewebnn.interpreter import Interpreter

    interpreter, fired = Interpreter(model_content=data, backend="numpy"), []
    interpreter.allocate_tensors()
    asyncio.get_running_loop().call_later(0.05, fired.append, True)
    end = time.monotonic() + 20
    while not fired and time.monotonic() < end:
        interpreter.invoke()
    return fired


async def test_a_loop_of_invokes_leaves_the_page_alive(python):
    assert await python(invokes_until_a_timer, shared("models/hello_world_f32.tflite").read_bytes()) == [True]
