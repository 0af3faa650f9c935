"""A compiled step follows the Python values that its loss reads, and a traced model never freezes noise."""

import asyncio
import types
import weakref

import numpy as np
import pytest

import litewebnn as lw
from litewebnn import Tensor, nn, ops
from litewebnn.graph.ir import nodes_made
from litewebnn.optim import SGD, WarmupCosine
from litewebnn.runtime.compiled import Compiled
from support import changing_values as cases


@pytest.mark.parametrize("name", cases.READS)
async def test_a_step_follows_a_value(name):
    await cases.follows(name, "numpy")


@pytest.mark.parametrize("name", cases.NOISE)
async def test_a_step_draws_anew(name):
    await cases.draws_anew(name, "numpy")


async def test_a_generator_that_the_loss_makes_is_not_frozen():
    w = Tensor.parameter([1.0])
    step = lw.compile_step(lambda: w * np.random.default_rng().normal(), SGD([w], 1e-20))
    assert len({await step() for _ in range(4)}) == 4


async def test_a_schedule_is_compiled_twice():
    w, schedule, reports = Tensor.parameter([1.0]), WarmupCosine(1, 5, 20), []
    optimizer = SGD([w], 1e-20)
    step = lw.compile_step(lambda: w * schedule(optimizer.step_count), optimizer)
    for i in range(20):
        assert await step() == pytest.approx(schedule(i))
        reports.append(step.report)
    assert len({*map(id, reports)}) == 2


async def test_each_side_of_a_branch_is_compiled_once():
    w, cfg, reports = Tensor.parameter([0.0]), types.SimpleNamespace(), []
    async with lw.compile_step(lambda: w + w if cfg.up else -w, SGD([w], 1)) as step:
        for cfg.up in [True, False] * 6:
            await step()
            reports.append(step.report)
    assert (w.item(), len({*map(id, reports)})) == (-6, 2)


async def test_an_option_that_keeps_changing_is_followed_and_named():
    w, cfg = Tensor.parameter([100.0]), types.SimpleNamespace()
    step = lw.compile_step(lambda: w.clamp(0, cfg.most), SGD([w], 1))
    with pytest.warns(UserWarning, match="the max_value of clamp. Pass what varies as an input") as caught:
        for cfg.most in range(1, 9):
            assert await step() == cfg.most
    assert {warning.filename for warning in caught} == {__file__}


async def test_changing_ids_are_followed_and_checked():
    w, ids = Tensor.parameter([1.0, 2.0, 3.0]), np.zeros(1, int)
    step = lw.compile_step(lambda: w[ids].sum(), SGD([w], 1e-20))
    assert [await step() for ids[0] in (0, 1, 2)] == [1, 2, 3]
    ids[0] = 3
    with pytest.raises(lw.AutogradError, match="id 3 is out of range"):
        await step()


async def test_a_new_dropout_rate_needs_no_compile():
    w, dropout = Tensor.parameter(np.ones(1000)), nn.Dropout(0.5)
    step = lw.compile_step(lambda: dropout(w).max(), SGD([w], 1e-20))
    assert await step() == 2
    report, dropout.p = step.report, 0.875
    assert await step() == 8 and step.report is report


@pytest.fixture
def compiles(monkeypatch):
    """Weak references to all that is compiled."""
    made, compile = [], Compiled.of

    async def noting(*args):
        compiled = await compile(*args)
        made.append(weakref.ref(compiled))
        return compiled

    monkeypatch.setattr(Compiled, "of", noting)
    return made


@pytest.mark.parametrize(
    ("make", "x"),
    [
        (lambda: nn.GPT(5, 4, 8, 2, 1, dropout=0.1), np.ones((2, 4), int)),
        (lambda: nn.Sequential(nn.LSTM(2, 3), lambda results: results[0]), np.ones((70, 2, 2))),
        (lambda: nn.Sequential(nn.Conv2d(1, 2, 1), nn.BatchNorm2d(2).eval()), np.ones((2, 1, 3, 3))),
        (lambda: nn.Sequential(nn.Linear(2, 2), lambda x: nn.LayerNorm(2)(x)), np.ones((2, 2))),
        (
            lambda: nn.Sequential(
                nn.Linear(2, 2), lambda x: x.pad([0, 1], [0, 0], value=float("nan"))[:, 1:]
            ),
            np.ones((2, 2)),
        ),
        (
            lambda: nn.Sequential(
                lambda x: Tensor.apply(lambda x: ops.as_one(lambda x: x * 2, x)[0], x), nn.Linear(2, 2)
            ),
            np.ones((2, 2)),
        ),
    ],
    ids=["GPT", "LSTM", "idle buffers", "a layer made inside", "a NaN option", "an inner graph"],
)
async def test_the_same_trace_is_compiled_once(make, x, compiles):
    network = make()
    step = lw.compile_step(lambda x: network(x).mean(), SGD(network.parameters(), 0.01))
    for _ in range(3):
        await step(x)
    assert len(compiles) == 1


async def test_a_static_step_is_traced_once_for_each_shape():
    w, scale, shapes = Tensor.parameter([1.0]), np.ones(1), []

    def loss(x):
        shapes.append(x.shape)
        return (w * x * scale).sum()

    step, losses = lw.compile_step(loss, SGD([w], 1e-20), static=True), []
    for size in 1, 2, 1, 2:
        losses.append(await step(np.ones(size)))
        scale += 1
    assert (losses, shapes) == ([1, 4, 1, 4], [(1,), (2,)])
    with pytest.raises(lw.ArgumentError, match="static must be True or False"):
        lw.compile_step(loss, SGD([w], 1), static="no")


async def test_a_static_step_follows_weights_buffers_and_dropout():
    async def losses(static):
        lw.seed(0)
        network = nn.Sequential(nn.Linear(2, 4), nn.BatchNorm1d(4), nn.Dropout(), nn.Linear(4, 1))
        network.freeze("0.weight")
        x, seen = lw.rng().normal(size=(8, 2)), []
        step = lw.compile_step(
            lambda x: (network(x) ** 2).mean(), SGD(network.parameters(), 0.1), static=static
        )
        for change in (
            lambda: network[0].weight.assign(np.eye(4, 2)),
            lambda: network[0].weight.assign(-np.eye(4, 2)),
            lambda: network.freeze("3.*"),
            network.unfreeze,
            network.train,
        ):
            seen += [await step(x), await step(x)]
            await step.sync()
            change()
        return seen, network[1].running_mean.tolist()

    assert await losses(static=True) == await losses(static=False)


@pytest.mark.parametrize("has_run", [False, True])
async def test_steps_that_were_accepted_share_a_compile_after_close(has_run, compiles):
    w = Tensor.parameter([0.0])
    step = lw.compile_step(lambda: w.sum(), SGD([w], 1))
    if has_run:
        await step()
    accepted = [asyncio.ensure_future(step()) for _ in range(3)]
    await step.close()
    assert [task.result() + has_run for task in accepted] == [0, -1, -2]
    assert [compiled() for compiled in compiles] == [None]


async def test_a_step_whose_loss_is_unchanged_makes_no_node():
    network = nn.GPT(5, 4, width=4, heads=2, layers=1, dropout=0.1).freeze("head.*")
    step = lw.compile_step(lambda x: nn.cross_entropy(network(x), x), SGD(network.parameters(), 0.1))
    await step([[0, 1, 2]])
    before = nodes_made()
    await step([[2, 1, 0]])
    assert nodes_made() == before


async def test_keeping_a_tensor_for_the_next_step_is_refused():
    w, state = Tensor.parameter([1.0]), {"mean": 0}

    def loss(x):
        state["mean"] = 0.9 * state["mean"] + 0.1 * x
        return w * state["mean"]

    step = lw.compile_step(loss, SGD([w], 1))
    with pytest.raises(lw.AutogradError, match="from step to step in a buffer"):
        await step(1.0)
    assert w.item() == 1


DRAWS = cases.NOISE | {"coin": lambda: lambda: 1 + (lw.rng().random() < 1e-9)}
"""Two tosses may agree, which only the state of a shared generator gives away."""


@pytest.mark.parametrize("name", DRAWS)
def test_a_model_does_not_freeze_noise(name):
    draw = DRAWS[name]()
    with pytest.raises(lw.AutogradError, match="pass what varies as an input"):
        lw.trace(lambda x: x + draw(), [1.0, 2.0])


async def test_a_model_takes_numbers_that_are_always_the_same():
    model = lw.trace(lambda x: nn.Linear(2, 1)(x) * 0 + np.random.default_rng(0).random(), [1.0, 2.0])
    assert (await (await model.compile()).run([1, 2]))["output"] == np.float32(
        np.random.default_rng(0).random()
    )
