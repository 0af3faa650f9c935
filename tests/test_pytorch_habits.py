"""A PyTorch user's first script works, and the errors for other habits name our way."""

import copy
import json
import pickle

import numpy as np
import pytest
import torch

import litewebnn as lw
from litewebnn import Tensor, nn, optim

RANDOM = np.random.default_rng(0)
SCORES, OTHERS = RANDOM.normal(size=(2, 6, 3)) * 2
SHARES, MAPS, WEIGHT = RANDOM.random((6, 3)), RANDOM.normal(size=(2, 3, 4, 3)), np.array([1.0, 2.0, 0.5])
IDS, MAP_IDS = np.array([0, 2, 1, 1, 0, 2]), RANDOM.integers(3, size=(2, 4, 3))
SOME_CERTAIN = np.array([[0.0, 1.0, 0.3], [0.9, 0.5, 0.2]])


def as_torch(value):
    return torch.tensor(value) if isinstance(value, np.ndarray) else value


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize(
    ("name", "options", "input", "target"),
    [
        ("CrossEntropyLoss", {}, SCORES, IDS),
        ("CrossEntropyLoss", {"weight": WEIGHT, "ignore_index": 1, "label_smoothing": 0.1}, SCORES, IDS),
        ("CrossEntropyLoss", {}, SCORES, SHARES),
        ("CrossEntropyLoss", {}, MAPS, MAP_IDS),
        ("CrossEntropyLoss", {"weight": WEIGHT}, MAPS, abs(MAPS)),
        ("NLLLoss", {"weight": WEIGHT, "ignore_index": 1}, SCORES, IDS),
        ("NLLLoss", {}, MAPS, MAP_IDS),
        ("MSELoss", {}, SCORES, OTHERS),
        ("L1Loss", {}, SCORES, OTHERS),
        ("HuberLoss", {"delta": 2.0}, SCORES, OTHERS),
        ("SmoothL1Loss", {"beta": 2.0}, SCORES, OTHERS),
        ("SmoothL1Loss", {"beta": 0.0}, SCORES, OTHERS),
        ("BCELoss", {"weight": WEIGHT}, SHARES, SHARES[::-1].copy()),
        ("BCEWithLogitsLoss", {"weight": WEIGHT, "pos_weight": WEIGHT * 3}, SCORES, SHARES),
    ],
)
def test_a_loss_and_its_gradient_are_pytorchs(name, options, input, target, reduction):
    x, y = Tensor.parameter(input), torch.tensor(input, requires_grad=True)
    ours = getattr(nn, name)(**options, reduction=reduction)(x, target)
    peer = getattr(torch.nn, name)(**{k: as_torch(v) for k, v in options.items()}, reduction=reduction)
    theirs = peer(y, torch.tensor(target))
    ours.sum().backward()
    theirs.sum().backward()
    np.testing.assert_allclose(ours.numpy(), theirs.detach().numpy(), atol=1e-12, strict=True)
    np.testing.assert_allclose(x.grad.numpy(), y.grad.numpy(), atol=1e-12)


def test_a_certain_probability_has_a_finite_loss():
    x, y = Tensor.parameter(SOME_CERTAIN), np.array([[1.0, 1.0, 0.0]] * 2)
    (loss := nn.BCELoss()(x, y)).backward()
    assert loss.item() == pytest.approx(torch.nn.BCELoss()(*map(torch.tensor, [SOME_CERTAIN, y])).item())
    assert np.isfinite(x.grad.numpy()).all()


@pytest.mark.parametrize("weight_decay", [0, 0.1])
@pytest.mark.parametrize("compiled", [False, True])
async def test_a_first_script_follows_pytorch(compiled, weight_decay):
    def start(nn, optim, tensor):
        net = nn.Sequential(nn.Linear(3, 8), nn.ReLU(), nn.Linear(8, 3))
        optimizer = optim.Adam(net.parameters(), lr=0.05, weight_decay=weight_decay)
        criterion = nn.CrossEntropyLoss(tensor(np.float32(WEIGHT)))
        return net, optimizer, lambda: criterion(net(tensor(np.float32(SCORES))), tensor(IDS))

    def train(net, optimizer, loss):
        for _ in range(20):
            net.zero_grad()
            loss().backward()
            optimizer.step()

    torch.manual_seed(0)
    ours, theirs = start(nn, optim, np.asarray), start(torch.nn, torch.optim, torch.tensor)
    ours[0].load_state_dict({name: x.numpy() for name, x in theirs[0].state_dict().items()})
    train(*theirs)
    if compiled:
        async with lw.compile_step(ours[2], ours[1]) as step:
            for _ in range(20):
                await step()
    else:
        train(*ours)
    for (name, p), (other, q) in zip(ours[0].named_parameters(), theirs[0].named_parameters(), strict=True):
        assert (name, p.numel()) == (other, q.numel())
        np.testing.assert_allclose(p.numpy(), q.detach().numpy(), atol=1e-5, rtol=0)


def test_adam_resumes_from_its_own_checkpoints_only():
    def train(net, optimizer):
        for _ in range(3):
            net.zero_grad()
            nn.mse_loss(net(SCORES), OTHERS).backward()
            optimizer.step()
        return net.state_dict()

    first, second = nn.Linear(3, 3), nn.Linear(3, 3)
    train(first, optimizer := optim.Adam(first.parameters(), 0.1, weight_decay=0.5))
    checkpoint = lw.Checkpoint.load(lw.Checkpoint.of(first, optimizer).to_bytes())
    checkpoint.restore(second, resumed := optim.Adam(second.parameters()))
    np.testing.assert_equal(train(first, optimizer), train(second, resumed))
    with pytest.raises(lw.AutogradError, match="AdamW can't go on from a AdamCheckpoint"):
        checkpoint.restore(second, optim.AdamW(second.parameters()))
    with pytest.raises(lw.AutogradError, match="Adam can't go on from a AdamWCheckpoint"):
        resumed.restore(optim.AdamW(second.parameters()).checkpoint())


def test_named_members_are_still_a_dict_and_numel_a_number():
    norm = nn.BatchNorm1d(2)
    named = norm.named_parameters()
    for same in named, dict(named), {**named}, dict(iter(named)), copy.copy(named):
        assert list(same) == ["weight", "bias"] and same["bias"] is norm.bias
    assert [named[name].numel + 1 for name in named if name.startswith("w")] == [3]
    assert json.dumps([*named, norm.bias.numel]) == '["weight", "bias", 2]'
    assert pickle.loads(pickle.dumps([*named])) == ["weight", "bias"]
    assert {name: x.numel() for name, x in norm.named_buffers()}["running_mean"] == 2


@pytest.mark.parametrize(
    ("habit", "words"),
    [
        (lambda net: net.weight.view(-1), "use `reshape`"),
        (lambda net: net.weight.size(0), "use `shape`"),
        (lambda net: net.weight.data, "`assign"),
        (lambda net: net.to("cpu"), "Linear has no attribute 'to': there are no devices"),
        (lambda net: optim.SGD(net.parameters()).param_groups, "set_learning_rate"),
        (lambda net: nn.functional.relu, r"x\.relu\(\)"),
        (lambda net: nn.utils.clip_grad_norm_, "step_with_grad_clip"),
        (lambda net: optim.lr_scheduler, "WarmupCosine"),
        (lambda net: net.wieght, "^Linear has no attribute 'wieght'$"),
    ],
)
def test_an_error_names_our_way(habit, words):
    with pytest.raises(AttributeError, match=words):
        habit(nn.Linear(1, 1))


def test_a_failing_property_keeps_its_own_error():
    class Net(nn.Module):
        width = property(lambda self: self.layer.width)

    with pytest.raises(AttributeError, match="'layer'"):
        _ = Net().width


def test_bad_settings_are_refused():
    with pytest.raises(lw.AutogradError, match="no parameter groups"):
        optim.Adam([{"params": nn.Linear(1, 1).parameters()}])
    for loss in nn.HuberLoss(delta=0), nn.SmoothL1Loss(beta=-1):
        with pytest.raises(lw.ArgumentError, match="must be"):
            loss(SCORES, OTHERS)
