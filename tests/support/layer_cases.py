"""Layers, losses and optimizers that are written once, for our `nn` and for PyTorch's. A page runs them too."""

from typing import Any, NamedTuple

import numpy as np

import litewebnn as lw

STEPS = 3
RANDOM = np.random.default_rng(0)


class Case(NamedTuple):
    """`call` takes the losses' namespace, the layers, an input that trains, and the `others`."""

    layers: Any
    shape: tuple
    call: Any = lambda F, layers, x: [layer(x) for layer in layers]
    others: tuple = ()
    optimizer: Any = lambda optim, params: optim.SGD(params, 0.1, momentum=0.9)


def normal(*shape):
    return RANDOM.normal(size=shape).astype(np.float32)


def hidden(*shape):
    """A mask that leaves the first key."""
    return (RANDOM.random(shape) < 0.4) & (np.arange(shape[-1]) > 0)


def by_hand(nn, zeros):
    class Smoother(nn.Module):
        def __init__(self):
            super().__init__()
            for name in "mean", "total", "last":
                self.register_buffer(name, zeros(3))
            self.register_buffer("scratch", zeros(3) + 1, persistent=False)

        def forward(self, x):
            now, before = x.detach().mean(0), self.last
            if self.training:
                self.mean = 0.9 * self.mean + 0.1 * now
                self.last = now
                self.total.mul_(0.5).add_(now)
                self.scratch += 1
            return (x - self.mean) * (before + self.total + self.scratch)

    return Smoother()


def twice(F, layers, x):
    return [layers[0](layers[0](x) * x)]


def with_states(F, layers, x, h, c):
    (y, (h, c)), (z, last) = layers[0](x, (h + x.mean(), c - x.mean())), layers[1](x, h + x.mean())
    return [y, h, c, z, last]


def attending(F, layers, x, keys, padding, mask, scores):
    return [
        *layers[0](x, x, x, key_padding_mask=padding, attn_mask=mask),
        *layers[1](x, keys, keys[..., :2], attn_mask=scores, average_attn_weights=False),
    ]


def regression(F, layers, x, y, shares, weights):
    bce = F.binary_cross_entropy_with_logits
    return [
        *(loss(x, y, reduction=how) for loss in (F.mse_loss, F.l1_loss) for how in ("mean", "sum", "none")),
        bce(x * 60, shares) / 60,
        bce(x, shares, weights, reduction="none", pos_weight=weights * 2),
    ]


def classification(F, layers, x, ids, shares, weights):
    return [
        F.cross_entropy(x, ids),
        F.cross_entropy(x, ids, reduction="none", label_smoothing=0.2),
        F.cross_entropy(x, ids, weight=weights, label_smoothing=0.1),
        F.cross_entropy(x, abs(ids) * (ids >= 0), reduction="sum", ignore_index=2),
        F.cross_entropy(x, shares, weight=weights, label_smoothing=0.1),
    ]


def optimizing(make):
    return Case(lambda nn, _: [nn.Linear(in_features=3, out_features=2)], (4, 3), optimizer=make)


SHARES, WEIGHTS = np.float32(RANDOM.dirichlet([1] * 3, 5)), np.float32([0.5, 1, 2])
CASES = {
    "batch norms of rows": Case(
        lambda nn, _: [
            nn.BatchNorm1d(3),
            nn.BatchNorm1d(3, momentum=None, affine=False),
            nn.BatchNorm1d(3, 0.1, track_running_stats=False),
            nn.Sequential(nn.Flatten(), nn.BatchNorm1d(6)),
        ],
        (4, 3, 2),
    ),
    "a batch norm that is called twice": Case(
        lambda nn, _: [nn.BatchNorm2d(2, momentum=0.3)], (2, 2, 3, 2), twice
    ),
    "buffers by hand": Case(lambda nn, zeros: [by_hand(nn, zeros)], (4, 3)),
    "a cnn": Case(
        lambda nn, _: [
            nn.Sequential(
                *(nn.Conv2d(2, 4, 3, padding=1), nn.BatchNorm2d(4), nn.ReLU(inplace=True), nn.MaxPool2d(2)),
                *(
                    nn.Conv2d(4, 8, 3, 2, 1, bias=False),
                    nn.BatchNorm2d(8),
                    nn.ReLU(),
                    nn.AdaptiveAvgPool2d(1),
                ),
                *(nn.Flatten(), nn.Identity(), nn.Linear(8, 2)),
            )
        ],
        (8, 2, 7, 6),
    ),
    "other norms": Case(
        lambda nn, _: [
            *(
                nn.GroupNorm(2, 4),
                nn.GroupNorm(4, 4, 0.1, affine=False),
                nn.RMSNorm(3),
                nn.RMSNorm([2, 3], 0.1),
            ),
            *(nn.LayerNorm([2, 3], bias=False), nn.LayerNorm(3, elementwise_affine=False)),
        ],
        (2, 4, 2, 3),
    ),
    "sequences": Case(
        lambda nn, _: [
            *(nn.Conv1d(2, 4, 3, 2, 1, 2, groups=2), nn.Conv1d(2, 1, 3, padding="same", bias=False)),
            *(nn.MaxPool1d(2), nn.AvgPool1d(3, 2, 1), nn.AdaptiveAvgPool1d(3), nn.AdaptiveMaxPool1d(1)),
        ],
        (2, 2, 7),
    ),
    "transposed convolutions": Case(
        lambda nn, _: [
            nn.ConvTranspose2d(2, 3, 2, 2),
            nn.ConvTranspose2d(2, 4, 3, (2, 3), 1, (1, 0), 2, True, 2),
        ],
        (2, 2, 3, 4),
    ),
    "pools": Case(
        lambda nn, _: [
            *(
                nn.MaxPool2d(3, 2, 1),
                nn.MaxPool2d(2, padding=1, ceil_mode=True),
                nn.MaxPool2d((2, 3), dilation=2),
            ),
            *(
                nn.AvgPool2d(2),
                nn.AvgPool2d(3, 2, 1, ceil_mode=True),
                nn.AvgPool2d(3, 2, 1, count_include_pad=False),
            ),
            *(nn.AdaptiveAvgPool2d((1, 3)), nn.AdaptiveAvgPool2d((3, 4)), nn.AdaptiveMaxPool2d((3, 2))),
        ],
        (2, 2, 5, 6),
    ),
    "activations": Case(
        lambda nn, _: [
            *(
                getattr(nn, name)()
                for name in "ReLU ReLU6 Sigmoid Tanh SiLU Mish Hardswish Hardsigmoid".split()
            ),
            *(getattr(nn, name)() for name in "Softplus LeakyReLU PReLU ELU GELU".split()),
            *(nn.Softplus(2), nn.LeakyReLU(0.2), nn.PReLU(3, 0.1), nn.ELU(0.5), nn.GELU("tanh")),
            *(nn.Softmax(1), nn.LogSoftmax(dim=-1), nn.Flatten(0, 1)),
        ],
        (2, 3, 8),
        lambda F, layers, x: [layer(x * 4) / 4 for layer in layers],
    ),
    "an lstm": Case(
        lambda nn, _: [nn.LSTM(3, 4, batch_first=True)],
        (2, 5, 3),
        lambda F, layers, x: [layers[0](x)[0][:, -1]],
    ),
    "recurrence in layers and both ways": Case(
        lambda nn, _: [nn.LSTM(2, 3, 2, bidirectional=True), nn.GRU(2, 3, 2, bidirectional=True)],
        (2, 2, 2),
        with_states,
        (normal(4, 2, 3), normal(4, 2, 3)),
    ),
    "a long gru": Case(
        lambda nn, _: [nn.GRU(2, 3, bias=False)], (70, 2, 2), lambda F, layers, x: layers[0](x)
    ),
    "attention": Case(
        lambda nn, _: [
            nn.MultiheadAttention(4, 2),
            nn.MultiheadAttention(4, 2, 0, False, kdim=3, vdim=2, batch_first=True),
        ],
        (3, 2, 4),
        attending,
        (normal(3, 5, 3), hidden(2, 3), hidden(3, 3), normal(6, 2, 5)),
    ),
    "embeddings": Case(
        lambda nn, _: [nn.Embedding(5, 2, padding_idx=1), nn.Embedding(3000, 2)],
        (2,),
        lambda F, layers, x, few, many: [layers[0](few) * x, layers[1](many) * x],
        (RANDOM.integers(5, size=(2, 6)), RANDOM.integers(100, size=(3, 400)) * 30 + 29),
    ),
    "regression": Case(lambda nn, _: [], (5, 3), regression, (normal(5, 3), SHARES, WEIGHTS)),
    "classification": Case(
        lambda nn, _: [], (5, 3), classification, (np.array([0, -100, 2, 1, 2]), SHARES, WEIGHTS)
    ),
    "sgd with decay": optimizing(lambda optim, p: optim.SGD(p, lr=0.1, weight_decay=0.3)),
    "sgd with momentum and decay": optimizing(lambda optim, p: optim.SGD(p, 0.1, 0.8, weight_decay=0.3)),
    "nesterov": optimizing(lambda optim, p: optim.SGD(p, 0.1, momentum=0.8, weight_decay=0.3, nesterov=True)),
    "adamw by default": optimizing(lambda optim, p: optim.AdamW(p, 0.1)),
    "adamw": optimizing(
        lambda optim, p: optim.AdamW(p, lr=0.1, betas=(0.7, 0.9), eps=1e-3, weight_decay=0.5)
    ),
}


def network(case, nn, F, tensor):
    """`tensor` makes one of an array. The network gives its loss and its outputs."""

    class Network(nn.Module):
        def __init__(self):
            super().__init__()
            self.offset = nn.Parameter(tensor(np.zeros(case.shape, np.float32)))
            self.layers = nn.ModuleList(case.layers(nn, lambda size: tensor(np.zeros(size, np.float32))))

        def forward(self, x, *others):
            outputs = [*case.call(F, self.layers, x + self.offset, *others)]
            mixes = (np.random.default_rng(1).normal(size=y.shape).astype(np.float32) for y in outputs)
            return sum((y * tensor(mix)).sum() / mix.size**0.5 for y, mix in zip(outputs, mixes)), outputs

    return Network()


def batches(case):
    random = np.random.default_rng(2)
    return [(np.float32(random.normal(0.5, 1, case.shape)), *case.others) for _ in range(STEPS)]


async def history(name, weights, backend):
    """What each step gives, the state after them, and what eval mode then gives. No backend is eager."""
    case, given = CASES[name], []
    ours = network(case, lw.nn, lw.nn, lw.Tensor)
    ours.load_state_dict(weights)
    optimizer = case.optimizer(lw.optim, ours.parameters())
    if backend:
        async with lw.compile_step(ours, optimizer, backend) as step:
            given = [await step(*batch) for batch in batches(case)]
        assert step.report.nodes[backend] == sum(step.report.nodes.values()), step.report
        session = await lw.trace(lambda *batch: ours.eval()(*batch)[1], *batches(case)[0]).compile(backend)
        inputs = (x.astype(info.dtype) for x, info in zip(batches(case)[0], session.inputs))
        return given, ours.state_dict(), [*(await session.run(*inputs)).values()]
    for batch in batches(case):
        optimizer.zero_grad()
        loss, outputs = ours(*batch)
        loss.backward()
        optimizer.step()
        given.append((loss.item(), [y.numpy() for y in outputs]))
    return given, ours.state_dict(), [y.numpy() for y in ours.eval()(*batches(case)[0])[1]]
