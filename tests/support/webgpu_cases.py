"""Jobs for a page with WebGPU: sweeps of its kernels, and what it does when the device misbehaves."""

import asyncio
import gc
import warnings
from contextlib import contextmanager, nullcontext
from unittest.mock import patch

import numpy as np

import litewebnn as lw
from litewebnn import ops
from litewebnn.backends import WEBGPU
from litewebnn.backends.protocol import Options
from litewebnn.backends.webgpu import plan
from litewebnn.backends.webgpu.device import Target
from litewebnn.backends.webgpu.kernels import products, rows
from litewebnn.graph import constant
from support.dice import Dice
from support.in_page import watching
from support.sessions import doubler, raises, writer

MAKING = (
    *("createBuffer", "createBindGroup", "createTexture", "createShaderModule"),
    *("createComputePipeline", "createComputePipelineAsync"),
)


class Sweep(Dice):
    """One graph with an output for each case."""

    def __init__(self, seed=0):
        super().__init__(seed)
        self.builder, self.feeds, self.outputs = lw.GraphBuilder(), [], []

    def floats(self, *shape):
        return self.random.standard_normal(shape).astype(np.float32)

    def fed(self, *shape, values=None):
        self.feeds.append(values := self.floats(*shape) if values is None else values)
        return self.builder.input(f"x{len(self.feeds)}", values.shape, values.dtype)

    def weights(self, form, *shape):
        if form in ("fed", "float32", "float16"):
            return (
                self.fed(*shape)
                if form == "fed"
                else ops.cast_to(constant(self.floats(*shape), form), "float32")
            )
        scale = constant(self.random.uniform(0.01, 0.02, (shape[0], *[1] * (len(shape) - 1))), "float32")
        limits = np.iinfo(form)
        whole = constant(self.random.integers(limits.min, limits.max + 1, shape), form)
        return ops.dequantize_linear(
            whole, scale, constant(np.full(scale.shape, 120 * (form == "uint8")), form)
        )

    async def check(self, backend="webgpu"):
        model = self.builder.build({f"y{i}": y for i, y in enumerate(self.outputs)})
        session = await model.compile(backend)
        found = (await session.run(*self.feeds)).values()
        values = dict(zip(model.graph.inputs, self.feeds))
        with np.errstate(all="ignore"):
            for node in model.graph.nodes:
                values.update(zip(node.outputs, node.compute(values)))
        for actual, y in zip(found, self.outputs, strict=True):
            expected = values[y]
            assert actual.dtype == expected.dtype
            largest = np.abs(expected[np.isfinite(expected)]).max() if expected.dtype == np.float32 else 0
            np.testing.assert_allclose(actual, expected, rtol=0, atol=2e-5 * largest, err_msg=str(y.node))
        return session.report


def convolutions(c):
    for form, channels, outputs, groups, side in [
        ("float32", 3, 16, 1, 19),
        ("float16", 32, 7, 1, 9),
        ("int8", 64, 8, 1, 4),
        ("uint8", 10, 6, 2, 9),
        ("fed", 8, 24, 2, 11),
        ("fed", 15, 9, 3, 4),
        ("uint8", 8, 8, 8, 19),
        ("fed", 5, 5, 5, 9),
    ]:
        filter = c.weights(form, outputs, 3, 2, channels // groups)
        y = ops.conv2d(
            c.fed(2, side, side + 1, channels),
            filter,
            bias=constant(c.floats(outputs)),
            padding=[c.int(0, 2) for _ in range(4)],
            strides=[1, c.int(1, 2)],
            dilations=[1, c.int(1, 2)],
            groups=groups,
            input_layout="nhwc",
            filter_layout="ohwi",
        )
        c.outputs.append((y + c.fed(*y.shape)).relu())
    for form, window in ("float32", (1, 43)), ("int8", (7, 3)), ("fed", (6, 5)):  # teams share out the cells
        x, filter = c.fed(1, window[0] + 1, window[1], 3), c.weights(form, 5, *window, 3)
        c.outputs.append(
            ops.conv2d(x, filter, padding=[0, 1, 1, 0], input_layout="nhwc", filter_layout="ohwi")
        )


def whole_quotients(c):
    divisors, quotients = (c.random.integers(1, 2000, (1, 64, 7, 7)).astype(np.float32) for _ in range(2))
    exact = [c.fed(values=divisors * quotients) / c.fed(values=divisors)]
    for side in 3, 5, 7:
        x = c.fed(values=np.tile(quotients[:, :, :1, :1], (side, side)))
        exact += [ops.reduce_mean(x, axes=[2, 3]), ops.average_pool2d(x, window_dimensions=[side, side - 1])]
    exact.append(ops.sqrt(c.fed(values=quotients**2)))
    c.outputs += [rounded(y) for y in exact for rounded in (ops.floor, ops.ceil)]


def matrices(c):
    for form, count, depth, columns in ("float32", 1, 301, 50), ("float16", 7, 520, 40), ("int8", 70, 20, 72):
        c.outputs.append(ops.gemm(c.fed(count, depth), c.weights(form, columns, depth), b_transpose=True))
    for count, bits, blocks in (1, 4, 8), (37, 4, 1), (9, 8, 2):
        whole = constant(c.random.integers(-(2 ** (bits - 1)), 2 ** (bits - 1), (22, 256)), "int8")
        scale = constant(c.random.uniform(1, 2, (22, blocks)), "float32")
        c.outputs.append(ops.quantized_product(c.fed(count, 256), whole, scale, bits=bits))
    for count, depth, columns in (13, 260, 12), (2, 7, 5):

        def turned(*shape):
            return c.fed(*shape[:-2], *shape[:-3:-1]).transpose(permutation=[0, 1, 3, 2])

        c.outputs.append(c.fed(2, 3, count, depth) @ turned(2, 1, depth, columns))
        c.outputs.append(
            c.fed(2, 3, 1, depth) @ (turned(2, 1, depth, columns).expand([2, 3, depth, columns]) * 0.3)
        )
        c.outputs.append(turned(1, 3, count, depth) @ c.fed(2, 3, depth, columns))


def lines(c):
    for shape in (5, 260, 1), (3, 101, 1), (2, 70, 12), (2, 70, 3), (1, 9001, 1), (1, 5120, 4):
        x = c.fed(*shape)
        c.outputs += [x.reduce_mean(axes=[1]), (x - 9).reduce_max(axes=[1])]
    for shape in (5, 260, 1), (2, 70, 12):
        ties = c.fed(values=c.random.integers(0, 9, shape).astype(np.int8))
        c.outputs += [
            ties.arg_max(1),
            c.fed(*shape).softmax(1),
            c.fed(*shape).cumulative_sum(1, reversed=True),
        ]
    c.outputs.append(c.fed(7, 132).layer_normalization(scale=constant(c.floats(132))))


def far_out(c):
    """Values for which WGSL's own functions promise nothing."""
    x = c.fed(values=np.float32([-1e30, -3000.5, -200, -20, -1e-9, 0, 1e-9, 0.4, 20, 200, 3000.5, 1e30]))
    near = x.clamp(min_value=-4000, max_value=4000)
    c.outputs += [
        x.tanh(),
        x.sigmoid(),
        x.erf(),
        near.gelu(),
        near.elu(),
        near.sin(),
        near.cos(),
        near.softplus(),
    ]
    c.outputs += [x.cast(dtype) for dtype in ("int8", "int32", "uint32", "float16")]
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    wide = halves[np.isfinite(halves)].astype(np.float32)
    between = np.concatenate([wide * np.float32(1 + 2.0**-11), (wide[1:] + wide[:-1]) / 2])
    c.outputs += [c.fed(values=between).cast("float16"), c.fed(values=halves).cast("float32").cast("float16")]


def masks(c):
    hidden = np.where(np.tri(6, 40, 3), 0, -np.inf).astype(np.float32)
    for mask in c.fed(values=hidden), constant(hidden):
        c.outputs.append((c.fed(2, 6, 40) + mask + mask).softmax(2))


SWEEPS = [convolutions, whole_quotients, matrices, lines, far_out, masks]


async def sweep(name):
    """Small tensors count as large here, so that they get every tiling."""
    globals()[name](c := Sweep())
    with patch.object(products, "_BUSY", 32), patch.object(rows, "_PLENTY", 64):
        await c.check()


async def within_small_limits():
    """The largest binding and grid that the browser was given, and the report."""
    c, limit = Sweep(), 4096
    c.outputs.append(ops.gemm(c.fed(3, 100), c.weights("int8", 150, 100), b_transpose=True))
    c.outputs.append(c.weights("float32", 300, 9).gather(c.fed(values=np.int32([0, 299, 7]))))
    c.outputs += [c.fed(1001).relu(), ops.cut(c.fed(41, 25), 0, 0, 2) @ c.fed(25, 3)]
    with (
        patch.object(await WEBGPU.open(Options()), "target", Target(limit, grid_side=5)),
        watching("GPUComputePassEncoder", "dispatchWorkgroups") as grids,
        watching("GPUDevice", "createBuffer") as buffers,
    ):
        report = await c.check(["webgpu", "numpy"])
    sizes = [asked["size"] for _, (asked,) in buffers if asked["usage"] & 128]
    return max(sizes), max(max(grid) for _, grid in grids), report


def names(calls):
    return [name for name, _ in calls]


async def calls_of_a_first_run(data, inputs):
    """What it makes, and how it uses the device."""
    session = await lw.load(data).compile("webgpu")
    with (
        watching("GPUDevice", *MAKING) as made,
        watching("GPUCommandEncoder", "beginComputePass") as passes,
        watching("GPUQueue", "submit") as submits,
        watching("GPUBuffer", "mapAsync") as reads,
    ):
        await session.run(*inputs)
    return names(made + passes + [call for call in submits if len(call[1][0])] + reads)


async def a_long_run():
    """How many submits have commands, where each may have one of three convolutions."""
    c = Sweep()
    c.outputs.append(c.fed(1, 4, 8, 8))
    for _ in range(3):
        c.outputs[0] = ops.conv2d(c.outputs[0], c.weights("float32", 4, 4, 3, 3), padding=[1, 1, 1, 1])
    with patch.object(plan, "_WORK_OF_A_SUBMIT", 64 * 144), watching("GPUQueue", "submit") as submits:
        await c.check()
    return sum(len(commands) for _, (commands,) in submits)


@contextmanager
def traffic():
    """The bytes of each write to the device and of each read from it, and the names of what is made."""
    seen = [], []
    with (
        watching("GPUQueue", "writeBuffer") as writes,
        watching("GPUBuffer", "mapAsync") as reads,
        watching("GPUDevice", *MAKING) as made,
    ):
        yield seen
    seen[0].extend(args[-1] if len(args) == 5 else 4 for _, args in writes)
    seen[0].extend(args[-1] for _, args in reads)
    seen[1].extend(names(made))


async def decoding(data):
    from support.language_models import logits

    return await logits(data, "webgpu", traffic)


async def later_steps():
    from support.training_cases import Run

    run = Run("separable", "webgpu")
    await run.train(3)  # the state has been in both of its sets of buffers
    with traffic() as seen:
        await run.train(2)
    return seen


async def carried_in_place():
    """The copies within the device, and the rest of the traffic, in later runs that write one element of many."""
    b = lw.GraphBuilder()
    row = ops.update_slice(
        b.input("row", [4000]), b.input("value", [1]), ops.within(b.input("at", [1], "int32"), 0, 9, "at")
    )
    session = await b.build({"row": row, "sum": row.reduce_sum()}).compile("webgpu", carry={"row": "row"})
    await session.run([1], [0])
    with traffic() as seen, watching("GPUCommandEncoder", "copyBufferToBuffer") as copies:
        with raises(lw.RangeError, "at 10"):
            await session.run([100], [10])
        assert (await session.run([2], [1]))["sum"] == 3
    return [args[-1] for _, args in copies], *seen


async def cancelled_in_place():
    """A tensor that is updated in place and one that isn't must both have had a run, or neither."""
    b = lw.GraphBuilder()
    count = b.input("count", [1], "int32")
    row = ops.update_slice(b.input("row", [40]), b.input("value", [1]), count + b.input("skip", [1], "int32"))
    written = row.reduce_sum()
    model = b.build({"row": row, "count": count + 1, "sum": written - count.cast("float32")})
    session = await model.compile("webgpu", carry={"row": "row", "count": "count"})
    for turns in range(4):
        session.reset()
        await session.run([1], [0])
        run = asyncio.ensure_future(session.run([1], [20]))
        for _ in range(turns):
            await asyncio.sleep(0)
        if run.cancel():
            await asyncio.wait([run])
            assert run.cancelled()
        assert (await session.run([1], [0]))["sum"] == 1


async def frames():
    """A frame's pixels by WebGPU and by the kernels, and the traffic of later frames."""
    import js

    from litewebnn.browser import pictures

    rgba = np.full((48, 66, 4), 255, np.uint8)
    rgba[..., :3] = np.add.outer(np.arange(48), np.arange(66))[..., None] * [1, 2, 0] + [0, 0, 77]
    frame, b = pictures.video_frame(rgba, 0), lw.GraphBuilder()
    model = b.build({"y": b.input("x", [1, 24, 33, 3]) + 1}).with_pixel_input(range=(0, 255))
    session = await model.compile("webgpu")
    found = [(await each.run(frame))["y"] for each in (session, await model.compile("numpy"))]
    with traffic() as seen, watching("OffscreenCanvasRenderingContext2D", "getImageData") as pixels:
        await session.run(frame)
    blank = js.OffscreenCanvas.new(5, 5)
    blank.getContext("2d")
    first, second = session.run(frame), session.run(blank)  # each is copied at once
    frame.close()
    np.testing.assert_array_equal((await first)["y"], found[0])
    assert ((await second)["y"] == 256).all()
    with raises(lw.ArgumentError, "the picture can't be read"):
        session.run(frame)
    return found, *seen, pixels


@contextmanager
def replaced(owner, method, body):
    """Another body for a method of WebGPU, which has the `real` one and its `args`."""
    import js

    script = f"""
        const {{ prototype }} = {owner}, real = prototype.{method};
        prototype.{method} = function (...args) {{ {body} }};
        return () => {{ prototype.{method} = real }};
    """
    restore = js.Function(script)()
    try:
        yield
    finally:
        restore()


async def lose_the_device():
    gpu = WEBGPU._gpu
    while gpu and not gpu.is_lost:
        gpu.handle.close()
        await asyncio.sleep(0.01)


async def a_compile_fails(owner, method, body, words):
    with replaced(owner, method, body):
        await lose_the_device() if method.startswith("request") else None
        b = lw.GraphBuilder()
        model = b.build(
            {"y": (b.input("x", [3]).floor().ceil().neg() * 2).ceil().floor().neg()}
        )  # no test has its shader
        with raises(lw.BackendError, words):
            await model.compile("webgpu")
        session = await model.compile(["webgpu", "numpy"])
    assert (await session.run([1, 2, 3]))["y"].tolist() == [2, 4, 6]
    assert "webgpu" not in session.report.nodes and words in session.report.fallbacks[0].reason


async def a_run_fails():
    alone, listed = await doubler("webgpu"), await doubler(["webgpu", "numpy"])
    with (
        replaced("GPUComputePassEncoder", "dispatchWorkgroups", "real.call(this, 1e6)"),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore")
        with raises(lw.BackendError, "GPUValidationError"):
            await alone.run([1, 2, 3])
        assert (await listed.run([1, 2, 3]))["y"].tolist() == [2, 4, 6]
    assert "webgpu" not in listed.report.nodes and "GPUValidationError" in listed.report.losses[0]
    assert (await alone.run([1, 2, 3]))["y"].tolist() == [2, 4, 6]


async def the_device_is_lost():
    session, carrying = await doubler("webgpu"), await writer().compile("webgpu", carry={"written": "row"})
    kept = (await session.run([1, 2, 3], keep=["y"]))["y"]
    await carrying.run([1], [0], [0])
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        await lose_the_device()
        assert (await session.run([1, 2, 3]))["y"].tolist() == [2, 4, 6]
        assert "compiled again" in str(warned[0].message) and session.report.nodes["webgpu"]
        with raises(lw.BackendError, "lost a tensor"):
            await kept.read()
        with raises(lw.BackendError, "reset()"):
            await carrying.run([2], [1], [0])
        carrying.reset()
        assert (await carrying.run([2], [1], [0]))["copy"].tolist() == [0, 2, 0, 0]


async def a_run_loses_the_device():
    """No session runs again on a GPU that it has lost, where a new device would be lost in the same way."""
    import js

    for backend in "webgpu", ["webgpu", "numpy"]:
        session = await doubler(backend)
        js.engine = WEBGPU._gpu.handle
        with (
            replaced("GPUQueue", "submit", "real.apply(this, args); engine.close()"),
            watching("GPUAdapter", "requestDevice") as requests,
            warnings.catch_warnings(action="ignore"),
        ):
            for _ in range(2):
                with raises(lw.BackendError, "was lost") if backend == "webgpu" else nullcontext():
                    assert (await session.run([1, 2, 3]))["y"].tolist() == [2, 4, 6]
        assert not requests


async def buffers_left():
    """How many more buffers were made than destroyed, over the lives of some sessions."""

    async def live():
        session = await writer().compile("webgpu", carry={"written": "row"})
        for _ in range(3):
            await (await session.run([1], [0], [0], keep=["copy"]))["copy"].read()
        await session.profile([1], [0], [0], runs=1)
        (c := Sweep()).outputs.append(c.fed(2, 8) @ c.weights("int8", 8, 8))
        await c.check()

    await live()
    gc.collect()  # of what other tests have left
    with watching("GPUDevice", "createBuffer") as made, watching("GPUBuffer", "destroy") as destroyed:
        await live()
    return len(made), len(made) - len(destroyed)


async def what_users_see():
    b = lw.GraphBuilder()
    model = b.build({"y": (b.input("x", [8, 8]) @ b.constant(np.eye(8, dtype=np.float32))).relu().softmax(1)})
    session, x = await model.compile("webgpu"), np.ones((8, 8), np.float32)
    found = await lw.compare(model, x, backend="webgpu", against="numpy")
    return session.report, await session.profile(x, runs=2), found, (await model.compile()).report
