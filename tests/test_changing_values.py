"""A compiled step follows the Python values that its loss reads, and a traced model never freezes noise."""

import types
import warnings

import numpy as np
import pytest

import litewebnn as lw
from litewebnn import Tensor, nn
from litewebnn.optim import SGD, WarmupCosine
from support import changing_values as cases


@pytest.mark.parametrize("name", cases.SEEN | cases.HIDDEN)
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


class Trainer(nn.Module):
    def __init__(self):
        self.network, self.runs, self.losses = nn.GPT(5, 4, 8, 2, 1, dropout=0.1), 0, []

    def forward(self, ids):
        self.runs += 1
        return nn.cross_entropy(self.network(ids), ids) + 0.1 * sum((p * p).sum() for p in self.parameters())


async def test_what_the_loss_does_not_read_costs_no_trace():
    trainer = Trainer()
    step = lw.compile_step(trainer, SGD(trainer.parameters(), 0.1))
    trainer.epoch = 0
    with warnings.catch_warnings(action="error"):
        for trainer.epoch in range(9):
            trainer.losses.append(await step(lw.rng().integers(5, size=(2, 4))))
    assert trainer.runs == 1


async def test_keeping_a_tensor_for_the_next_step_is_refused():
    w, state = Tensor.parameter([1.0]), {"mean": 0}

    def loss(x):
        state["mean"] = 0.9 * state["mean"] + 0.1 * x
        return w * state["mean"]

    step = lw.compile_step(loss, SGD([w], 1))
    with pytest.raises(lw.AutogradError, match="from step to step in a buffer"):
        await step(1.0)
    assert w.item() == 1


@pytest.mark.parametrize("name", cases.NOISE)
def test_a_model_does_not_freeze_noise(name):
    draw = cases.NOISE[name]()
    with pytest.raises(lw.AutogradError, match="pass what varies as an input"):
        lw.trace(lambda x: x + draw(), [1.0, 2.0])


async def test_a_model_takes_numbers_that_are_always_the_same():
    model = lw.trace(lambda x: nn.Linear(2, 1)(x) * 0 + np.random.default_rng(0).random(), [1.0, 2.0])
    assert (await (await model.compile()).run([1, 2]))["output"] == np.float32(
        np.random.default_rng(0).random()
    )
