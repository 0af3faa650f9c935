"""Uses of a model, after each of which reference counts alone must have freed it. They run in CPython and in a page."""

import asyncio
import gc
from collections import Counter
from contextlib import contextmanager, suppress
from types import FrameType, FunctionType

import numpy as np

import litewebnn as lw
from litewebnn.interpreter import Interpreter
from support.sessions import cancelled_after, doubler, writer


class raises(suppress):
    """As `pytest.raises`, but it keeps no reference to the error."""

    def __init__(self, kind, words):
        super().__init__(kind)
        self._words = words

    def __exit__(self, kind, error, traceback):
        assert kind and self._words in str(error), error
        return super().__exit__(kind, error, traceback)


@contextmanager
def no_collector():
    """Inside, `gc.get_objects()` lists just the objects that were made there and are still in memory."""
    gc.disable()
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()
        gc.enable()


def _name(thing):
    if isinstance(thing, FrameType):
        return f"{thing.f_globals.get('__name__')}.{thing.f_code.co_name}"
    named = thing if isinstance(thing, FunctionType) else type(thing)
    return f"{named.__module__}.{named.__qualname__}"


def ours():
    """How many objects, closures and frames of each of litewebnn's kinds the collector tracks."""
    return Counter(name for name in map(_name, gc.get_objects()) if name.startswith("litewebnn."))


async def left_behind(use, backend, *args):
    """What the use of that name leaves in memory, once a first go has imported its modules and opened its device."""
    await globals()[use](backend, *args)
    with no_collector():
        await globals()[use](backend, *args)
        await asyncio.sleep(0.01)  # the event loop lets go of the tasks that have just ended
        return dict(ours())


async def running(backend, data, runs):
    model = lw.load(data)
    closed, dropped = await model.compile(backend), await model.compile(backend)
    for inputs in runs:
        await closed.run(*inputs)
    await dropped.profile(*runs[0], runs=1)
    str(model.graph), str(closed.report)
    await closed.close()


async def interpreting(backend, data, runs):
    interpreter = Interpreter(model_content=data, backend=backend)
    interpreter.allocate_tensors()
    for detail, array in zip(interpreter.get_input_details(), runs[0]):
        interpreter.set_tensor(detail["index"], array)
    interpreter.invoke()


async def carrying(backend):
    session = await writer().compile(backend, carry={"written": "row"})
    await (await session.run([1], [0], [0], keep=["copy"]))["copy"].read()


async def failing(backend):
    model = writer()
    session = await model.compile(backend)
    with raises(lw.RangeError, "the id 4"):
        await session.run([0, 0, 0, 0], [9], [3], [4])
    await asyncio.gather(session.run([0, 0, 0, 0], [9], [3], [4]), return_exceptions=True)
    with raises(lw.ShapeError, "row"):
        await session.run([0], [9], [3], [4])
    with raises(lw.ArgumentError, "carry"):
        await model.compile(backend, carry={"absent": "row"})


async def failing_in_an_interpreter(backend, data):
    """The model gathers from a table of fewer than 100 items."""
    with raises(lw.BackendError, "invoke"):
        await interpreting(backend, data, [[np.int32([100])]])


async def being_refused(backend, data):
    with raises(lw.UnsupportedError, "Sinh"):
        lw.load(data)


async def being_cancelled(backend, endless):
    for turns in 1, 2, 5:
        await cancelled_after(turns, doubler(backend))
        await cancelled_after(turns, (await doubler(backend, 1 << 16)).run(np.zeros(1 << 16, np.float32)))
    session = await lw.load(endless).compile(backend)
    with suppress(TimeoutError):
        await asyncio.wait_for(session.run(np.float32([0])), 0.05)


async def answering(backend, data, given):
    task = await lw.tasks.load(data, backend=backend)
    await task(given)


async def generating(backend, data, prompt):
    """One reply is whole, one is given up halfway, one is cancelled, and one is never read."""
    task = await lw.tasks.load(data, backend=backend)
    await task(prompt, max_tokens=2)
    await anext(task.stream(prompt))
    await cancelled_after(1, task(prompt))
    task.stream(prompt)


async def closing_frees_what_was_compiled(backend):
    """Even while the closed session is still held."""
    (await doubler(backend, 1 << 16)).close()
    with no_collector():
        session = await doubler(backend, 1 << 16)
        await session.run(np.zeros(1 << 16, np.float32))
        await session.close()
        return [name for name in ours() if name.startswith(("litewebnn.backends", "litewebnn.graph.ir.Node"))]


async def dropping_a_long_chain():
    """Each node frees the one before it, which must not overflow the stack."""
    with no_collector():
        x = lw.GraphBuilder().input("x", [1])
        for _ in range(50_000):
            x = x.neg()
        del x
        return dict(ours())
