"""Training runs that are checked both in CPython and in a page."""

import asyncio
import gzip
import io
from unittest import TestCase

import numpy as np

import litewebnn as lw
from litewebnn import nn
from litewebnn.optim import SGD, AdamW, AdamWConfig, WarmupCosine

raises = TestCase().assertRaisesRegex  # a page has no pytest


def cnn(dropout=0.2):
    return nn.Sequential(
        *(nn.Conv2d(1, 16, 3, padding=1), lambda x: x.relu()),
        *(nn.Conv2d(16, 32, 3, padding=1), lambda x: x.relu()),
        lambda x: x.max_pool2d(window_dimensions=[2, 2], strides=[2, 2]).flatten(1),
        nn.Dropout(dropout),
        nn.Linear(512, 10),
    )


def separable():
    return nn.Sequential(
        nn.Conv2d(3, 6, 3, stride=2, padding=(0, 1, 0, 1), layout="nhwc"),
        nn.Conv2d(6, 6, 3, stride=2, padding=1, groups=6, layout="nhwc"),
        lambda x: x.clamp(-0.1, 6).resample2d(mode="linear", sizes=[5, 5], axes=[1, 2]),
        nn.Conv2d(6, 10, 2, dilation=2, groups=2, bias=False, layout="nhwc"),
        lambda x: x.mean((1, 2)),
    )


def images(*shape):
    return lambda batch: (lw.rng().random((batch, *shape), np.float32), lw.rng().integers(10, size=batch))


NETWORKS = {
    "cnn": (cnn, images(1, 8, 8)),
    "separable": (separable, images(12, 12, 3)),
    "gpt": (
        lambda: nn.GPT(11, 8, 16, 2, 2, dropout=0.1),
        lambda batch: lw.rng().integers(11, size=(2, batch, 6)),
    ),
}


class Run:
    """A seeded network with its optimizer. Without a backend its steps are eager."""

    def __init__(self, name, backend, seed=0, sgd=False):
        lw.seed(seed)
        make, self.batch = NETWORKS[name]
        self.network = make()
        parameters = self.network.parameters()
        self.optimizer = (
            SGD(parameters, 1) if sgd else AdamW(parameters, AdamWConfig(eps=1e-4, weight_decay=0.1))
        )
        self.step = backend and lw.compile_step(self.loss, self.optimizer, backend, max_norm=0.5)
        self.traces = 0

    def loss(self, x, y):
        self.traces += 1
        return nn.cross_entropy(self.network(x), y)

    async def train(self, steps, batch=4):
        losses = []
        for _ in range(steps):
            self.optimizer.set_learning_rate(WarmupCosine(0.01, 3, 20)(self.optimizer.step_count))
            if self.step:
                losses.append(await self.step(*self.batch(batch)))
                continue
            self.optimizer.zero_grad()
            loss = self.loss(*self.batch(batch))
            loss.backward()
            self.optimizer.step_with_grad_clip(0.5)
            losses.append(loss.item())
        return losses

    async def sync(self):
        if self.step:
            await self.step.sync()


async def follows_eager(name, backend, sgd=False):
    """Through changes of rate, masks, shape, mode, frozen weights and assigned ones. Gives the report."""

    async def history(run):
        losses = await run.train(3) + await run.train(1, batch=3) + await run.train(2)
        assert run.traces == 6
        run.network.eval()
        losses += await run.train(1)
        first, *_, last = run.network.parameters()
        first.requires_grad = False
        losses += await run.train(2)
        last.assign(np.full(last.shape, 0.5))
        losses += await run.train(1)
        await run.sync()
        first.assign(first * 2)
        losses += await run.train(1)
        await run.sync()
        return [losses, *run.network.state_dict().values()]

    expected = await history(Run(name, None, sgd=sgd))
    run = Run(name, backend, sgd=sgd)
    for ours, eager in zip(await history(run), expected, strict=True):
        np.testing.assert_allclose(ours, eager, rtol=0, atol=1e-4)
    return run.step.report


async def guards_its_state(backend):
    run = Run("gpt", backend)
    await run.train(1)
    for read in run.network.state_dict, run.optimizer.checkpoint, lambda: run.network.head.bias + 1:
        with raises(lw.AutogradError, "await step.sync"):
            read()
    await run.sync()
    before, (x, y) = run.network.state_dict(), run.batch(4)
    for bad, words in ((x - 11, y), "id -"), ((x, y * 0 + 11), "id 11 is out of range"):
        with raises(lw.AutogradError, words):
            await run.step(*bad)
    with raises(lw.AutogradError, "loss is nan"):
        await lw.compile_step(lambda x: (run.network.head.bias * x).sum(), run.optimizer, backend)(np.nan)
    await run.sync()
    np.testing.assert_equal(run.network.state_dict(), before)
    await run.train(1)
    await run.step.close()
    with raises(lw.BackendError, "closed"):
        run.step(x, y)
    await run.sync()
    assert run.optimizer.step_count == 2 and (run.network.head.bias.numpy() != before["head.bias"]).all()


async def two_steps_take_turns(backend):
    """Each reads the weights that the other trains, as in a GAN."""
    a, b = lw.Tensor.parameter([0.0]), lw.Tensor.parameter([8.0])
    steps = [lw.compile_step(lambda: (a - b) ** 2, SGD([p], 0.25), backend) for p in (a, b)]
    assert [await step() for step in steps * 2] == [64, 16, 4, 1]
    for step in steps:
        await step.sync()
    assert (a.item(), b.item()) == (5, 5.5)


async def overlapping_work(backend):
    """No update is lost, and nor is an assignment in the middle of a step."""
    w = lw.Tensor.parameter([0.0])
    optimizer = SGD([w], 1)
    first, second = (lw.compile_step(lambda x: w * x, optimizer, backend) for _ in range(2))
    await asyncio.gather(*(step(-1.0) for step in [first, second] * 5), second.sync())
    await first.sync()
    assert (w.item(), optimizer.step_count) == (10, 10)
    pending = asyncio.ensure_future(first(-1.0))
    await asyncio.sleep(0)
    w.assign([100])
    loss = await pending
    await first.sync()
    assert (loss, w.item()) in [(-10, 100), (-100, 101)]


async def digits(packed, backend):
    """The accuracy on a fifth of the digits, after training on the rest, and the step's report."""
    lw.seed(0)
    rows = lw.rng().permutation(np.loadtxt(io.BytesIO(gzip.decompress(packed)), delimiter=","))
    x, y, held = rows[:, :64].reshape(-1, 1, 8, 8) / 16, rows[:, 64].astype(int), len(rows) // 5
    network, schedule = cnn(), WarmupCosine(0.01, 20, 300)
    optimizer = AdamW(network.parameters(), AdamWConfig(weight_decay=0.01))
    async with lw.compile_step(lambda x, y: nn.cross_entropy(network(x), y), optimizer, backend) as step:
        for i in range(schedule.steps):
            optimizer.set_learning_rate(schedule(i))
            chosen = lw.rng().integers(held, len(rows), 32)
            await step(x[chosen], y[chosen])
    return (network.eval()(x[:held].astype(np.float32)).argmax(1) == y[:held]).mean().item(), step.report


async def fine_tune(data, photos, backend):
    """MobileNet with a new head and its last convolution learns to tell `photos` apart, from shifted copies.

    Gives the saved file, new copies with their classes and the eager network's scores, and the report.
    """
    lw.seed(0)
    body = nn.Pretrained(lw.load(data), "MobilenetV1/Logits/AvgPool_1a/AvgPool", train="*Conv2d_13_*")
    network, before = (
        nn.Sequential(body, lambda x: x.flatten(1), nn.Linear(256, len(photos))),
        body.state_dict(),
    )

    def batch(size):
        classes = lw.rng().integers(len(photos), size=size)
        shifted = [np.roll(photos[i], lw.rng().integers(-60, 60, 2), (0, 1)) for i in classes]
        return np.float32(shifted) / 127.5 - 1, classes

    optimizer = AdamW(network.parameters(), AdamWConfig(lr=0.003))
    async with lw.compile_step(lambda x, y: nn.cross_entropy(network(x), y), optimizer, backend) as step:
        for _ in range(25):
            await step(*batch(6))
    changed = {name for name, array in body.state_dict().items() if (array != before[name]).any()}
    assert changed == {name for name in before if "Conv2d_13_" in name} != set()
    x, y = batch(12)
    lw.trace(network, x[:1]).save("tuned.tflite")
    return lw.load("tuned.tflite").file, x, y, network(x).numpy(), step.report
