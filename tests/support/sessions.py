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
    for i in range(50):
        x[:] = i  # the runs before have not begun, and must not see this
        runs.append(session.run(x))
    assert [outputs["y"][0] for outputs in await asyncio.gather(*runs)] == list(range(0, 100, 2))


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


CHECKS = [
    outputs_belong_to_the_caller,
    a_graph_may_have_no_inputs,
    overlapping_runs_get_their_own_answers,
    closing_lets_accepted_runs_end,
    any_memory_layout_will_do,
]
