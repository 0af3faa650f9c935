import re
import subprocess
import sys

import numpy as np
import pytest

import litewebnn as lw
from support import changing_values, layer_cases
from support import training_cases as cases
from support.derivative_cases import DIFFERENTIABLE, compiled_gradients
from support.oracle import FLOAT_MODEL, LiteRt, assert_close, photo
from support.shared import ROOT, shared
from support.torch_layers import assert_follows, expected

on_each_backend = pytest.mark.parametrize("backend", ["webnn", "numpy"])


def all_on(backend, report):
    return report.nodes[backend] == sum(report.nodes.values()) > 0


@on_each_backend
@pytest.mark.parametrize("name", DIFFERENTIABLE)
async def test_derivative(python, name, backend):
    assert await python(compiled_gradients, name, range(4), backend) == []


@on_each_backend
@pytest.mark.parametrize("name", cases.NETWORKS)
async def test_a_compiled_step_follows_the_eager_one(python, name, backend):
    assert all_on(backend, await python(cases.follows_eager, name, backend))


@pytest.mark.parametrize("backend", ["webnn", "numpy", None])
@pytest.mark.parametrize("name", layer_cases.CASES)
async def test_steps_follow_pytorch(python, name, backend):
    weights, theirs = expected(name)
    assert_follows(await python(layer_cases.history, name, weights, backend), theirs)


@pytest.mark.parametrize("case", [cases.guards_its_state, cases.two_steps_take_turns, cases.overlapping_work])
async def test_state(python, case):
    await python(case, "webnn")


async def placed(kind, threads):
    from litewebnn import nn

    layer, shape = {
        "small": (nn.Conv2d(8, 8, 3), (8, 8, 8, 8)),
        "large": (nn.Conv2d(64, 64, 3), (8, 64, 16, 16)),
        "short": (nn.LSTM(4, 64), (16, 16, 4)),
        "long": (nn.GRU(4, 4), (65, 2, 4)),
    }[kind]
    step = lw.compile_step(
        lambda x: layer(x)[0].tanh().sum(), lw.optim.SGD(layer.parameters()), threads=threads
    )
    async with step:
        await step(np.ones(shape))
    return step.report


@pytest.mark.parametrize(
    ("kind", "threads", "why"),
    [
        ("small", 2, None),
        ("large", 1, None),
        ("large", 2, "threads"),
        ("short", 2, "threads"),
        ("long", 1, "small_loop"),
    ],
)
async def test_where_a_step_goes_by_default(python, kind, threads, why):
    report = await python(placed, kind, threads)
    assert all_on("numpy" if why else "webnn", report) and {x.code for x in report.fallbacks} == {why} - {
        None
    }


async def traffic():
    from support.in_page import watching
    from support.training_cases import Run

    run = Run("separable", "webnn")
    await run.train(2)  # each has made a set of tensors for the state
    with watching("MLContext", "writeTensor", "readTensor", "dispatch", "createTensor") as calls:
        await run.train(2)
    return [name for name, _ in calls]


async def test_weights_stay_on_the_device(python):
    """In go the two inputs and the rates. Out come the loss, the norm, and the ids to check."""
    assert await python(traffic) == (["writeTensor"] * 3 + ["dispatch"] + ["readTensor"] * 3) * 2


@on_each_backend
async def test_digits(python, backend, figure):
    accuracy, report = await python(cases.digits, shared("inputs/digits.csv.gz").read_bytes(), backend)
    figure(f"held-out digits on {backend}: {accuracy:.1%}")
    assert accuracy >= 0.97 and all_on(backend, report)


async def resumed(seed, steps):
    from support.training_cases import Run

    run = Run("cnn", "webnn", seed)
    if checkpoint := await lw.Checkpoint.stored("run"):
        checkpoint.restore(run.network, run.optimizer)
    losses = (checkpoint.settings if checkpoint else []) + await run.train(steps)
    await run.sync()
    await lw.Checkpoint.of(run.network, run.optimizer, losses).store("run")
    return losses


async def store_and_abort():
    import js

    js.eval("""
        const { put } = IDBObjectStore.prototype;
        IDBObjectStore.prototype.put = function (...args) {
          const request = put.apply(this, args);
          request.onsuccess = () => this.transaction.abort();
          return request;
        }""")
    await lw.Checkpoint.of(lw.nn.Linear(1, 1)).store("run")


async def test_resuming_after_a_reload(browser, fresh_python, python):
    async with fresh_python(browser) as other:
        await other(resumed, 0, 5)
        with pytest.raises(lw.FileError, match="can't store 'run'"):
            await other(store_and_abort)
        await other.reload()
        assert await other(resumed, 1, 5) == await python(resumed, 0, 10)


@on_each_backend
async def test_fine_tuned_mobilenet_runs_in_litert(python, backend):
    photos = [photo(name, 224, 224)[0] for name in ("astronaut", "chelsea", "coffee")]
    source = shared("models/mobilenet_v1_025_224_f32.tflite").read_bytes()
    saved, x, classes, scores, report = await python(cases.fine_tune, source, photos, backend)
    for kernels in "ref", "xnnpack":
        theirs = np.concatenate([LiteRt(saved, kernels).run([example[None]])[0] for example in x])
        assert_close([scores], [theirs], FLOAT_MODEL)
        assert (theirs.argmax(1) == classes).all() and len(set(classes)) == 3
    assert all_on(backend, report)


async def test_the_gpt_example(webnn_executable, monkeypatch, tmp_path):
    monkeypatch.setenv("LITEWEBNN_BROWSER", str(webnn_executable))
    (tmp_path / "plays.txt").write_bytes(shared("inputs/tinyshakespeare.txt").read_bytes()[:100_000])
    command = ["exec", "--mount", tmp_path, ROOT / "examples/train_gpt.py", "plays.txt", "--steps=60"]
    output = subprocess.check_output([sys.executable, "-m", "litewebnn", *command], text=True)
    loss, text = re.fullmatch(
        r"\d+ nodes on WebNN, 0 on NumPy.*validation loss (\S+)\n\n(.*)\n", output, re.S
    ).groups()
    assert float(loss) < 2.8 and len(text) == 300


async def long_tapes():
    for clear in False, True:
        with lw.AutogradContext() as ctx:
            total = x = lw.Tensor.parameter(1.0)
        for _ in range(5000):
            total = total + x
        value = total.item()
        if clear:
            ctx.clear_graph()
    return value


async def test_a_long_tape_is_freed_within_the_stack(python):
    assert await python(long_tapes) == 5001


@on_each_backend
async def test_a_step_follows_its_python(python, backend):
    await python(changing_values.follows_them_all, backend)


async def test_numpy_loses_no_gradient(python):
    await python(changing_values.keeps_every_gradient)
