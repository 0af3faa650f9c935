"""What every session promises, on any backend. Each check is a test in CPython and in the browser."""

import asyncio
from contextlib import contextmanager

import numpy as np

import litewebnn as lw
from litewebnn import ops


async def doubler(backend, size=3):
    b = lw.GraphBuilder()
    return await b.build({"y": b.input("x", [size]) * 2}).compile(backend)


async def outputs_belong_to_the_caller(backend):
    b = lw.GraphBuilder()
    x, weights = b.input("x", [2, 2]), b.constant([5.0, 6.0])
    b.input("unused", [1], "int32")
    y = x + weights
    model = b.build({"y": y, "again": y, "x": x, "weights": weights, "flat": b.reshape(y, [4])})
    session = await model.compile(backend)
    given = np.array([[1, 2], [3, 4]], np.float32)
    for _ in range(2):
        outputs = await session.run(given, [0])
        assert list(outputs) == ["y", "again", "x", "weights", "flat"]
        for array, expected in zip(
            outputs.values(), [[6, 8, 8, 10]] * 2 + [[1, 2, 3, 4], [5, 6], [6, 8, 8, 10]]
        ):
            assert array.ravel().tolist() == expected
            array[...] = -1


async def a_graph_may_have_no_inputs(backend):
    b = lw.GraphBuilder()
    session = await b.build({"y": b.constant([1.0, 2.0]) * 3}).compile(backend)
    assert (await session.run())["y"].tolist() == [3, 6]


async def overlapping_runs_get_their_own_answers(backend):
    session, x = await doubler(backend), np.zeros(3, np.float32)
    runs = []
    for i in range(100):
        x[:] = i  # the runs before have not begun, and must not see this
        runs.append(session.run(x))
    assert [outputs["y"][0] for outputs in await asyncio.gather(*runs)] == list(range(0, 200, 2))


async def closing_lets_accepted_runs_end(backend):
    session = await doubler(backend)
    accepted = [session.run([i, i, i]) for i in range(3)]
    session.close()
    session.close()
    assert [outputs["y"][0] for outputs in await asyncio.gather(*accepted)] == [0, 2, 4]
    try:
        await session.run([1, 2, 3])
    except lw.BackendError as error:
        assert "closed" in str(error)
    else:
        raise AssertionError("a closed session ran")


async def any_memory_layout_will_do(backend):
    session = await doubler(backend)
    frozen = np.broadcast_to(np.float32(4), [3])
    for x in np.arange(6, dtype=np.float32)[::-2], np.array([1, 2, 3], ">f4"), frozen:
        assert (await session.run({"x": x}))["y"].tolist() == (x * 2).tolist()


async def two_sessions_interleave(backend):
    small, large = await doubler(backend, 1), await doubler(backend, 1000)
    runs = [(small, large)[i % 2].run(np.full((1, 1000)[i % 2], i, np.float32)) for i in range(100)]
    assert [set(outputs["y"]) for outputs in await asyncio.gather(*runs)] == [{2 * i} for i in range(100)]


async def awaiting_close_waits_for_accepted_runs(backend):
    session = await doubler(backend)
    tasks = [asyncio.ensure_future(session.run([i, i, i])) for i in range(5)]
    await session.close()
    assert [task.result()["y"][0] for task in tasks] == [0, 2, 4, 6, 8]


async def cancelled_after(turns, coroutine):
    task = asyncio.ensure_future(coroutine)
    for _ in range(turns):
        await asyncio.sleep(0)
    task.cancel()
    await asyncio.wait([task])
    return task.cancelled() or task.result() is None


async def cancelling_leaves_things_usable(backend):
    session, cancelled = await doubler(backend, 1 << 16), 0
    for turns in [1, 1, 2, 3, 5, 8, 20, 50, 200]:
        cancelled += await cancelled_after(turns, doubler(backend))
        cancelled += await cancelled_after(turns, session.run(np.zeros(1 << 16, np.float32)))
        assert set((await session.run(np.full(1 << 16, turns, np.float32)))["y"]) == {2 * turns}
    assert cancelled or backend == "numpy"  # which never waits
    assert (await (await doubler(backend)).run([1, 2, 3]))["y"].tolist() == [2, 4, 6]


async def an_endless_loop_can_be_cancelled(data, backend):
    """The model adds 1 to its input for as long as that is below 5."""
    session = await lw.load(data).compile(backend)
    try:
        await asyncio.wait_for(session.run(np.float32([-np.inf])), 0.3)
    except TimeoutError:
        return [y.tolist() for y in (await session.run([2])).values()]


async def no_update_of_the_state_is_lost(data, backend):
    """The model adds its input to a total that starts at 10."""
    model = lw.load(data)
    first = await model.compile(backend)
    second = await model.compile(backend, state=first.state)

    async def total(session, more=1):
        return next(iter((await session.run([more, 0])).values()))[0]

    totals = await asyncio.gather(*(total(session) for _ in range(10) for session in (first, second)))
    assert totals == [*range(11, 31)]
    _, *totals = await asyncio.gather(first.profile([100, 0], runs=3), total(first), total(second))
    assert [*totals, await total(first, 0)] == [31, 32, 32]
    running = asyncio.ensure_future(total(first))
    await asyncio.sleep(0)
    first.reset()
    assert (await running, await total(second, 0)) == (33, 10)


@contextmanager
def raises(kind, words):
    try:
        yield
    except kind as error:
        assert words in str(error), error
    else:
        raise AssertionError(f"no {kind.__name__}")


def writer(size=4):
    """Writes `value` into `row` at `place`, and looks `id` up."""
    b = lw.GraphBuilder()
    row, value = b.input("row", [size]), b.input("value", [1])
    place, id = b.input("place", [1], "int32"), b.input("id", [1], "int32")
    written = ops.update_slice(row, value, place)
    return b.build(
        {"written": written, "copy": written, "found": b.gather(written, ops.within(id, 0, 3, "the id"))}
    )


async def a_carried_output_is_the_next_input(backend):
    session = await writer().compile(backend, carry={"written": "row"})
    assert [[info.name for info in ends] for ends in (session.inputs, session.outputs)] == [
        ["value", "place", "id"],
        ["copy", "found"],
    ]
    sharing = await writer().compile("numpy", carry={"written": "row"}, state=session.state)
    first = await session.run([1], [0], [0])
    await session.profile([9], [3], [0], runs=2)
    with raises(lw.RangeError, "the id 4"):
        await session.run([9], [3], [4])
    kept = (await session.run([2], [1], [0], keep=["copy"]))["copy"]
    await sharing.run([3], [2], [0])
    assert (await session.run([4], [0], [0]))["copy"].tolist() == [4, 2, 3, 0]
    assert (first["copy"].tolist(), (await kept.read()).tolist()) == ([1, 0, 0, 0], [1, 2, 0, 0])
    session.reset()
    assert (await sharing.run([5], [3], [0]))["copy"].tolist() == [0, 0, 0, 5]


async def a_shared_state_keeps_its_data_types(backend):
    def total(dtype):
        b = lw.GraphBuilder()
        return b.build({"sum": b.input("before", [1], dtype) + b.input("x", [1], dtype)})

    session = await total("float32").compile(backend, carry={"sum": "before"})
    with raises(lw.DTypeError, "carries float32 under that name"):
        await total("int32").compile(backend, carry={"sum": "before"}, state=session.state)


async def a_kept_output_is_any_sessions_input(backend):
    async with await doubler(backend, 4) as session:
        buffer = (await session.run([1, 2, 3, 4], keep=["y"]))["y"]
    assert isinstance(buffer, lw.Buffer) and (buffer.shape, buffer.dtype) == ((4,), np.float32)
    b = lw.GraphBuilder()
    twice = b.build({"y": b.input("a", [4]) * b.input("b", [4])})
    for other in backend, "numpy":
        assert (await (await twice.compile(other)).run(buffer, buffer))["y"].tolist() == [4, 16, 36, 64]
        outputs = await (await writer().compile(other)).run(buffer, [0], [0], [1], keep=["written"])
        assert (await outputs["written"].read()).tolist() == outputs["copy"].tolist() == [0, 4, 6, 8]
        (await buffer.read())[:] = -1
    with raises(lw.ShapeError, "must have the shape [3], not <Buffer float32[4]>"):
        await (await doubler(backend)).run(buffer)


async def a_large_input_is_copied_at_once(backend):
    b, x = lw.GraphBuilder(), np.arange(90_000, dtype=np.float32).reshape(300, 300)
    fed = b.input("x", x.shape)
    session = await b.build({"y": fed + 1, "same": fed}).compile(backend)
    expected, first, second = x.copy(), session.run(x), session.run(x.T)
    x[:] = 0
    np.testing.assert_equal(await first, {"y": expected + 1, "same": expected})
    np.testing.assert_equal(await second, {"y": expected.T + 1, "same": expected.T})


CHECKS = [
    a_large_input_is_copied_at_once,
    a_carried_output_is_the_next_input,
    a_shared_state_keeps_its_data_types,
    a_kept_output_is_any_sessions_input,
    two_sessions_interleave,
    awaiting_close_waits_for_accepted_runs,
    cancelling_leaves_things_usable,
    outputs_belong_to_the_caller,
    a_graph_may_have_no_inputs,
    overlapping_runs_get_their_own_answers,
    closing_lets_accepted_runs_end,
    any_memory_layout_will_do,
]
