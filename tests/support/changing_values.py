"""Losses that read a value which changes, in each way that Python has. They are checked in CPython and in a page."""

import argparse
import dataclasses
import enum
import functools
import itertools
import math
import operator
import random
import types
import warnings
from collections import ChainMap, defaultdict, deque
from typing import NamedTuple
from unittest import TestCase

import numpy as np

import litewebnn as lw
from litewebnn import nn
from litewebnn.optim import SGD

raises = TestCase().assertRaisesRegex  # a page has no pytest
BETA = 1.0


def helper():
    return BETA


def attribute(make, read=lambda cfg: cfg.beta):
    def case():
        cfg = make()
        cfg.beta = 1.0
        return lambda: read(cfg), functools.partial(setattr, cfg, "beta")

    return case


def item(make, key, read=None):
    def case():
        cfg = make()
        cfg[key] = 1.0
        return (lambda: read(cfg)) if read else (lambda: cfg[key]), functools.partial(
            operator.setitem, cfg, key
        )

    return case


def a_global(read):
    def case():
        globals()["BETA"] = 1.0
        return read, functools.partial(operator.setitem, globals(), "BETA")

    return case


class Plain:
    def method(self):
        return self.beta

    __call__ = __float__ = method
    doubled = property(lambda self: 2 * self.beta)

    @classmethod
    def of_class(cls):
        return cls.beta

    @staticmethod
    def static():
        return BETA


class Child(Plain):
    def method(self):
        return super().method()


class Slotted:
    __slots__ = ("beta",)


@dataclasses.dataclass
class Data:
    beta: float = 0.0


class Dotted(dict):
    __getattr__, __setattr__ = dict.__getitem__, dict.__setitem__


class Made:
    def __init__(self):
        self.value = BETA


class Pair(NamedTuple):
    first: object
    second: object = None


class Layer(nn.Module):
    def forward(self):
        return self.beta


def closure():
    beta = 1.0

    def change(value):
        nonlocal beta
        beta = value

    return lambda: sum(beta for _ in range(1)), change


def shadowed():
    cfg = type("Fresh", (), {"beta": 1.0})()
    return lambda: cfg.beta, functools.partial(setattr, cfg, "beta")


def bound(wrap):
    def case():
        cfg = Child()
        cfg.beta = 1.0
        return wrap(cfg), functools.partial(setattr, cfg, "beta")

    return case


def matched(cfg):
    match cfg:
        case Data(beta=beta):
            return beta


def imported():
    from support.changing_values import BETA

    return BETA


def subclass():
    return type("Fresh", (Plain,), {})


def through_modules():
    outer = nn.Sequential(Layer())
    outer[0].beta = 1.0
    return lambda: outer.modules()[-1](), functools.partial(setattr, outer[0], "beta")


class Schedule(enum.Enum):
    LINEAR = 1

    def weight(self):
        return BETA


class Log:
    def append(self, _):
        return self.beta


READS = {
    "namespace": attribute(types.SimpleNamespace),
    "arguments": attribute(argparse.Namespace),
    "instance": attribute(Plain),
    "slot": attribute(Slotted),
    "dataclass": attribute(Data),
    "dict with dots": attribute(Dotted),
    "module": attribute(lambda: types.ModuleType("settings")),
    "function's attribute": attribute(lambda: lambda: None),
    "class attribute": attribute(subclass, lambda kind: kind().beta),
    "class method": attribute(subclass, lambda kind: kind.of_class()),
    "hidden class attribute": shadowed,
    "property": attribute(Plain, lambda cfg: cfg.doubled / 2),
    "method": attribute(Child, lambda cfg: cfg.method()),
    "special method": attribute(Plain, float),
    "branch": attribute(Plain, lambda cfg: 1 if cfg.beta < 2 else 10 if cfg.beta > 5 else 3),
    "layer": attribute(Layer, lambda layer: layer()),
    "bound method": bound(lambda cfg: cfg.method),
    "callable": bound(lambda cfg: cfg),
    "partial": bound(lambda cfg: functools.partial(Plain.method, cfg)),
    "default": bound(lambda cfg: lambda cfg=cfg: cfg.beta),
    "keyword default": bound(lambda cfg: lambda *, cfg=cfg: cfg.beta),
    "named tuple": bound(lambda cfg: lambda pair=Pair([cfg]): pair.first[0].beta),  # noqa: B008
    "closure": closure,
    "global": a_global(lambda: BETA),
    "helper": a_global(lambda: helper()),
    "generator expression": a_global(lambda: sum(BETA for _ in range(1))),
    "static method": a_global(lambda: Plain.static()),
    "constructor": a_global(lambda: Made().value),
    "dict": item(dict, "beta"),
    "dict's get": item(lambda: defaultdict(float), "beta", lambda cfg: cfg.get("beta")),
    "list": item(lambda: [0], 0),
    "deque": item(lambda: deque([0]), 0),
    "array": item(lambda: np.zeros(1), 0, lambda array: array),
    "array's sum": item(lambda: np.zeros(5), 3, lambda array: np.sum(array[1:])),
    "layer among modules": through_modules,
    "enum's method": a_global(lambda: Schedule.LINEAR.weight()),
    "vectorized": a_global(lambda scaled=np.vectorize(lambda a: a * BETA): scaled(1.0)),  # noqa: B008
    "own append": attribute(Log, lambda log: log.append(0)),
    "getattr": attribute(Plain, lambda cfg: getattr(cfg, "BETA".lower())),
    "vars": attribute(Plain, lambda cfg: cfg.__dict__["beta"]),
    "asdict": attribute(Data, lambda cfg: dataclasses.asdict(cfg)["beta"]),
    "attrgetter": attribute(Plain, lambda cfg: operator.attrgetter("beta")(cfg)),
    "match": attribute(Data, matched),
    "import": a_global(imported),
    "eval": a_global(lambda: eval("BETA")),
    "chain map": item(ChainMap, "beta"),
    "bytes": item(lambda: [0], 0, lambda cfg: bytearray([int(cfg[0])])[0]),
    "large array": item(lambda: np.zeros(1 << 20), 7, lambda array: array[7]),
    "long list": item(lambda: [0] * 20_000, 7),
    "array of objects": item(lambda: np.zeros(1, object), 0),
}
"""Each makes a function that gives the value, and one that changes it."""


async def follows(name, backend):
    read, change = READS[name]()
    w, runs, losses, reports = lw.Tensor.parameter([0.0]), [], [], []

    def loss():
        runs.append(1)
        return ((w + 1) * read()).sum()

    async with lw.compile_step(loss, SGD([w], 1), backend) as step:
        for beta in None, None, 10.0, None, 3.0, None:
            if beta:
                change(beta)
            losses.append(await step())
            reports.append(step.report)
    assert (losses, w.item()) == ([1, 0, -10, -110, -63, -72], -28), (name, losses)
    assert (len(runs), len({*map(id, reports)})) == (6, 2), name


def counting():
    count = 0

    def following():
        nonlocal count
        count += 1
        return count

    return following


def own(make, draw):
    def case():
        source = make(0)
        return lambda: draw(source)

    return case


NOISE = {
    "lw.rng": own(lw.seed, lambda _: lw.rng().normal(size=2)),
    "np.random": own(np.random.seed, lambda _: np.random.randn(2)),  # noqa: NPY002
    "random": own(random.seed, lambda _: random.gauss(0, 1)),
    "Generator": own(np.random.default_rng, lambda source: source.normal(size=2)),
    "RandomState": own(np.random.RandomState, lambda source: source.rand()),
    "Random": own(random.Random, lambda source: source.random()),
    "coin": own(random.Random, lambda source: 1 + (source.random() < 0.3)),
    "iterator": own(itertools.count, next),
    "generator": own(lambda _: (i * i for i in range(99)), next),
    "queue": own(lambda _: [*range(99)], list.pop),
    "counter": counting,
}


async def draws_anew(name, backend):
    """The same numbers as eager code draws, and on one compile after the first."""
    eager = NOISE[name]()
    expected = [np.sum(eager()) for _ in range(8)]
    draw, w, reports = NOISE[name](), lw.Tensor.parameter([1.0]), []
    step = lw.compile_step(lambda: (w * draw()).sum(), SGD([w], 1e-20), backend)
    for value in expected:
        assert abs(await step() - value) < 1e-5, name
        reports.append(step.report)
    assert len({*map(id, reports)}) == 2, name


async def follows_them_all(backend):
    with warnings.catch_warnings(action="error"):
        for name in READS:
            await follows(name, backend)
        for name in NOISE:
            await draws_anew(name, backend)


def copied(a, b):
    array = np.zeros(2)
    array[:] = a
    return array


LOSING = {
    "asarray of one": lambda a, b: np.asarray(a * 2),
    "array of a parameter": lambda a, b: np.array(a),
    "sum of scalars": lambda a, b: np.sum([a.sum(), b.sum()]),
    "sum of vectors": lambda a, b: np.sum([a, b], axis=0),
    "sum of one": lambda a, b: np.sum([a]),
    "mean of a tuple": lambda a, b: np.mean((a * 2, b * 2)),
    "norm": lambda a, b: np.linalg.norm([a, b]),
    "average": lambda a, b: np.average([a.sum(), 1.0], weights=[1, 2]),
    "array": lambda a, b: np.array([a, b]),
    "array of scalars": lambda a, b: np.array([a.sum(), b.sum()]),
    "asarray": lambda a, b: np.asarray([x * x for x in (a, b)]),
    "nested": lambda a, b: np.array([[np.ones(2)], [a]]),
    "float32": lambda a, b: np.float32([a, b]),
    "ufunc": lambda a, b: np.exp([a, b]),
    "reduce": lambda a, b: np.add.reduce([a, b]),
    "dot": lambda a, b: np.dot([a.sum(), b.sum()], [1, 2]),
    "operator": lambda a, b: np.ones(2) * [a, b],
    "method": lambda a, b: np.ones(2).dot(a),
    "stack of lists": lambda a, b: np.stack([[a, b], [b, a]]),
    "split": lambda a, b: np.split(a, 2)[0],
    "meshgrid": lambda a, b: np.meshgrid(a, b)[0],
    "full_like": lambda a, b: np.full_like(a, b.sum()),
    "full": lambda a, b: np.full(2, b.sum()),
    "copyto": lambda a, b: np.copyto(np.zeros(2), a),
    "slice stored": copied,
    "pad": lambda a, b: np.pad(np.ones(2), 1, constant_values=a.sum()),
    "from_array": lambda a, b: lw.Tensor.from_array([a, b]),
}


def no_gradient_is_lost(name):
    a, b = lw.Tensor.parameter([1.0, 2.0]), lw.Tensor.parameter([3.0, 4.0])
    with raises(lw.AutogradError, "detach"):
        LOSING[name](a, b)
    LOSING[name](a.detach(), b.detach())
    with lw.no_grad():
        LOSING[name](a, b)


def tensors_can_be_read():
    a, b = lw.Tensor.parameter([1.0, 2.0]), lw.Tensor.parameter([3.0, 4.0])
    assert (a * 2).numpy().tolist() == np.asarray((a * 2).detach()).tolist() == [2, 4]
    assert float(a.sum()) == 3 and f"{a.sum():.1f}" == "%.1f" % a.sum() == "3.0"  # noqa: UP031
    assert math.isfinite(a.sum()) and math.log(a[0]) == 0
    assert sum(map(float, (a.sum(), b.sum()))) == math.fsum([a.sum(), b.sum()]) == 10
    assert np.allclose(a, [1, 2]) and np.zeros_like(a).tolist() == [0, 0]
    assert lw.Tensor.from_array(a).tolist() == lw.Parameter(a).tolist() == [1, 2]
    losses, history = [a.sum(), b.sum()], np.zeros(2)
    for i, loss in enumerate(losses):
        loss.backward()
        history[i] = loss
    assert np.mean(losses) == history.mean() == 5


async def keeps_every_gradient():
    for name in LOSING:
        no_gradient_is_lost(name)
    tensors_can_be_read()
