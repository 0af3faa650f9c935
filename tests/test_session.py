import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

import litewebnn as lw
from support.programs import a_running_total
from support.sessions import (
    CHECKS,
    an_endless_loop_can_be_cancelled,
    doubler,
    no_update_of_the_state_is_lost,
    writer,
)
from support.shared import shared
from support.tiny_files import counting_to_five


@pytest.mark.parametrize("check", CHECKS)
async def test_promise_holds_on_numpy(check):
    await check("numpy")


@pytest.mark.parametrize(
    ("inputs", "kind", "message"),
    [
        ([], lw.ArgumentError, r"inputs are \['x'\], but 0 arrays"),
        ([{"y": 1}], lw.ArgumentError, r"no input 'y'; its inputs are \['x'\]"),
        ([{}], lw.ArgumentError, "input 'x' is missing"),
        ([np.zeros(4, np.float32)], lw.ShapeError, r"input 'x' must have the shape \[3\], not \[4\]"),
        ([np.zeros(3)], lw.DTypeError, "input 'x' must be float32, not float64"),
        ([["a", "b", "c"]], lw.DTypeError, "input 'x': expected numbers"),
        ([[1e300] * 3], lw.DTypeError, "doesn't fit float32"),
    ],
)
async def test_a_wrong_input_is_refused_and_the_session_lives_on(inputs, kind, message):
    session = await doubler("auto")
    with pytest.raises(kind, match=message):
        await session.run(*inputs)
    assert (await session.run([1, 2, 3]))["y"].tolist() == [2, 4, 6]


@pytest.mark.parametrize(
    "setting", [{"backend": "gpu"}, {"device": "tpu"}, {"layout": "nhwc"}, {"signature": "s"}, {"state": {}}]
)
async def test_a_wrong_setting_is_refused(setting):
    b = lw.GraphBuilder()
    with pytest.raises(lw.ArgumentError, match=next(iter(setting))):
        await b.build({"y": b.constant(1)}).compile(**setting)


async def test_outside_a_browser():
    report = (await doubler("auto")).report
    assert report.nodes == {"webnn": 0, "numpy": 1}
    assert "on NumPy because WebNN needs a browser" in str(report)
    assert not (await doubler("numpy")).report.fallbacks
    with pytest.raises(lw.BackendError, match="WebNN needs a browser"):
        await doubler("webnn")
    with pytest.raises(lw.FileError, match="outside a browser"):
        await lw.fetch("model.tflite")


async def test_intermediates_are_freed_as_it_goes():
    b = lw.GraphBuilder()
    y = b.input("x", [1 << 18])
    for _ in range(50):
        y = b.sin(y)
    session, x = await b.build({"y": y}).compile(), np.zeros(y.shape, np.float32)
    tracemalloc.start()
    await session.run(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * x.nbytes


async def test_a_long_graph_needs_no_deep_stack():
    b = lw.GraphBuilder()
    y = b.input("x", [])
    for _ in range(5000):
        y += 1
    assert (await (await b.build({"y": y}).compile()).run(0))["y"] == 5000


def test_importing_the_package_leaves_the_command_line_out():
    script = "import sys, litewebnn; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "litewebnn.tflite" in loaded
    assert not {"litewebnn.cli", "litewebnn.hosting", "playwright", "PIL", "argparse"} & set(loaded)


async def test_an_endless_loop_can_be_cancelled():
    assert await an_endless_loop_can_be_cancelled(counting_to_five().bytes(), "numpy") == [[5]]


async def test_no_update_of_the_state_is_lost():
    await no_update_of_the_state_is_lost(a_running_total()[0].bytes(), "numpy")


@pytest.mark.parametrize("floats", [[[1.0]], [[1.57]], [np.float32([1])], np.float32([[1]])])
async def test_floats_are_not_taken_for_a_quantized_inputs_integers(floats):
    session = await lw.load(shared("models/hello_world_int8.tflite")).compile()
    with pytest.raises(lw.DTypeError, match="convert it with the input's quantize method"):
        await session.run(floats)
    assert await session.run([[1]]) == await session.run(np.int8([[1]]))


@pytest.mark.parametrize(
    ("options", "kind", "words"),
    [
        ({"carry": {"row": "row"}}, lw.ArgumentError, "can't carry 'row': the model has no such output"),
        ({"carry": {"copy": "copy"}}, lw.ArgumentError, "no such input"),
        ({"carry": {"copy": "row", "written": "row"}}, lw.ArgumentError, "more than one output"),
        ({"carry": ["copy"]}, lw.ArgumentError, "carry must be a dict"),
        ({"carry": {"found": "row"}}, lw.ShapeError, r"float32\[1\] to the input 'row': float32\[4\]"),
        ({"carry": {"found": "id"}}, lw.DTypeError, "can't carry"),
        ({"backend": []}, lw.ArgumentError, "a list of backends"),
        ({"backend": ["auto"]}, lw.ArgumentError, "a list of backends"),
        ({"backend": ["webnn"]}, lw.BackendError, "WebNN needs a browser"),
    ],
)
async def test_mistakes_in_carrying_and_choosing(options, kind, words):
    with pytest.raises(kind, match=words):
        await writer().compile(**options)


async def test_a_list_of_backends_is_tried_in_order():
    assert "needs a browser" in str((await doubler(["webnn", "numpy"])).report)
    assert not (await doubler(["numpy", "webnn"])).report.fallbacks


@pytest.mark.parametrize("keep", ["y", ["z"], 1])
async def test_keep_names_outputs(keep):
    with pytest.raises(lw.ArgumentError, match="keep must be a list of some of the outputs"):
        await (await doubler("numpy")).run([1, 2, 3], keep=keep)


async def test_a_shared_state_must_fit():
    session = await writer().compile(carry={"written": "row"})
    await session.run([1], [0], [0])
    with pytest.raises(lw.ShapeError, match=r"can't take the \[4\] that was carried"):
        await (await writer(5).compile(carry={"written": "row"}, state=session.state)).run([1], [0], [0])
