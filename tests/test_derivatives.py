"""Each derivative against finite differences, and against PyTorch where those can't tell."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional as F

import litewebnn as lw
from litewebnn import nn, ops
from litewebnn.backends.webnn.lower import lower
from litewebnn.backends.webnn.target import Target
from litewebnn.graph import Graph, Operand
from litewebnn.graph.gradients import gradients
from litewebnn.graph.ir import OPERATORS
from support.derivative_cases import DIFFERENTIABLE, Case, compiled_gradients


@pytest.mark.parametrize("name", DIFFERENTIABLE)
@settings(max_examples=8)
@given(seed=st.integers(0, 10**6))
def test_finite_differences(name, seed):
    case = Case(name, seed)
    assert lw.check_gradients(case, *case.arrays) < 1e-6


@pytest.mark.parametrize("name", DIFFERENTIABLE)
async def test_float32_graphs(name):
    assert await compiled_gradients(name, range(3), "numpy") == []


def test_no_operator_on_floats_lacks_one():
    lacking = {name for name, op in OPERATORS.items() if not op.derive and not op.define}
    assert lacking.isdisjoint(DIFFERENTIABLE) and "numpy_function" in lacking


def test_the_checker_catches_a_wrong_derivative():
    with pytest.raises(lw.AutogradError, match=r"input 1 at \[0\] is .* but differences give"):
        lw.check_gradients(lambda a, b: a * b * b.detach(), [1.0], [2.0])


def test_a_numpy_function_has_none():
    x = lw.Tensor.parameter([1.0])
    (y,) = lw.Tensor.apply(lambda x: ops.numpy_function([x], np.sinh, [x.type]), x)
    with pytest.raises(lw.AutogradError, match=r"numpy_function .* has no derivative"):
        y.backward()


def test_the_derivative_of_a_gather_has_one_too():
    places = lw.TokenIds([2, 0, 2])
    lw.check_gradients(
        lambda x: lw.Tensor.apply(ops.scatter_add, x, places, 4), np.arange(12.0).reshape(2, 3, 2)
    )


def test_on_webnn_an_embeddings_gradient_takes_no_more_room_than_its_table():
    table, ids = Operand((30_000, 64), np.dtype("float32")), Operand((32, 256), np.dtype("int32"))
    rows = table.gather(ids)
    seed = Operand(*rows.type)
    graph, left = lower(Graph([table, ids, seed], gradients([rows], [seed], [table])), Target.usual())
    assert not left and max(x.size for x in graph.uses()) == table.size


RANDOM = np.random.default_rng(0)
KINKS = [-3.0, -1.0, 0.0, 0.0, 1.0, 3.0, 6.0]
TIED = RANDOM.integers(0, 2, (2, 2, 5, 6))
IDS = [[3, 0, 3], [3, 3, 1]]


def normal(*shape):
    return RANDOM.normal(size=shape)


def both(function):
    return function, function


AWKWARD = {
    "repeated indices": (*both(lambda x: x[np.array(IDS)]), normal(5, 2)),
    "repeated pairs": (*both(lambda x: x[[0, 0, 1], :, [1, 1, 0]]), normal(2, 3, 2)),
    "repeated elements": (
        lambda x: x.gather_elements(IDS, axis=1),
        lambda x: x.gather(1, torch.tensor(IDS)),
        normal(2, 4),
    ),
    "tied max": (*both(lambda x: x.max()), TIED),
    "tied max along axes": (lambda x: x.max((1, 3)), lambda x: x.amax((1, 3)), TIED),
    "tied min": (lambda x: x.min(-1), lambda x: x.amin(-1), TIED),
    "tied maximum": (*both(lambda a, b: a.maximum(b)), KINKS, [[0.0], [1.0]]),
    "tied minimum": (*both(lambda a, b: a.minimum(b)), KINKS, [[0.0], [1.0]]),
    "tied pool": (
        lambda x: x.max_pool2d(window_dimensions=[2, 2], strides=[2, 2]),
        lambda x: F.max_pool2d(x, 2),
        TIED,
    ),
    "tied overlapping pool": (
        lambda x: x.max_pool2d(window_dimensions=[3, 3], strides=[2, 1], padding=[1] * 4, dilations=[1, 2]),
        lambda x: F.max_pool2d(x, 3, (2, 1), 1, (1, 2)),
        -TIED,
    ),
    "masked pool": (
        lambda x: (x > 0).where(x, -np.inf).max_pool2d(window_dimensions=[1, 2], strides=[1, 2]).relu(),
        lambda x: F.max_pool2d(torch.where(x > 0, x, -np.inf), (1, 2)).relu(),
        TIED,
    ),
    "padded average": (
        lambda x: x.average_pool2d(window_dimensions=[3, 3], strides=[2, 2], padding=[1] * 4),
        lambda x: F.avg_pool2d(x, 3, 2, 1, count_include_pad=False),
        TIED,
    ),
    "zeros in a product": (*both(lambda x: x.prod(1)), [[2, 3, 4], [0, 3, 4], [0, 3, 0], [0, 0, 0]]),
    "negative base": (*both(lambda x: x**2 + x**3 + x**1 + x**0), KINKS),
    "negative base and exponent": (*both(lambda x: x**-2), [-2.0, -0.5, 3.0]),
    "zero base": (*both(lambda a, b: a**b), [0.0, 0.0, 2.0], [2.0, 1.0, 0.0]),
    "broadcasting": (*both(lambda a, b, c: (a * b - c) / (b + 9)), normal(2, 1, 3), normal(4, 1), normal()),
    "broadcast matmul": (*both(lambda a, b: a @ b), normal(2, 1, 3, 4), normal(5, 4, 2)),
    "vector products": (*both(lambda a, b: (a @ b) @ (b.T @ a)), normal(3), normal(3, 2)),
    "one tensor twice": (*both(lambda x: x * x + x @ x), normal(2, 2)),
    "relu": (*both(lambda x: x.relu()), KINKS),
    "root of relu": (*both(lambda x: x.relu().sqrt()), KINKS),
    "abs": (*both(abs), KINKS),
    "steps": (*both(lambda x: x.floor() + x.ceil() + x.sign()), KINKS),
    "clamp": (*both(lambda x: x.clamp(0, 6)), KINKS),
    "leaky_relu": (lambda x: x.leaky_relu(), F.leaky_relu, KINKS),
    "prelu": (lambda x, slope: x.prelu(slope), F.prelu, KINKS, [0.25]),
    "elu": (lambda x: x.elu(alpha=0.5), lambda x: F.elu(x, 0.5), KINKS),
    "gelu": (lambda x: x.gelu(), F.gelu, [*KINKS, 1e-30, -1e-9, 40, -40]),
    "hard_swish": (lambda x: x.hard_swish(), F.hardswish, KINKS),
    "norm of zeros": (lambda x: x.reduce_l2(axes=[1]), lambda x: x.norm(dim=1), [[0, 0], [3, 4]]),
    "variance": (
        lambda x: x.std(0, ddof=1) + x.var(),
        lambda x: x.std(0) + x.var(correction=0),
        normal(3, 2),
    ),
    "where": (lambda a, b: (a > 0).where(a, b), lambda a, b: torch.where(a > 0, a, b), KINKS, normal(2, 1)),
    "masked softmax": (*both(lambda x: x.softmax(0)), [1, -np.inf, 2]),
    "huge logits": (
        lambda x: nn.cross_entropy(x, [0, 2, 1]),
        lambda x: F.cross_entropy(x, torch.tensor([0, 2, 1])),
        [[1e4, -1e4, 0], [-np.inf, 1e30, 1], [3e3, 3e3, 3e3]],
    ),
    "soft targets": (nn.cross_entropy, F.cross_entropy, normal(2, 3), [[0.5, 0.2, 0.3], [0.1, 0.8, 0.1]]),
    "grouped convolution": (
        lambda x, w, b: x.conv2d(w, bias=b, strides=[2, 1], dilations=[1, 2], padding=[1, 1, 2, 2], groups=2),
        lambda x, w, b: F.conv2d(x, w, b, (2, 1), (1, 2), (1, 2), 2),
        *(normal(2, 4, 6, 5), normal(6, 2, 3, 2), normal(6)),
    ),
    "convolutions of a large batch": (
        lambda x, w: (
            x.conv2d(w, dilations=[1, 2], padding=[1, 1, 2, 2]).conv_transpose2d(w, padding=[1] * 4) / 9
        ),
        lambda x, w: F.conv_transpose2d(F.conv2d(x, w, None, 1, (1, 2), (1, 2)), w, None, 1, 1) / 9,
        *(normal(8, 2, 4, 5), normal(3, 2, 3, 2)),
    ),
    "transposed convolution": (
        lambda x, w: x.conv_transpose2d(w, strides=[2, 3], padding=[1] * 4, output_padding=[1, 0], groups=2),
        lambda x, w: F.conv_transpose2d(x, w, None, (2, 3), 1, (1, 0), 2),
        *(normal(2, 4, 3, 3), normal(4, 3, 3, 2)),
    ),
    "resampling": (
        lambda x: x.resample2d(mode="linear", sizes=[7, 4]),
        lambda x: F.interpolate(x, (7, 4), mode="bilinear"),
        normal(1, 2, 3, 6),
    ),
}


@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-12), ("float32", 1e-5)])
@pytest.mark.parametrize("name", AWKWARD)
def test_as_pytorch(name, dtype, tolerance):
    ours, theirs, *arrays = AWKWARD[name]
    mine = [lw.Tensor.parameter(x, dtype=dtype) for x in arrays]
    torchs = [torch.tensor(x.numpy(), requires_grad=True) for x in mine]
    actual, expected = ours(*mine), theirs(*torchs)
    mix = np.random.default_rng(1).uniform(1, 2, actual.shape).astype(dtype)
    (actual * mix).sum().backward()
    (expected * torch.tensor(mix)).sum().backward()
    for a, b in [(actual, expected.detach()), *((x.grad, y.grad) for x, y in zip(mine, torchs))]:
        np.testing.assert_allclose(
            a.numpy(), b.numpy(), rtol=tolerance, atol=tolerance, equal_nan=False, strict=True
        )
