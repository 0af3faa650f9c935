"""What happens when WebNN loses its context. On a CPU nothing but `destroy` makes Chromium lose one."""

import numpy as np
import pytest

import litewebnn as lw
from support.oracle import FLOAT_MODEL, LiteRt, assert_close
from support.shared import shared

# The next `losses` dispatches each destroy their context first.
LOSING = """() => {
    const { dispatch } = MLContext.prototype;
    MLContext.prototype.dispatch = function (...args) {
        if (globalThis.losses-- > 0) this.destroy();
        return dispatch.apply(this, args);
    };
}"""


@pytest.fixture(scope="module")
async def losing(python):
    await python.page.page.evaluate(LOSING)
    return python


async def three_runs(data, x, backend, losses, device=None):
    import warnings

    import js

    session, outputs = await lw.load(data).compile(backend, device=device), []
    with warnings.catch_warnings(record=True, action="always") as caught:
        for js.losses in 0, losses, 0:
            outputs += (await session.run(x)).values()
    return outputs, session.report, [str(warning.message) for warning in caught]


@pytest.mark.parametrize(
    ("backend", "losses", "ends_on"), [("auto", 1, "webnn"), ("webnn", 1, "webnn"), ("auto", 2, "numpy")]
)
async def test_a_session_rebuilds_or_falls_back_and_keeps_its_state(losing, backend, losses, ends_on):
    data, x = shared("models/mnist_lstm_f32.tflite").read_bytes(), np.full((1, 28, 28), 0.5, np.float32)
    outputs, report, warned = await losing(three_runs, data, x, backend, losses)
    litert = LiteRt(data)
    assert_close(outputs, [litert.run([x])[0] for _ in range(3)], FLOAT_MODEL)
    assert report.nodes[ends_on] == sum(report.nodes.values()) and len(report.losses) == len(warned) == losses
    assert "compiled again after WebNN failed while it ran" in repr(report) and repr(report) in warned[-1]


async def test_webnn_alone_raises_the_second_time(losing):
    with pytest.raises(lw.BackendError, match="WebNN failed while it ran"):
        await losing(three_runs, shared("models/hello_world_f32.tflite").read_bytes(), [[1]], "webnn", 2)


async def test_a_run_that_lost_a_gpu_is_not_repeated_there(losing):
    data = shared("models/hello_world_f32.tflite").read_bytes()
    _, report, warned = await losing(three_runs, data, [[1]], "auto", 1, "gpu")
    assert not report.nodes["webnn"] and len(warned) == 1


async def training():
    import js

    from support.training_cases import Run, raises

    js.losses = 0
    expected = await Run("separable", "auto").train(4)
    run = Run("separable", "auto")
    losses = await run.train(1)
    await run.sync()
    js.losses = 1  # nothing is on the device alone, so nothing is lost
    losses += await run.train(1)
    await run.sync()
    checkpoint, said = lw.Checkpoint.of(run.network, run.optimizer), run.step.report.losses
    await run.train(1)
    js.losses = 1
    for attempt in (lambda: run.train(1)), run.sync, (lambda: run.train(1)):
        with raises(lw.BackendError, "weights since the last sync are lost"):
            await attempt()
    with raises(lw.AutogradError, "newer weights"):
        run.network.state_dict()
    checkpoint.restore(run.network, run.optimizer)
    return losses + await run.train(2), expected, said


async def test_training_state_is_never_silently_reset(losing):
    losses, expected, said = await losing(training)
    assert losses == expected and len(said) == 1


async def test_a_context_that_is_lost_under_a_compile_is_replaced(python):
    async def compiled():
        from litewebnn.backends import BACKENDS
        from support.sessions import doubler

        other = await doubler("webnn")
        for context in BACKENDS[0]._contexts.values():
            context.handle.close()
        return (await doubler("auto")).report.nodes, other.report.nodes

    assert await python(compiled) == ({"webnn": 1, "numpy": 0},) * 2
