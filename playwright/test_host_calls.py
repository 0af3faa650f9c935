"""The kernels stop a run to call their host, and then go on with it."""

import pytest


async def doubling(how):
    """A loop that has its host double a number three times. Only the second of three runs is disturbed, by `how`."""
    import asyncio

    import numpy as np

    from litewebnn import ops
    from litewebnn.tasks.pipeline import LoadedPipeline, Tracer

    tracer = Tracer([])

    def step(i, x):
        (wide,) = tracer.call("spread", [x], [((1 << 20,), "float32")])
        (doubled,) = tracer.call("double_first", [wide], [((), "float32")])
        return [doubled + ops.cast(i, "float32")]

    (last,) = tracer.each(tracer.input("count", (), "int32"), step, [tracer.input("x")])
    loaded = await LoadedPipeline.of(tracer.finish(last), None)

    class Medium:
        count, x = 3, 1

        def __init__(self, how=None):
            self.how, self.made = how, []

        def spread(self, x):
            self.made.append(np.full(1 << 20, x))
            return self.made[-1:]

        async def double_first(self, wide):
            assert (wide == self.made[-1]).all()
            if len(self.made) == 2 and self.how == "raises":
                raise KeyError
            await asyncio.sleep(9 if len(self.made) == 2 and self.how == "is cancelled" else 0)
            return [2 * wide[0]]

    answers = []
    for medium in Medium(), Medium(how), Medium():
        try:
            answers.append((await asyncio.wait_for(loaded.run(medium, [], {}), 1))[0])
        except (KeyError, TimeoutError) as error:
            answers.append(type(error).__name__)
    return answers, len(loaded.replay._executables)


@pytest.mark.parametrize(("how", "error"), [("raises", "KeyError"), ("is cancelled", "TimeoutError")])
async def test_a_loop_of_calls_is_one_plan_which_starts_anew_after_a_call_that_fails(python, how, error):
    assert await python(doubling, how) == ([12, error, 12], 1)


async def bound_calls(kind):
    """Five runs of a pipeline that runs a model. Each gives whether it was right, and the count of stops so far."""
    from types import SimpleNamespace

    import numpy as np

    import litewebnn as lw
    from litewebnn import cache
    from litewebnn.backends import host
    from litewebnn.tasks.pipeline import LoadedPipeline, Tracer

    b = lw.GraphBuilder()
    x, _, place = b.input("x", [64]), b.input("unused", [64]), b.input("place", [1], "int32")
    picked = b.constant(np.float32([2, 3, 5])).gather(
        lw.ops.within(place, 0, 2, "no factor has the place", ".")
    )
    # The answer is wrong if an input or the unread output shares its memory with another of the call's values.
    unread = (picked * x).cumulative_sum(0)
    model = b.build({"unread": unread, "wanted": unread.reverse() + x.reverse()})
    tracer = Tracer([model])
    given = tracer.input("x", (64,))
    outputs = tracer.run(model, given + 1, given + 2, tracer.input("place", (1,), "int32"))
    loaded = await LoadedPipeline.of(tracer.finish(outputs[1] + given), None)
    sessions = {0: await model.compile("numpy", threads=1)}

    stops, answer, outcomes = [], host.answer, []
    host.answer = lambda call, inputs: stops.append(call["name"]) or answer(call, inputs)
    try:
        for run in range(5):
            if run == 2 and kind == "evicted":
                [*cache.making_room()]
            index = 7 if run == 2 and kind == "out of range" else run % 3
            medium = SimpleNamespace(x=np.arange(64) + run, place=[index])
            try:
                found, _ = await loaded.run(medium, sessions, {})
                wanted = (np.cumsum([2, 3, 5][index] * (medium.x + 1)) + medium.x + 1)[::-1]
                is_right = (found == wanted + medium.x).all()
                outcomes.append((bool(is_right), len(stops)))
            except lw.RangeError as error:
                outcomes.append((str(error), len(stops)))
    finally:
        host.answer = answer
    return outcomes


@pytest.mark.parametrize(
    ("kind", "third"),
    [("undisturbed", (True, 1)), ("evicted", (True, 2)), ("out of range", ("no factor has the place 7.", 2))],
)
async def test_the_kernels_run_a_model_themselves_after_its_first_call(python, kind, third):
    later = True, third[1]
    assert await python(bound_calls, kind) == [(True, 1), (True, 1), third, later, later]
