"""Shapes, signatures and sessions of one model share its weights. The cycle collector is off throughout."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from support.litert_cases.maker import quantization
from support.programs import File
from support.tiny_files import options

WIDTH, LAYERS = 2048, 3

# Notes how far the kernels' memory has grown, and counts WebNN's live graphs.
WATCHING = """() => {
    Object.assign(globalThis, { grown: 0, graphs: 0, mostGraphs: 0 });
    const [{ grow }, { build }, { destroy }] = [WebAssembly.Memory, MLGraphBuilder, MLGraph].map((x) => x.prototype);
    WebAssembly.Memory.prototype.grow = function (pages) { grown += pages * 65536; return grow.call(this, pages) };
    MLGraphBuilder.prototype.build = function (outputs) {
        mostGraphs = Math.max(mostGraphs, ++graphs);
        return build.call(this, outputs);
    };
    MLGraph.prototype.destroy = function () { graphs--; destroy.call(this) };
}"""


def wide_model(dtype):
    """Two signatures over the same dense layers, each of which gives its input's mean in every place."""
    file = File()
    for signature in range(2):
        signature and file.subgraph()
        x = file.input(np.zeros((1, WIDTH), np.float32), shapeSignature=[-1, WIDTH])
        for layer in range(LAYERS):
            fields = {"quantization": quantization(1 / WIDTH / 64)} if dtype == "int8" else {}
            if signature:
                weights = file.tensor(dtype, [WIDTH, WIDTH], buffer=1 + layer, **fields)
            else:
                weights = file.constant(np.full((WIDTH, WIDTH), 64 if fields else 1 / WIDTH, dtype), **fields)
            x = file.call("FULLY_CONNECTED", x, weights, None, table=options("FullyConnected"))
        file.returns(x)
    ends = [[schema.TensorMapT(name, index)] for name, index in (("x", 0), ("y", x))]
    file.model.signatureDefs = [schema.SignatureDefT(*ends, name, i) for i, name in enumerate("ab")]
    return file.bytes()


async def use(url, backend, kept_bytes):
    """The growth of the kernels' memory and of Python's heap: by the first session, and then by each kind of use."""
    import gc

    import js
    import numpy as np

    import litewebnn as lw
    from litewebnn.interpreter import Interpreter

    def note():
        growth.append(js.grown - sum(growth))

    async def run(session, rows):
        (y,) = (await session.run(np.full((rows, 2048), rows, np.float32))).values()
        assert np.allclose(y, rows, rtol=1e-3)

    gc.disable()
    lw.limits.KEPT_BYTES = kept_bytes
    model, growth, js.grown = await lw.fetch(url), [], 0
    first = await model.compile(backend, signature="a")
    await run(first, 1)
    note()
    for rows in range(2, 9):
        await run(first, rows)
    note()
    async with await model.compile(backend, signature="b") as second:
        await run(second, 3)
    note()
    report = first.report
    await first.close()
    for _ in range(4):
        async with await model.compile(backend) as session:
            await run(session, 1)
    note()
    runner = Interpreter(model_content=model.file, backend=backend).get_signature_runner("a")
    for rows in range(1, 9):
        runner(x=np.zeros((rows, 2048), np.float32))
    note()
    return growth, report, js.mostGraphs


@pytest.mark.parametrize(
    ("dtype", "backend"), [("float32", "numpy"), ("int8", "numpy"), ("float32", "webnn")]
)
async def test_shapes_signatures_and_rounds(browser, fresh_python, dtype, backend):
    weights = LAYERS * WIDTH * WIDTH * np.dtype(dtype).itemsize
    async with fresh_python(browser) as python:
        python.page.files["wide.tflite"] = wide_model(dtype)
        await python.page.page.evaluate(WATCHING)
        (first, *later), report, most_graphs = await python(use, "wide.tflite", backend, 4 * weights)
    assert dict(report.segments).keys() == {backend}
    assert sum(later) < weights / 8
    if backend == "numpy":
        assert weights <= first < 1.5 * weights
    else:
        assert 2 < most_graphs <= 4 + 2


async def placed(device):
    import numpy as np

    import litewebnn as lw
    from litewebnn import ops

    b = lw.GraphBuilder()
    weights, scale = b.constant(np.ones((4097, 4096), np.int8)), b.constant([[1.0]])
    model = b.build({"y": ops.quantized_product(b.input("x", [1, 4096]), weights, scale)})
    return [(await model.compile(backend, device=device)).report for backend in ("auto", ["webnn", "numpy"])]


async def test_large_integer_weights_stay_narrow_by_default(python):
    default, listed = await python(placed, None)
    assert default.nodes == {"webnn": 0, "numpy": 1} and default.fallbacks[0].code == "integer_weights"
    assert "17 million" in str(default)
    assert listed.nodes["numpy"] == 0


LEAVE_BALLAST_UNWRITTEN = """() => {
    const { set } = Uint8Array.prototype;
    Uint8Array.prototype.set = function (bytes, offset) {
        if (bytes.length !== 200 << 20) set.call(this, bytes, offset);
    };
}"""
"""It takes its room all the same, but the system needn't find 4 GB of pages for it."""


async def crowded():
    """Each shape has a mask of 80 MB of its own, and memory runs out long before the caches are full."""
    from unittest.mock import patch

    import numpy as np

    import litewebnn as lw
    from litewebnn import limits
    from litewebnn.backends import FALLBACK
    from litewebnn.backends.protocol import Options

    kernels = await FALLBACK[0].open(Options())
    block = np.zeros(200 << 20, np.uint8)
    ballast = [await kernels.hold(block) for _ in range(19)]
    with patch.object(limits, "KEPT_BYTES", 1 << 40):
        session = await (await lw.fetch("masked.tflite")).compile("numpy")
        sums = [(await session.run(np.ones(size, np.float32))).popitem()[1].item() for size in range(1, 9)]
    return sums, len(ballast)


async def test_no_shape_fails_because_of_earlier_ones(browser, fresh_python):
    file = File()
    x = file.dynamic(np.zeros(1, np.float32))
    size = file.call("SHAPE", x, dtype="int32", table=options("Shape", outType=2))
    length = file.call("ADD", size, file.constant([20_000_000]), dtype="int32")
    table = file.call("FILL", length, file.constant(2, "float32"))
    picked = file.call("GATHER", table, file.call("CAST", x, dtype="int32"), table=options("Gather"))
    file.returns(file.call("SUM", picked, file.constant([0]), table=options("Reducer")))
    async with fresh_python(browser) as python:
        python.page.files["masked.tflite"] = file.bytes()
        await python.page.page.evaluate(LEAVE_BALLAST_UNWRITTEN)
        assert (await python(crowded))[0] == [2 * size for size in range(1, 9)]
