import dataclasses
import math

import numpy as np
import pytest
import torch

import litewebnn as lw
from litewebnn import Tensor
from litewebnn.optim import SGD, AdamW, AdamWConfig, WarmupCosine, sgd_step


def test_sgd_step():
    used, unused = Tensor.parameter([1, 2]), Tensor.parameter([3])
    (used * [1, -2]).sum().backward()
    sgd_step([used, unused], 0.5)
    assert (used.tolist(), unused.tolist()) == ([0.5, 3], [3])


def test_one_adamw_step():
    used, unused = Tensor.parameter(1), Tensor.parameter(1)
    optimizer = AdamW([used, unused], AdamWConfig(lr=0.1, weight_decay=0.1))
    used.backward()
    optimizer.step()
    assert (used.item(), unused.item(), optimizer.step_count) == (pytest.approx(0.89), 1, 1)


def problem(dtype):
    random = np.random.default_rng(0)
    return [random.normal(size=shape).astype(dtype) for shape in [(4, 3), (3,), (50, 8, 4), (50, 8, 3)]]


def loss_of(w, b, x, y):
    return (((x @ w + b).tanh() - y) ** 2).sum()


@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-12), ("float32", 1e-5)])
@pytest.mark.parametrize("compiled", [False, True])
async def test_fifty_steps_follow_pytorch(dtype, tolerance, compiled):
    *weights, xs, ys = problem(dtype)
    mine, theirs = [*map(Tensor.parameter, weights)], [torch.tensor(w, requires_grad=True) for w in weights]
    ours = AdamW(mine, AdamWConfig(0.05, 0.8, 0.95, 1e-6), weight_decays=[0.1, 0])
    groups = [{"params": [p], "weight_decay": decay} for p, decay in zip(theirs, [0.1, 0])]
    peer, norms = torch.optim.AdamW(groups, betas=(0.8, 0.95), eps=1e-6), []
    step, schedule = (
        lw.compile_step(lambda x, y: loss_of(*mine, x, y), ours, max_norm=15),
        WarmupCosine(0.05, 5, 50),
    )
    for i, (x, y) in enumerate(zip(xs, ys)):
        ours.set_learning_rate(schedule(i))
        if compiled:
            await step(x, y)
        else:
            ours.zero_grad()
            loss_of(*mine, x, y).backward()
            ours.step_with_grad_clip(15)
        for group in peer.param_groups:
            group["lr"] = schedule(i)
        peer.zero_grad()
        loss_of(*theirs, torch.tensor(x), torch.tensor(y)).backward()
        norms.append(torch.nn.utils.clip_grad_norm_(theirs, 15))
        peer.step()
    await step.sync()
    assert min(norms) < 15 < max(norms)
    for p, q, m in zip(mine, theirs, ours.checkpoint().m):
        np.testing.assert_allclose(p.numpy(), q.detach().numpy(), atol=tolerance, rtol=0, strict=True)
        np.testing.assert_allclose(m, peer.state[q]["exp_avg"].numpy(), atol=tolerance, rtol=0)


def test_a_restored_optimizer_goes_on_bit_for_bit():
    *weights, xs, ys = problem("float32")

    def train(optimizer, steps):
        for i in steps:
            optimizer.zero_grad()
            loss_of(*optimizer.params, xs[i], ys[i]).backward()
            optimizer.step_with_grad_clip(1)
        return [p.numpy() for p in optimizer.params]

    first = AdamW(map(Tensor.parameter, weights), AdamWConfig(0.1, 0.7, 0.9, 1e-3), [0.2, 0.1])
    halfway, checkpoint = train(first, range(5)), first.checkpoint()
    first.checkpoint().m[0][:] = 9
    second = AdamW.from_checkpoint(map(Tensor.parameter, halfway), checkpoint)
    checkpoint.v[0][:] = 9
    np.testing.assert_equal(train(first, range(5, 10)), train(second, range(5, 10)))
    assert (checkpoint.step, second.step_count, checkpoint.beta1_power) == (5, 10, pytest.approx(0.7**5))


@pytest.mark.parametrize(
    ("name", "values"),
    {"lr": [0, -1, "1"], "beta1": [1, -0.1], "beta2": [1, -0.1], "eps": [0], "weight_decay": [-1]}.items(),
)
def test_bad_settings(name, values):
    for value in [*values, math.nan]:
        with pytest.raises(lw.AutogradError, match=f"{name} must be"):
            AdamWConfig(**{name: value})


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda o: o.set_learning_rate(0), "lr must be above 0"),
        (lambda o: o.step_with_grad_clip(-1), "max_norm must be 0 or more"),
        (lambda o: o.step_with_grad_clip(math.nan), "max_norm"),
        (lambda o: sgd_step(o.params, math.nan), "lr"),
        (lambda o: AdamW(o.params, weight_decays=[0, 0]), "2 weight decays for 1"),
        (lambda o: AdamW(o.params, weight_decays=[math.nan]), "weight decay"),
        (lambda o: AdamW(o.params * 2), "twice"),
        (lambda o: AdamW([Tensor([1])]), "list of parameters"),
        (lambda o: o.restore(SGD(o.params, 1).checkpoint()), "can't go on from a SGDCheckpoint"),
        (
            lambda o: o.restore(dataclasses.replace(o.checkpoint(), lr=1, v=[np.ones(3)])),
            r"\[3\] doesn't fit",
        ),
        (lambda o: WarmupCosine(1, 10, 5), "doesn't fit"),
    ],
)
def test_mistakes_change_nothing(mistake, words):
    optimizer = AdamW([Tensor.parameter([1, 2])])
    with pytest.raises(lw.AutogradError, match=words):
        mistake(optimizer)
    assert (optimizer.step_count, optimizer.learning_rate) == (0, 1e-3)


def test_the_schedule():
    assert [*map(WarmupCosine(2, warmup=2, steps=6), [0, 1, 2, 4, 6, 99])] == pytest.approx(
        [1, 2, 2, 1.1, 0.2, 0.2]
    )
