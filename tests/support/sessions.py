"""What every session promises, on any backend. Each check is a test in CPython and in the browser."""

import asyncio

import numpy as np

import litewebnn as lw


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


CHECKS = [
    two_sessions_interleave,
    awaiting_close_waits_for_accepted_runs,
    cancelling_leaves_things_usable,
    outputs_belong_to_the_caller,
    a_graph_may_have_no_inputs,
    overlapping_runs_get_their_own_answers,
    closing_lets_accepted_runs_end,
    any_memory_layout_will_do,
]
