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
            assert np.shares_memory(wide, self.made[-1])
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
