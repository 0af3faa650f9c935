"""Layers, losses and buffers: beside PyTorch's, and in what a compiled step does with them."""

import copy
import pickle

import numpy as np
import pytest
import torch

import litewebnn as lw
from litewebnn import Tensor, nn
from litewebnn.optim import SGD, AdamW
from support.layer_cases import CASES, batches, history, network
from support.oracle import LiteRt
from support.torch_layers import assert_follows, expected

X = np.float32([[1, 2], [3, 6]])


@pytest.mark.parametrize("backend", [None, "numpy"])
@pytest.mark.parametrize("name", CASES)
async def test_steps_follow_pytorch(name, backend):
    weights, theirs = expected(name)
    assert_follows(await history(name, weights, backend), theirs)


@pytest.mark.parametrize("name", CASES)
def test_initial_weights_are_in_pytorchs_ranges(name):
    lw.seed(0)
    ours = network(CASES[name], nn, nn, Tensor).state_dict()
    for key, theirs in expected(name)[0].items():
        if theirs.size > 1 and np.ptp(theirs) == 0:
            np.testing.assert_array_equal(ours[key], theirs, key)
        elif theirs.size >= 24:
            assert abs(ours[key]).max() == pytest.approx(abs(theirs).max(), rel=0.25), key


@pytest.mark.parametrize(
    "name", ["a cnn", "other norms", "sequences", "pools", "activations", "an lstm", "a long gru"]
)
def test_a_saved_network_gives_pytorchs_outputs_in_litert(name):
    ours, (_, (_, trained, outputs)) = network(CASES[name], nn, nn, Tensor).eval(), expected(name)
    ours.load_state_dict(trained)
    batch = batches(CASES[name])[0]
    assert_follows(LiteRt(lw.trace(lambda x: ours(x)[1], *batch).to_bytes()).run(batch), outputs)


def test_images_with_their_channels_last():
    x = np.random.default_rng(0).normal(size=(2, 3, 5, 6)).astype(np.float32)
    for kind, *args in (
        (nn.BatchNorm2d, 3),
        (nn.AvgPool2d, 3, 2, 1, True),
        (nn.AdaptiveAvgPool2d, 4),
        (nn.AdaptiveMaxPool2d, 4),
    ):
        last = kind(*args, layout="nhwc")(x.transpose(0, 2, 3, 1)).permute(0, 3, 1, 2)
        np.testing.assert_allclose(last.numpy(), kind(*args)(x).numpy(), atol=1e-6)


def test_causal_attention_needs_no_mask():
    layer, x = nn.MultiheadAttention(2, 1), X[:, None]
    masked, weights = layer(x, x, x, attn_mask=[[False, True], [False, False]], need_weights=False)
    assert weights is None and layer(x, x, x, is_causal=True)[0].tolist() == masked.tolist()


def test_keywords_have_their_other_names():
    assert (
        nn.Linear(inputs=2, outputs=3).in_features
        == nn.Conv2d(inputs=2, outputs=3, kernel_size=1).in_channels
    )
    assert nn.Embedding(count=3, width=2).weight.shape == (3, *nn.LayerNorm(width=2).weight.shape)


def test_loading_what_fits():
    layers, theirs = (
        nn.Sequential(nn.BatchNorm1d(2), nn.Linear(2, 1)),
        torch.nn.Sequential(torch.nn.BatchNorm1d(2)),
    )
    weights = {"0.running_mean": [1, 2], "0.bias": [3, 4], "head": [5]}
    missing, unexpected = found = layers.load_state_dict(weights, strict=False)
    assert missing == found.missing_keys == ["0.weight", "0.running_var", "1.weight", "1.bias"]
    assert unexpected == found.unexpected_keys == ["head"] and layers[0].running_mean.tolist() == [1, 2]
    with pytest.raises(lw.ShapeError, match=r"'0.running_var': \[1\] doesn't fit a buffer of \[2\]"):
        layers.load_state_dict({"0.bias": [0, 0], "0.running_var": [1]}, strict=False)
    theirs.load_state_dict({name: torch.tensor(x) for name, x in layers[:1].state_dict().items()})
    assert theirs[0].bias.tolist() == [3, 4]


async def test_a_step_guards_its_buffers():
    norm, runs = nn.BatchNorm1d(2, momentum=0.5), []
    step = lw.compile_step(lambda x: runs.append(1) or norm(x).sum(), SGD(norm.parameters(), 1e-9))
    await step(X)
    with pytest.raises(lw.AutogradError, match=r"await step\.sync"):
        norm.running_mean.numpy()
    with pytest.raises(lw.AutogradError, match="loss is nan"):
        await step(X * np.nan)
    await step(X)
    norm.running_var = np.float32([7, 7])
    norm.eval()
    assert await step(X) == pytest.approx(((X - [1.5, 3]) / 7**0.5).sum(), rel=1e-5)
    await step.sync()
    assert (norm.running_mean.tolist(), norm.num_batches_tracked.item(), len(runs)) == ([1.5, 3], 2, 4)


class Counter(nn.Module):
    def __init__(self):
        self.w, self.seen, self.ids = nn.Parameter([1.0, 2.0]), nn.Buffer(0), nn.Buffer([1])

    def forward(self):
        self.seen = self.seen + 1
        return self.w[self.ids].sum() * 0 + self.w[self.ids].detach() * self.seen


@pytest.mark.parametrize(("static", "traces"), [(False, 4), (True, 2)])
async def test_a_step_follows_a_buffer_that_it_only_reads(static, traces):
    counter, runs = Counter(), []
    async with lw.compile_step(lambda: runs.append(1) or counter(), SGD([counter.w]), static=static) as step:
        losses = [await step(), await step()]
        for place in 0, 1:
            counter.ids.assign([place])
            losses.append(await step())
    assert (losses, len(runs)) == ([2, 4, 3, 8], traces)
    for twin in copy.deepcopy(counter), pickle.loads(pickle.dumps(counter)):
        assert twin().item() == 10 and counter.seen.item() == 4


async def test_a_tensor_that_is_kept_outside_a_buffer_is_refused_at_once():
    class Norm(nn.Module):
        def __init__(self):
            self.w, self.mean = nn.Parameter([1.0]), Tensor.zeros([2])

        def forward(self, x):
            self.mean = 0.9 * self.mean + 0.1 * x.mean(0)
            return (self.w * x).sum()

    norm, log = Norm(), []
    for loss, words in (
        (norm, r"in Norm\.mean.*register_buffer"),
        (lambda x: log.append(x * 2) or norm.w, "return loss,"),
    ):
        with pytest.raises(lw.AutogradError, match=words):
            await lw.compile_step(loss, SGD([norm.w]))(X)
    assert (norm.mean.tolist(), norm.w.item()) == ([0, 0], 1)


async def test_a_step_gives_what_its_function_does():
    w = nn.Parameter([2.0])
    step = lw.compile_step(
        lambda x: {"right": x > 2, "loss": (w * x).sum(), "more": (w, x.argmax())}, SGD([w], 1)
    )
    given = await step(X)
    np.testing.assert_equal(given, {"right": X > 2, "loss": 24, "more": ([2], 3)})
    assert (type(given["loss"]), given["right"].dtype) == (float, bool)
    with pytest.raises(lw.AutogradError, match="only tensors, not 'text'"):
        await lw.compile_step(lambda: (w, "text"), SGD([w]))()


def test_batches():
    x, y = np.arange(10).reshape(5, 2), [0, 2, 4, 6, 8]

    def order(**options):
        found = [*lw.batches(x, y, batch_size=2, **options)]
        assert all((rows[:, 0] == labels).all() for rows, labels in found)
        return [labels.tolist() for _, labels in found]

    assert order(shuffle=False) == [[0, 2], [4, 6], [8]]
    assert (
        order(seed=1) == order(seed=1) != order(seed=2) and order(seed=1, drop_last=True) == order(seed=1)[:2]
    )
    lw.seed(0)
    first, second = order(), order()
    lw.seed(0)
    assert first == order() != second and sorted(np.concatenate(second)) == y


@pytest.mark.parametrize(
    ("mistake", "kind", "words"),
    [
        (lambda: lw.batches(X, [1], batch_size=1), lw.ShapeError, r"one length, not \[\[2, 2\], \[1\]\]"),
        (lambda: lw.batches(X, batch_size=0), lw.ArgumentError, "batch_size"),
        (
            lambda: nn.BatchNorm2d(3)(X),
            lw.ShapeError,
            r"BatchNorm2d takes \[batch, 3, height, width\], not \[2, 2\]",
        ),
        (lambda: nn.BatchNorm1d(2)(X[:1]), lw.ShapeError, "no variance"),
        (lambda: lw.trace(lambda x: nn.BatchNorm1d(2)(x), X), lw.AutogradError, "call eval"),
        (lambda: nn.GroupNorm(2, 3), lw.ShapeError, "don't divide"),
        (lambda: nn.RMSNorm(3)(X), lw.ShapeError, r"last axes of \[3\]"),
        (lambda: nn.MaxPool2d(2, padding=2), lw.ShapeError, "half the window"),
        (lambda: nn.Conv1d(1, 1, 3, 2, "same"), lw.ArgumentError, "with no stride"),
        (lambda: nn.LSTM(2, 3)(X), lw.ShapeError, r"LSTM takes \[time, batch, 2\]"),
        (lambda: nn.LSTM(2, 3)(X[None], X), lw.ArgumentError, "a pair"),
        (lambda: nn.GRU(2, 3)(X[None], X), lw.ShapeError, r"\[1, 2, 3\], not \[2, 2\]"),
        (
            lambda: nn.MultiheadAttention(2, 1)(*[X[None]] * 3, attn_mask=X),
            lw.ShapeError,
            "attn_mask must be",
        ),
        (lambda: nn.mse_loss(X[:, :1], X[:, 0]), lw.ShapeError, "reshape one"),
        (lambda: nn.cross_entropy(X, [0, -1]), lw.AutogradError, "id -1 is out of range"),
        (lambda: nn.cross_entropy(X, [0, 1], label_smoothing=2), lw.ArgumentError, "label_smoothing"),
        (lambda: nn.Linear(inputs=1, in_features=1, outputs=1), lw.ArgumentError, "just one"),
        (lambda: nn.Buffer(0).assign(0.5), lw.DTypeError, "doesn't fit"),
        (lambda: SGD([nn.Parameter(1)], nesterov=True), lw.AutogradError, "needs a momentum"),
        (
            lambda: AdamW([nn.Parameter(1)], lw.optim.AdamWConfig(), lr=1),
            lw.AutogradError,
            "or else keywords",
        ),
    ],
)
def test_mistakes(mistake, kind, words):
    with pytest.raises(kind, match=words):
        mistake()
