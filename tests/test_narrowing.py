"""`weights=` keeps a layer wide where fewer bits would spoil its answers, and no other. LiteRT is the judge."""

from itertools import product

import numpy as np
import pytest

import litewebnn as lw
from litewebnn import nn
from litewebnn.loading import in_floats
from litewebnn.tflite import reader
from litewebnn.tflite.writer import narrowing
from support.oracle import LiteRt
from support.shared import shared

ALLOWED = {"int8": 0.05, "float16": 0.005}
MIXED = np.float32(10.0 ** np.resize([-4, 0, 4], 64))


def normal(*shape, mean=0.0, deviation=1.0):
    return np.float32(lw.rng().normal(mean, deviation, shape))


def changed(layer, weight, bias=lambda b: b):
    layer.weight.assign(weight(layer.weight.numpy()))
    if getattr(layer, "bias", None) is not None:
        layer.bias.assign(bias(layer.bias.numpy()))
    return layer


def norm(kind=nn.BatchNorm1d):
    """It takes its statistics from the one batch that it sees."""
    return kind(64, eps=1e-12, momentum=1.0)


def dense(*between):
    return [nn.Linear(64, 64), *between, nn.Linear(64, 16)]


def images(layer):
    return [layer, norm(nn.BatchNorm2d), nn.ReLU(), nn.Conv2d(64, 16, 1)]


def rescaled(first, second, factors, *between):
    """The second layer undoes the factors by which the first one's channels are scaled."""
    by_unit = changed(first, lambda w: (w.T * factors).T, lambda b: b * factors)
    return [by_unit, *between, changed(second, lambda w: (w.swapaxes(1, -1) / factors).swapaxes(1, -1))]


def cancelling(layer, mean):
    return changed(layer, lambda w: w, lambda b: b - mean * layer.weight.numpy().sum(1))


IDS = np.arange(64, dtype=np.int32)[:, None]
LAYERS = {
    "dense": lambda: (dense(norm(), nn.ReLU()), (256, 64)),
    "two dense layers": lambda: ([nn.Linear(64, 64), *dense(norm(), nn.ReLU())], (256, 64)),
    "norm after the activation": lambda: (dense(nn.ReLU(), nn.LeakyReLU(), norm()), (256, 64)),
    "layer norm and batch norm": lambda: (dense(nn.LayerNorm(64), norm()), (256, 64)),
    "norm along another axis": lambda: (
        [
            changed(nn.Linear(64, 64), lambda w: w - w.mean(1, keepdims=True) + 1 / 64),
            norm(),
            nn.Linear(64, 16),
        ],
        (4, 64, 64),
    ),
    "convolution": lambda: (images(nn.Conv2d(16, 64, 3)), (4, 16, 8, 8)),
    "grouped": lambda: (images(nn.Conv2d(16, 64, 3, groups=2)), (4, 16, 8, 8)),
    "depthwise": lambda: (images(nn.Conv2d(64, 64, 5, groups=64)), (4, 64, 9, 9)),
    "transposed": lambda: (images(nn.ConvTranspose2d(16, 64, 2, 2)), (4, 16, 4, 4)),
    "sequences": lambda: ([nn.Conv1d(16, 64, 3), norm(), nn.ReLU(), nn.Conv1d(64, 16, 1)], (4, 16, 40)),
}
FEATURES = [(0, 3e6), (0, 1e-5), (300, 1), (30, 1), (3e6, 1e4), (3, 0.01)]
"""Their means and their deviations."""

WEIGHTS = {
    "mixed features": lambda: (
        [changed(nn.Linear(64, 64), lambda w: w / MIXED / 100)],
        normal(64, 64) * MIXED * 100,
    ),
    "one large feature": lambda: (
        [changed(nn.Linear(64, 64), lambda w: w / [1e3, *[1] * 63])],
        normal(64, 64) * np.float32([1e3, *[1] * 63]),
    ),
    "mixed features, one unit": lambda: (
        [changed(nn.Linear(640, 1), lambda w: w / np.resize(MIXED, 640) / 100)],
        normal(64, 640) * np.resize(MIXED, 640) * 100,
    ),
    "mixed hidden units": lambda: (
        rescaled(nn.Linear(64, 64), nn.Linear(64, 64), MIXED / 100, nn.ReLU()),
        normal(64, 64),
    ),
    "mixed channels": lambda: (
        rescaled(nn.Conv2d(8, 64, 3), nn.Conv2d(64, 16, 1), MIXED / 100, nn.ReLU(), nn.MaxPool2d(2)),
        normal(2, 8, 8, 8),
    ),
    "mixed depthwise channels": lambda: (
        rescaled(nn.Conv2d(64, 64, 5, groups=64), nn.Conv2d(64, 16, 1), MIXED / 100),
        normal(2, 64, 8, 8),
    ),
    "mixed channels, flattened": lambda: (
        [
            changed(nn.Conv2d(8, 64, 3), lambda w: (w.T * MIXED).T, lambda b: b * MIXED),
            nn.Flatten(),
            changed(nn.Linear(256, 16), lambda w: w / MIXED.repeat(4)),
        ],
        normal(16, 8, 4, 4),
    ),
    "a mixed norm before": lambda: (
        [nn.Linear(64, 64), *rescaled(nn.LayerNorm(64), nn.Linear(64, 64), MIXED * 100)],
        normal(64, 64),
    ),
    "a shifting norm before": lambda: (
        [changed(nn.LayerNorm(64), lambda w: w, lambda b: b + 300), cancelling(nn.Linear(64, 64), 300)],
        normal(64, 64),
    ),
    "a bias that cancels": lambda: ([cancelling(nn.Linear(64, 64), 300)], normal(64, 64, mean=300)),
    "weights that cancel": lambda: (
        [changed(nn.Linear(64, 64), lambda w: w - w.mean(1, keepdims=True))],
        normal(64, 64, mean=300),
    ),
    "alike units before a norm": lambda: (
        [changed(nn.Linear(64, 64), lambda w: w + normal(64) * 30), nn.LayerNorm(64)],
        normal(64, 64),
    ),
    "tiny weights": lambda: ([changed(nn.Linear(64, 64, False), lambda w: w * 1e-22)], normal(64, 64)),
    "huge weights": lambda: ([changed(nn.Linear(64, 64), lambda w: w * 1e12)], normal(64, 64)),
    "a tiny embedding": lambda: ([nn.Embedding(64, 64, 1e-7), nn.LayerNorm(64, 1e-30)], IDS),
    "tiny rows of an embedding": lambda: (
        [changed(nn.Embedding(64, 64), lambda w: (w.T * MIXED).T / 1e4), nn.LayerNorm(64, 1e-30)],
        IDS,
    ),
    "mixed columns of an embedding": lambda: (
        [changed(nn.Embedding(64, 64), lambda w: w * MIXED), changed(nn.Linear(64, 16), lambda w: w / MIXED)],
        IDS,
    ),
    "a shifted embedding": lambda: (
        [changed(nn.Embedding(64, 64), lambda w: w + 300), nn.LayerNorm(64)],
        IDS,
    ),
}


def wide_weights(data):
    """The shapes of a file's float32 weights that are large enough to be narrowed."""
    constants = [x.data for x in reader.read(data).tensors[0] if x.kind == "FLOAT32" and x.data is not None]
    return [x.shape for x in constants if np.squeeze(x).ndim > 1 and x.size >= 1000]


def saved_rightly(layers, x, width):
    network = nn.Sequential(*layers)
    network(x)
    model = lw.trace(network, x)
    data = model.to_bytes(weights=width)
    (expected,), (actual,) = (LiteRt(file, "xnnpack").run([x]) for file in (model.to_bytes(), data))
    error = np.linalg.norm(np.float64(actual) - expected) / np.linalg.norm(np.float64(expected))
    assert error < ALLOWED[width]
    return data


@pytest.mark.parametrize("width", ALLOWED)
@pytest.mark.parametrize(("mean", "deviation"), FEATURES)
@pytest.mark.parametrize("name", LAYERS)
def test_raw_features_before_a_batch_norm(name, mean, deviation, width):
    lw.seed(0)
    layers, shape = LAYERS[name]()
    data = saved_rightly(layers, normal(*shape, mean=mean, deviation=deviation), width)
    assert not [shape for shape in wide_weights(data) if shape[0] == 16], "the last layer needs no more bits"


@pytest.mark.parametrize("width", ALLOWED)
@pytest.mark.parametrize("name", WEIGHTS)
def test_weights_of_odd_scales(name, width):
    lw.seed(0)
    saved_rightly(*WEIGHTS[name](), width)


@pytest.mark.parametrize("width", ALLOWED)
@pytest.mark.parametrize("name", LAYERS)
def test_ordinary_features_leave_nothing_wide(name, width):
    lw.seed(0)
    layers, shape = LAYERS[name]()
    assert not wide_weights(saved_rightly(layers, normal(*shape, mean=0.5), width))


@pytest.mark.parametrize("width", ALLOWED)
def test_dead_units_and_an_offset_of_the_outputs_leave_nothing_wide(width):
    lw.seed(0)
    alive = np.resize([1, 1, 1e-20], 64)
    layers = [
        changed(nn.Linear(64, 64), lambda w: (w.T * alive).T),
        nn.ReLU(),
        changed(nn.Linear(64, 64), lambda w: w * alive),
        lambda x: x.tanh() * 127.5 + 127.5,
    ]
    assert not wide_weights(saved_rightly(layers, normal(64, 64), width))


@pytest.mark.parametrize(
    ("name", "width"),
    [*product(["GPT", "mobilenet_v2_int8", "face_landmark"], ALLOWED), ("minilm_dynrange", "int8")],
)
def test_ordinary_models_are_narrowed_whole(name, width, monkeypatch):
    lw.seed(0)
    if name == "GPT":
        model = lw.trace(nn.GPT(65, 16, 64, 4, 2), np.zeros((1, 16), int))
    else:
        model = in_floats(lw.load(shared(f"models/{name}.tflite")))
    size = len(model.to_bytes(weights=width))
    monkeypatch.setattr(narrowing, "relative_error", lambda *_: 0)
    assert size == len(model.to_bytes(weights=width))
