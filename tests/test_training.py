import asyncio
import copy
import pickle

import numpy as np
import pytest
import torch

import litewebnn as lw
from benchmark.torch_steps import torch_step
from litewebnn import Tensor, nn
from litewebnn.graph.ir import evaluate
from litewebnn.optim import SGD, AdamW, AdamWConfig
from litewebnn.passes.batching import batched
from support import training_cases as cases
from support.oracle import FLOAT_MODEL, LiteRt, assert_close
from support.random_graphs import RandomGraph, error
from support.shared import shared


@pytest.mark.parametrize("sgd", [False, True])
@pytest.mark.parametrize("name", cases.NETWORKS)
async def test_a_compiled_step_follows_the_eager_one(name, sgd):
    await cases.follows_eager(name, "numpy", sgd)


@pytest.mark.parametrize("case", [cases.guards_its_state, cases.two_steps_take_turns, cases.overlapping_work])
async def test_state(case):
    await case("auto")


async def test_a_gpt_trains_as_in_pytorch():
    lw.seed(0)
    gpt = nn.GPT(11, 8, 16, 2, 2)
    theirs = torch_step(gpt, max_norm=0.5, lr=0.01, weight_decay=0.1)
    optimizer = AdamW(gpt.parameters(), AdamWConfig(lr=0.01, weight_decay=0.1))
    ours = lw.compile_step(lambda x, y: nn.cross_entropy(gpt(x), y), optimizer, max_norm=0.5)
    for x in lw.rng().integers(11, size=(20, 4, 8)):
        assert await ours(x, 10 - x) == pytest.approx(theirs(x, 10 - x), abs=1e-4)


async def test_overlapping_steps_keep_their_order_and_inputs():
    w, x = Tensor.parameter([0]), np.zeros(1)
    step, pending = lw.compile_step(lambda x: w * x, SGD([w], 1)), []
    for x[0] in 1, 2, 3:
        pending.append(step(x))
    assert await asyncio.gather(*pending) == [0, -2, -9]


async def test_no_grad_and_detach_in_a_step():
    w, unused = Tensor.parameter([2]), Tensor.parameter([1])

    def loss():
        with lw.no_grad():
            square = w * w
        return w * square * w.detach()

    async with lw.compile_step(loss, AdamW([unused, w], AdamWConfig(0.1, weight_decay=1))) as step:
        await step()
    assert (step.optimizer.checkpoint().m[1], unused.item()) == (pytest.approx(0.8), 1)


W = Tensor.parameter([1, 2])
OUTSIDE = W * 2


@pytest.mark.parametrize(
    ("loss", "words"),
    [
        (lambda x: W * x, "one float"),
        (lambda x: x.sum(), "none of the optimizer's parameters"),
        (lambda x: W.sum() if x.sum() > 0 else -W.sum(), "traced tensor has no values"),
        (lambda x: W.numpy(), "can't read the values"),
        (lambda x: (W * x).sum().backward(), "must not call backward"),
        (lambda x: (OUTSIDE * x).sum(), "computed from parameters outside"),
    ],
)
async def test_what_a_trace_refuses(loss, words):
    with pytest.raises(lw.AutogradError, match=words):
        await lw.compile_step(loss, SGD([W], 1))([1.0, 2.0])


async def test_a_traced_tensor_does_not_outlive_its_trace():
    kept = []
    for use in (
        lambda: lw.trace(lambda x: kept.append(x) or x, [1.0]),
        lambda: kept[0] + 1,
        lambda: lw.trace(lambda x: x + kept[0], [1.0]),
    ):
        with pytest.raises(lw.AutogradError, match="traced"):
            use()


async def test_webnn_is_not_given_up_silently():
    with pytest.raises(lw.BackendError, match="needs a browser"):
        await lw.compile_step(W.sum, SGD([W], 1), "webnn")()


def test_modules_name_and_freeze_their_parameters():
    shared_layer = nn.Linear(2, 2)
    network = nn.Sequential(
        shared_layer, Tensor.detach, shared_layer, nn.LayerNorm(2), nn.Linear(2, 1, bias=False)
    )
    assert list(network.named_parameters()) == ["0.weight", "0.bias", "3.weight", "3.bias", "4.weight"]
    network.freeze().unfreeze("*.bias")
    assert repr(network) == "<Sequential of 12 weights, of which 4 train>"
    with pytest.raises(lw.ArgumentError, match="matches 'head'"):
        network.freeze("head")


def test_initial_weights_follow_the_seed():
    first, again, other = (cases.Run("gpt", None, seed).network.head.bias.tolist() for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize(
    ("name", "args", "shape"),
    [
        ("Linear", (3, 4), (2, 5, 3)),
        ("Linear", (3, 4), (3,)),
        ("LayerNorm", (3,), (2, 3)),
        ("Conv2d", (4, 6, (2, 3), 2, (1, 2), 2, 2), (2, 4, 7, 8)),
    ],
)
def test_layers_take_pytorchs_weights(name, args, shape):
    ours, theirs, x = getattr(nn, name)(*args), getattr(torch.nn, name)(*args), torch.randn(shape)
    ours.load_state_dict(theirs.state_dict())
    np.testing.assert_allclose(ours(x.numpy()).numpy(), theirs(x).detach().numpy(), atol=1e-5, strict=True)


async def test_dropout_and_modes():
    lw.seed(0)
    layer, x = nn.Dropout(0.75), np.ones(10_000, np.float32)
    dropped = layer(x).numpy()
    assert set(dropped) == {0, 4} and dropped.mean() == pytest.approx(1, abs=0.05)
    model = lw.trace(layer, x)
    assert layer.training and [info.name for info in model.inputs] == ["x"]
    assert ((await (await model.compile()).run(x))["output"] == layer.eval()(x).numpy()).all()
    with pytest.raises(lw.AutogradError, match="call eval"):
        lw.trace(lambda x: layer.train()(x), x)


@pytest.mark.parametrize(
    "name",
    [
        "mobilenet_v1_025_224_f32",
        "face_detection_short_range",
        "tiny_resnet8_f32",
        "text_avg_word_classifier_f32",
    ],
)
def test_a_loaded_model_takes_a_batch_and_trains_whole(name):
    model, random = lw.load(shared(f"models/{name}.tflite")), np.random.default_rng(0)
    (info,), network = model.inputs, nn.Pretrained(model, train="*")
    examples = [
        random.uniform(0, 1 if info.dtype.kind == "f" else 99, info.shape).astype(info.dtype)
        for _ in range(3)
    ]
    expected = [*map(np.concatenate, zip(*(LiteRt(model.file).run([x]) for x in examples)))]
    outputs = network(np.concatenate(examples))
    outputs = outputs if isinstance(outputs, list) else [outputs]
    assert_close([y.numpy() for y in outputs], expected, FLOAT_MODEL)
    sum((y * y).sum() for y in outputs).backward()
    assert all(p.grad is not None for p in network.parameters())
    assert sum(p.numel for p in network.parameters()) > 0.5 * len(model.file) / 4


@pytest.mark.parametrize(
    ("file", "options", "kind", "words"),
    [
        ("mnist_lstm_f32", {}, lw.UnsupportedError, "control flow or state"),
        (
            "mobilenet_v1_025_224_f32",
            {"output": "Logits/AvgPool"},
            lw.ArgumentError,
            "nearest names .*AvgPool_1a",
        ),
    ],
)
def test_what_is_not_a_module(file, options, kind, words):
    with pytest.raises(kind, match=words):
        nn.Pretrained(lw.load(shared(f"models/{file}.tflite")), **options)


def test_any_graph_takes_a_batch():
    for seed in range(400):
        case = RandomGraph(seed)
        graph = case.model.graph
        examples = [[*case.feeds.values()], [np.flip(x) for x in case.feeds.values()]]
        alone = [evaluate(batched(graph, [*map(lw.Operand.of, example)], 1)) for example in examples]
        stacks = [lw.Operand.of(np.concatenate([*map(np.atleast_1d, arrays)])) for arrays in zip(*examples)]
        for y, parts in zip(evaluate(batched(graph, stacks, 2)), zip(*alone)):
            expected = np.concatenate([*map(np.atleast_1d, parts)])
            finite = np.isfinite(expected)
            assert y.shape == expected.shape, seed
            assert not finite.any() or error(y[finite], expected[finite]) <= case.tolerance([]), seed


async def test_a_step_follows_its_python():
    w, network, factor, traces = Tensor.parameter([1]), nn.Sequential(lambda x: x), 2.0, 0

    def loss():
        nonlocal traces
        traces += 1
        return network(w) * factor

    step = lw.compile_step(loss, SGD([w], 1e-20))
    losses = [await step()]
    factor = 5.0
    losses.append(await step())
    network.layers[0] = abs
    network.layers.append(Tensor.__neg__)
    losses.append(await step())
    factor = float("5")
    assert ([*losses, await step()], traces) == ([2, 5, -5, -5], 4)


@pytest.mark.parametrize("static", [False, True])
async def test_frozen_weights_that_another_step_trains_are_not_compiled_in(static):
    a, b, reports = Tensor.parameter([0.0]), Tensor.parameter([8.0]), []
    steps = [lw.compile_step(lambda: (a - b) ** 2, SGD([p], 0.25), static=static) for p in (a, b)]
    losses = []
    for turn in range(8):
        a.requires_grad, b.requires_grad = turn % 2 == 0, turn % 2 == 1
        losses.append(await steps[turn % 2]())
        reports.append(steps[turn % 2].report)
    assert (losses, len({*map(id, reports)})) == ([64 / 4**i for i in range(8)], 3)


def test_copies_of_a_module():
    with lw.AutogradContext() as ctx:
        layer = nn.Linear(2, 1).freeze("bias")
    for twin in pickle.loads(pickle.dumps(layer)), copy.deepcopy(layer):
        assert repr(twin) == repr(layer) and twin.weight.tolist() == layer.weight.tolist()
    (twin(np.ones(2)) - layer(np.ones(2))).backward()
    ctx.zero_grad()
    assert twin.weight.grad is None


def test_a_saved_model_keeps_its_output_names():
    model = lw.load(shared("models/face_detection_short_range.tflite"))
    traced = lw.trace(nn.Pretrained(model), np.zeros(model.inputs[0].shape))
    assert [info.name for info in traced.outputs] == ["regressors", "classificators"]
