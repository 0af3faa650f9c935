"""What runs on NumPy when WebNN is missing or refuses, and what the report says of it."""

import asyncio

import numpy as np
import pytest

import litewebnn as lw
from litewebnn.hosting.downloads import FACE_DETECTION
from support.in_page import run_file
from support.oracle import FLOAT_MODEL, LiteRt, assert_close
from support.shared import shared


@pytest.fixture(scope="module")
def faces():
    (data,) = FACE_DETECTION.unpack(["face_detection_short_range.tflite"]).values()
    inputs = [np.random.default_rng(0).random((1, 128, 128, 3), np.float32)]
    return data, inputs, LiteRt(data).run(inputs)


async def check_all_falls_back(python, faces, reason):
    data, inputs, expected = faces
    (outputs,), report = await python(run_file, data, [inputs], "auto")
    assert_close(outputs, expected, FLOAT_MODEL)
    assert report.nodes == {"webnn": 0, "numpy": len(report.fallbacks)}
    assert reason in str(report)
    with pytest.raises(lw.BackendError, match=reason):
        await python(run_file, data, [inputs], "webnn")


async def test_no_webnn(browser_without_webnn, fresh_python, faces):
    async with fresh_python(browser_without_webnn) as python:
        await check_all_falls_back(python, faces, "navigator.ml is missing")


async def test_a_refused_context(browser_that_refuses, fresh_python, faces):
    async with fresh_python(browser_that_refuses) as python:
        await check_all_falls_back(python, faces, "refused a WebNN context")


async def test_every_build_fails(browser, fresh_python, faces):
    async with fresh_python(browser) as python:
        await python.page.page.evaluate(
            "() => { MLGraphBuilder.prototype.build = async () => { throw new DOMException('out of luck') } }"
        )
        await check_all_falls_back(python, faces, "out of luck")


async def test_a_refused_node_is_found_and_falls_back_alone(browser, fresh_python, faces):
    data, inputs, expected = faces
    async with fresh_python(browser) as python:
        await python.page.page.evaluate("""() => {
            const { maxPool2d, build } = MLGraphBuilder.prototype;
            MLGraphBuilder.prototype.maxPool2d = function (input, options) {
                this.doomed ||= input.shape[1] === 32;
                return maxPool2d.call(this, input, options);
            };
            MLGraphBuilder.prototype.build = async function (outputs) {
                if (this.doomed) throw new DOMException("no such luck", "NotSupportedError");
                return build.call(this, outputs);
            };
        }""")
        (outputs,), report = await python(run_file, data, [inputs], "auto")
    assert_close(outputs, expected, FLOAT_MODEL)
    assert [backend for backend, _ in report.segments] == ["webnn", "numpy", "webnn"]
    ((node, reason),) = report.fallbacks
    assert node.startswith("max_pool2d") and node.endswith("float32[1, 32, 32, 42]")
    assert "no such luck" in reason


async def sandwich(backend):
    """`kept` goes from the first WebNN segment to the second, around a node that Chromium has no type for."""
    from support.in_page import watching

    b = lw.GraphBuilder()
    x = b.input("x", [4], "float32")
    kept = b.relu(x) * 2
    quotient = b.div(b.cast(x * 3, "int64"), b.constant(2, "int64"), label="halve")
    session = await b.build({"y": b.cast(quotient, "float32") + kept}).compile(backend)
    with watching("MLContext", "readTensor", "writeTensor") as calls:
        outputs = await session.run(np.array([-3, 1, 2, 5], np.float32))
    return outputs["y"], session.report, [(name, args[0].dataType) for name, args in calls]


async def test_one_node_that_webnn_lacks_runs_between_two_segments(python):
    y, report, transfers = await python(sandwich, "auto")
    assert y.tolist() == [-4, 3, 7, 17]
    assert [backend for backend, _ in report.segments] == ["webnn", "numpy", "webnn"]
    assert report.to_dict()["fallbacks"] == [
        {
            "node": "div 'halve' of int64[4], int64[]",
            "reason": "this browser's div takes no int64 as its a",
            "code": "unsupported",
        }
    ]
    assert "div takes no int64" in str(report)
    assert transfers == [
        ("writeTensor", "float32"),
        ("readTensor", "int64"),
        ("writeTensor", "int64"),
        ("readTensor", "float32"),
    ]


async def test_webnn_alone_raises_and_names_the_node(python):
    with pytest.raises(lw.BackendError, match=r"can't run div 'halve' of int64.*takes no int64"):
        await python(sandwich, "webnn")


async def test_a_browser_that_takes_no_bytes_in_or_out(browser, fresh_python):
    data = shared("models/mnist_conv_int8.tflite").read_bytes()
    runs = [[np.random.default_rng(0).integers(-128, 128, (1, 28, 28, 1), np.int8)]]
    async with fresh_python(browser) as python:
        expected, _ = await python(run_file, data, runs, "webnn")
        await python.page.page.evaluate("""() => {
            const { opSupportLimits, createTensor } = MLContext.prototype, dataTypes = ["float32", "float16", "int32"];
            MLContext.prototype.opSupportLimits = function () {
                return { ...opSupportLimits.call(this), input: { dataTypes }, output: { dataTypes } };
            };
            MLContext.prototype.createTensor = async function (descriptor) {
                if (!dataTypes.includes(descriptor.dataType)) throw new TypeError("no such tensor");
                return createTensor.call(this, descriptor);
            };
        }""")
        actual, _ = await python(run_file, data, runs, "webnn")
    np.testing.assert_array_equal(actual[0][0], expected[0][0], strict=True)


async def test_a_matrix_product_of_more_steps_than_32_bits_count(python):
    """With rows of an odd length, a column's elements don't evict each other from the processor's cache."""

    async def corner():
        for _ in range(20):  # the browser optimizes a function between its calls, and never during one
            np.ones((200, 200)) @ np.ones((200, 200))
            await asyncio.sleep(0.01)
        b = lw.GraphBuilder()
        x = b.input("x", [2897, 256], "float64")
        session = await b.build({"y": x @ b.constant(np.ones((256, 2897)), "float64")}).compile("numpy")
        return (await session.run(np.ones((2897, 256))))["y"][-1, -1].item()

    assert await python(corner) == 256
