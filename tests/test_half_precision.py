"""Training on a simulated NPU, which rounds every float32 that it reads or makes to float16."""

import numpy as np
import pytest

import litewebnn as lw
from litewebnn import nn, ops, passes
from litewebnn.backends.webnn.lower import lower
from litewebnn.backends.webnn.target import Target
from litewebnn.graph import Graph, Node, Operand
from litewebnn.graph.gradients import gradients
from litewebnn.graph.ir import evaluate
from litewebnn.graph.rewrite import substituted
from litewebnn.optim import SGD, AdamW
from support.derivative_cases import DIFFERENTIABLE, Case
from support.random_graphs import error

LEAST_NORMAL = 2.0**-14
RANDOM = np.random.default_rng(0)


def halved(array, flushes=False):
    if array.dtype != np.float32:
        return array
    with np.errstate(over="ignore"):
        rounded = array.astype(np.float16).astype(np.float32)
    return np.where(abs(rounded) < LEAST_NORMAL * flushes, np.float32(0), rounded)


def simulated(graph, feeds, flushes=False):
    """The outputs of the calls that WebNN gets. One that `flushes` has no subnormal numbers."""
    graph, _ = lower(passes.simplify(graph), Target.portable())
    values = {
        x: halved(np.asarray(feed, x.dtype), flushes) for x, feed in zip(graph.inputs, feeds, strict=True)
    }

    def value(x):
        return halved(x.evaluate(), flushes) if x.is_constant else values[x]

    for node in graph.work:
        results = evaluate(Node(node.op, node.mapped(lambda x: Operand.of(value(x))), node.types).outputs)
        values.update(zip(node.outputs, (halved(y, flushes) for y in results)))
    return [*map(value, graph.outputs)]


def exact(graph, feeds):
    given = {x: Operand.of(halved(np.asarray(feed, x.dtype))) for x, feed in zip(graph.inputs, feeds)}
    return evaluate(substituted(graph, given))


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_a_derivative_is_as_near_as_float16_lets_it_be(name):
    for seed in range(3):
        graph, feeds = Case(name, seed).gradient_graph("float32")
        assert max(map(error, simulated(graph, feeds), exact(graph, feeds))) < 0.02, seed


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_a_derivative_that_is_finite_at_zero_stays_so(name):
    case = Case(name, 0)
    graph, feeds = case.gradient_graph("float32")
    feeds[0] = 0 * feeds[0]
    for ours, theirs in zip(simulated(graph, feeds), exact(graph, feeds)):
        assert np.isfinite(ours[abs(theirs) < 1000]).all()


IDS = RANDOM.integers(4000, 4100, 1100).astype(np.int32)
LARGE = {
    "gelu": (ops.gelu, [0, 1e-7, -2e-4, 1e-3, 300, -300, 6e4]),
    "mean": (lambda x: x.reduce_mean() * 4096, np.ones(70_000)),
    "embedding": (lambda x, ids: x.gather(ids), np.ones((4100, 2)), IDS),
    "classes": (lambda x, ids: x.gather_elements(ids, axis=1), np.ones((9, 4100)), IDS[:9, None]),
}


@pytest.mark.parametrize("flushes", [False, True])
@pytest.mark.parametrize("name", LARGE)
def test_numbers_that_float16_lacks(name, flushes):
    function, *feeds = LARGE[name]
    inputs = [Operand(np.shape(x), np.dtype("int32" if i else "float32")) for i, x in enumerate(feeds)]
    y = function(*inputs)
    seed = Operand(*y.type)
    graph, feeds = Graph([*inputs, seed], gradients([y], [seed], inputs[:1])), [*feeds, np.ones(y.shape)]
    np.testing.assert_allclose(
        simulated(graph, feeds, flushes)[0], exact(graph, feeds)[0], rtol=2e-3, atol=1e-6
    )


@pytest.fixture(params=[False, True], ids=["subnormal", "flushing"])
def on_an_npu(request, monkeypatch):
    """Gives a function after which compiled steps are simulated."""

    async def run(self, inputs):
        return simulated(self._graph, inputs, request.param)

    return lambda: monkeypatch.setattr("litewebnn.runtime.compiled.Compiled.run", run)


async def test_adamw_moves_by_its_rate_however_small_a_gradient(on_an_npu):
    on_an_npu()
    w = nn.Parameter(np.zeros(5, np.float32))
    async with lw.compile_step(lambda g: (w * g).sum(), AdamW([w], lr=0.01)) as step:
        for _ in range(3):
            await step([0, 3e-3, -0.02, 1, -30])
    np.testing.assert_allclose(
        w.numpy(), [0, -0.03, 0.03, -0.03, 0.03], rtol=0.05
    )  # 0.02² / 1000 has three bits


@pytest.mark.parametrize(
    "optimizer", [lambda p: AdamW(p, lr=0.01), lambda p: SGD(p, 0.1, 0.9, weight_decay=1e-4)]
)
async def test_a_network_learns_as_in_float32(on_an_npu, optimizer):
    async def losses():
        lw.seed(0)
        network = nn.Sequential(
            nn.Embedding(6, 8), nn.Linear(8, 8), nn.BatchNorm1d(8), nn.GELU(), nn.Linear(8, 3)
        )
        step = lw.compile_step(lambda x, y: nn.cross_entropy(network(x), y), optimizer(network.parameters()))
        return [await step([0, 1, 2, 3, 4], [0, 1, 2, 1, 0]) for _ in range(6)]

    expected = await losses()
    on_an_npu()
    assert await losses() == pytest.approx(expected, abs=0.02) and expected[-1] < 0.8 * expected[0]
