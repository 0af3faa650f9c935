"""The promises about state, `carry`, loops, branches and failure. A session and an export each keep all of them."""

from contextlib import asynccontextmanager
from functools import cache
from itertools import count

import numpy as np
import pytest

import litewebnn as lw
from litewebnn.hosting.server import Folder, serve
from support import field, models, programs
from support.exports import RUN, decoded, encoded
from support.oracle import LiteRt, assert_close
from support.programs import File, floats, whole
from support.tiny_files import counting_to_five, options

# While `broken` is set, WebNN refuses each dispatch. `dispatches` counts those that WebNN and WebGPU have made.
SPYING = """() => {
    globalThis.dispatches = 0;
    const [{ dispatch }, { submit }] = [MLContext.prototype, GPUQueue.prototype];
    MLContext.prototype.dispatch = function (...args) {
        if (globalThis.broken) throw new Error("broken");
        dispatches++;
        return dispatch.apply(this, args);
    };
    GPUQueue.prototype.submit = function (...args) {
        dispatches++;
        return submit.apply(this, args);
    };
}"""


async def in_session(method, *args):
    import sys
    import warnings

    held = vars(sys.modules["litewebnn"])
    if method == "open":
        data, backends, carry = args
        held["session"] = await lw.load(data).compile(backends, carry=carry)
        return None
    if method != "run":
        return getattr(held["session"], method)() and None
    try:
        with warnings.catch_warnings(action="ignore"):
            outputs = [*(await asyncio.wait_for(held["session"].run(*args[0]), args[1])).values()]  # noqa: F821
    except (lw.RangeError, TimeoutError) as error:
        return type(error).__name__
    copies = [y.copy() for y in outputs]
    for y in outputs:
        y[...] = 0
    return copies


class Session:
    """Drives `lw.Session`. Each replayer spoils the outputs that it has given, which are the caller's."""

    def __init__(self, python):
        self._python, self.page = python, python.page.page

    async def open(self, data, backends, carry):
        await self._python(in_session, "open", data, backends, carry)

    async def run(self, *inputs):
        return await self._python(in_session, "run", inputs, None)

    async def stopped_run(self, *inputs):
        return await self._python(in_session, "run", inputs, 0.1) == "TimeoutError"

    async def reset(self):
        await self._python(in_session, "reset")

    async def close(self):
        await self._python(in_session, "close")


class Export:
    def __init__(self, page, folder):
        self.page, self._folder, self._numbers = page, folder, count()
        self._exported = cache(self._export)

    def _export(self, data, carry):
        name = str(next(self._numbers))
        assert lw.load(data).export(self._folder / name, carry=dict(carry)) is None
        return name

    async def open(self, data, backends, carry):
        script = """async ([name, backend]) => {
            const loaded = await (await import(`./${name}/model.js`)).load({ backend });
            const run = async (inputs) => {
                const outputs = await loaded.run(inputs), copies = structuredClone(outputs);
                for (const { data } of Object.values(outputs)) new Uint8Array(data.buffer).fill(0);
                return copies;
            };
            globalThis.model = Object.assign(Object.create(loaded), { run });
        }"""
        names = ["wasm" if name == "numpy" else name for name in backends]
        await self.page.evaluate(script, [self._exported(data, tuple(carry.items())), names])

    async def run(self, *inputs):
        script = f"(calls) => ({RUN})(calls).catch((error) => error.name)"
        outcome = await self.page.evaluate(script, encoded([(None, inputs)]))
        assert await self.page.evaluate("model.backend") != "python"
        return outcome if isinstance(outcome, str) else [*decoded(outcome)[0].values()]

    async def stopped_run(self, *inputs):
        script = f"(calls) => (setTimeout(model.abort, 100), ({RUN})(calls).catch((error) => error.message))"
        return await self.page.evaluate(script, encoded([(None, inputs)])) == "the model is closed"

    async def reset(self):
        await self.page.evaluate("model.reset()")

    async def close(self):
        await self.page.evaluate("model.close()")


@pytest.fixture(scope="module", params=["session", "export"])
async def replayer(request, browser, fresh_python, tmp_path_factory):
    if request.param == "session":
        async with fresh_python(browser) as python:
            await python.page.page.evaluate(SPYING)
            yield Session(python)
        return
    (folder := tmp_path_factory.mktemp("exports")).joinpath("index.html").write_text("<!doctype html>")
    with serve(Folder(folder)) as url:
        async with await browser.new_page() as page:
            await page.goto(url)
            await page.evaluate(SPYING)
            yield Export(page, folder)


@asynccontextmanager
async def opened(replayer, file, lead, carry={}, must_lead=True):  # noqa: B006
    """Unless the model is too small for an export to leave the kernels, its runs must reach the `lead` backend."""
    data = file if isinstance(file, bytes) else file.bytes()
    await replayer.open(data, [*dict.fromkeys([lead, "numpy"])], carry)
    await replayer.page.evaluate("dispatches = 0")
    try:
        yield replayer
    finally:
        await replayer.page.evaluate("broken = false")
        await replayer.close()
    if must_lead:
        assert bool(await replayer.page.evaluate("dispatches")) == (lead != "numpy")


LEADS = pytest.mark.parametrize("lead", ["numpy", "webnn", "webgpu"])
SIZES = pytest.mark.parametrize("size", [4, 20_000], ids=["small", "resident"])
FIXED_SHAPES = (
    "a_list_of_fixed_length",
    "fixed_loops_in_a_loop_with_a_variable",
    "a_branch_inside_a_loop",
    "a_loop_inside_a_composite",
    "a_running_total",
)
SHARED_FILES = (
    "format/tf_if.tflite",
    "format/multi_subgraphs_while.tflite",
    "while_recompile",
    "captcha_ocr_dr.tflite",
)
"""All those with an IF or a WHILE, but for one that gives strings."""


@pytest.mark.parametrize("lead", ["numpy", "webnn"])
@pytest.mark.parametrize("name", FIXED_SHAPES)
async def test_loops_branches_and_variables_agree_with_litert_and_start_over(replayer, name, lead):
    data, runs, check = programs.prepared(name)
    async with opened(replayer, data, lead, must_lead=name == "a_running_total") as model:
        for _ in range(2):
            check([await model.run(*inputs) for inputs in runs])
            await model.reset()


@pytest.mark.parametrize("name", SHARED_FILES)
async def test_real_files_with_control_flow(replayer, name):
    if name.startswith("format/"):
        data, runs, check = models.case(name)
        async with opened(replayer, data, "numpy") as model:
            check([await model.run(*inputs) for inputs in runs])
        return
    file = field.calls(name)
    names = [[info.name for info in ends] for ends in (lw.load(file.data).inputs, lw.load(file.data).outputs)]
    assert all(signature is None for signature, _ in file.calls)
    async with opened(replayer, file.data, "numpy") as model:
        file.check([dict(zip(names[1], await model.run(*map(xs.get, names[0])))) for _, xs in file.calls])


def heavy_control_flow():
    """Each iteration, and one side of the branch, has enough work to go to any backend. The weights are an input."""
    file, x, dtypes = File(), floats(224, 224), ["int32", "int32", "float32", "float32"]

    def begin():
        return [*map(file.input, [whole(0), whole(0), x, x])]

    def product(a, b):
        return file.call("TANH", file.call("BATCH_MATMUL", a, b, table=options("BatchMatMul")))

    first, limit, start, weights = begin()
    y = file.loop([first, limit, start, weights], dtypes, 1, 2)[2]
    is_short = file.call("LESS", limit, file.constant(2), dtype="bool")
    file.returns(
        file.call("IF", is_short, y, weights, table=options("If", thenSubgraphIndex=3, elseSubgraphIndex=4))
    )
    file.subgraph()
    file.returns(file.call("LESS", *begin()[:2], dtype="bool"))
    file.subgraph()
    number, limit, y, weights = begin()
    file.returns(file.next(number), limit, product(y, weights), weights)
    for side in product, lambda a, b: file.call("SUB", a, b):
        file.subgraph()
        file.returns(side(file.input(x), file.input(x)))
    return file, [[whole(0), whole(limit), x, x.T / 9] for limit in (3, 0, 1)]


@LEADS
async def test_a_loop_and_a_branch_on_each_device(replayer, lead):
    file, runs = heavy_control_flow()
    async with opened(replayer, file, lead) as model:
        for inputs in runs:
            assert_close(await model.run(*inputs), LiteRt(file.bytes()).run(inputs), 1e-4)


@pytest.mark.parametrize("lead", ["numpy", "webnn"])
async def test_an_endless_loop_can_be_stopped(replayer, lead):
    file, _ = heavy_control_flow()
    endless = [whole(0), whole(2**31 - 1), *file.feeds[2:]]
    file, inputs = (file, endless) if lead == "webnn" else (counting_to_five(), [np.float32([-np.inf])])
    async with opened(replayer, file, lead) as model:
        assert await model.stopped_run(*inputs)


def a_total(size, kind):
    """A model that adds its input to a total of this `kind`. It gives that twice, and the element at an index."""
    file = File()
    if kind == "variable":
        file.operator("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=1))
        before = file.call("READ_VARIABLE", file.variable("total"))
    else:
        before = file.input(floats(size), name="before")
    total = file.call("ADD", before, file.input(floats(1)), name="after")
    outputs = [total, total, file.call("GATHER", total, file.input(whole([0])))]
    if kind == "variable":
        file.operator("ASSIGN_VARIABLE", [file.variable("total"), total], [])
        file.returns(*outputs)
        file.subgraph()
        file.operator(
            "ASSIGN_VARIABLE", [file.variable("total"), file.constant(np.zeros(size), "float32")], []
        )
        return file, {}
    return file.returns(total, *outputs), {"after": "before"}


async def added(model, size, index=0):
    """The total after one more, or the name of the error."""
    outputs = await model.run(np.float32([1]), whole([index]))
    if isinstance(outputs, str):
        return outputs
    (total,) = {*np.concatenate(outputs).tolist()}
    assert [y.size for y in outputs] == [size, size, 1]
    return total


@LEADS
@SIZES
@pytest.mark.parametrize("kind", ["variable", "carried"])
async def test_state_lasts_outlasts_a_failed_run_and_is_reset(replayer, kind, size, lead):
    file, carry = a_total(size, kind)
    async with opened(replayer, file, lead, carry) as model:
        assert [await added(model, size, index) for index in (size, 0, 0, size, 0)] == [
            "RangeError",
            1,
            2,
            "RangeError",
            3,
        ]
        await model.reset()
        assert await added(model, size) == 1


@LEADS
async def test_a_cache_that_is_updated_in_place_outlasts_a_failed_run(replayer, lead):
    file = File()
    cache, item, place = (
        file.input(floats(20_000), name="before"),
        file.input(floats(1)),
        file.input(whole([0])),
    )
    updated = file.call("DYNAMIC_UPDATE_SLICE", cache, item, place, name="after")
    file.returns(updated, file.call("GATHER", updated, file.input(whole([0, 1, 2]))))
    async with opened(replayer, file, lead, {"after": "before"}) as model:
        await model.run(np.float32([5]), whole([0]), whole([0, 1, 2]))
        assert await model.run(np.float32([6]), whole([1]), whole([0, 1, 20_000])) == "RangeError"
        assert (await model.run(np.float32([7]), whole([2]), whole([0, 1, 2])))[0].tolist() == [5, 0, 7]


async def test_a_loop_of_no_iterations_gives_a_cache_as_it_was_before_its_update(replayer):
    """The loop's result is then the very tensor that the last step would update in place."""
    file, x, dtypes = File(), floats(224, 224), ["int32", "int32", "float32"]
    cache, limit = file.input(x, name="before"), file.input(whole(0))
    count, _, y = file.loop([file.constant(0), limit, cache], dtypes, 1, 2)
    place = file.call("ADD", count, file.constant([0, 0]), dtype="int32")
    file.returns(file.call("DYNAMIC_UPDATE_SLICE", cache, file.input(floats(1, 1)), place, name="after"), y)
    file.counting_condition(x)
    count, limit, y = file.counter_and(x)
    file.returns(file.next(count), limit, file.call("BATCH_MATMUL", y, y, table=options("BatchMatMul")))
    async with opened(replayer, file, "webgpu", {"after": "before"}) as model:
        firsts = [(await model.run(whole(0), np.float32([[item]])))[0].flat[0] for item in (5, 6, 7)]
        assert firsts == [0, 5, 6]


@SIZES
@pytest.mark.parametrize("kind", ["variable", "carried"])
async def test_the_next_backend_takes_over_with_the_state(replayer, kind, size):
    file, carry = a_total(size, kind)
    async with opened(replayer, file, "webnn", carry) as model:
        assert [await added(model, size) for _ in range(2)] == [1, 2]
        await model.page.evaluate("broken = true")
        assert [await added(model, size, index) for index in (0, size, 0)] == [3, "RangeError", 4]
