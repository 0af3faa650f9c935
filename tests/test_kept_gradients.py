"""NumPy never makes a constant of a tensor that needs its gradient."""

import numpy as np
import pytest

import litewebnn as lw
from litewebnn import Tensor
from litewebnn.optim import SGD
from support import changing_values as cases


@pytest.mark.parametrize("name", cases.LOSING)
def test_what_would_lose_a_gradient_is_refused(name):
    cases.no_gradient_is_lost(name)


@pytest.mark.parametrize("name", cases.LOSING)
async def test_and_so_in_a_step(name):
    a, b = Tensor.parameter([1.0, 2.0]), Tensor.parameter([3.0, 4.0])
    with pytest.raises(ValueError) as caught:
        await lw.compile_step(lambda: (a.sum() + cases.LOSING[name](a, b)).sum(), SGD([a, b], 1))()
    # For an item that it can't store, NumPy raises an error of its own from ours.
    assert lw.AutogradError in (type(caught.value), type(caught.value.__cause__))


def test_tensors_can_be_read():
    cases.tensors_can_be_read()


@pytest.mark.parametrize(
    "join",
    [
        lambda a, b: Tensor.ones([2]) * [a, b],
        lambda a, b: [[a], [b]] + Tensor.zeros([1]),  # noqa: RUF005
        lambda a, b: np.stack([a, b]),
        lambda a, b: np.concatenate([Tensor.zeros([1]), [a, 5, b]]),
        lambda a, b: np.where(Tensor.ones([2]) > 0, (a, b), 0),
        lambda a, b: sum([a, b]),
    ],
)
async def test_a_list_beside_a_tensor_keeps_its_gradients(join):
    a, b = Tensor.parameter(1.0), Tensor.parameter(2.0)
    join(a * 2, b * 3).sum().backward()
    assert (a.grad.item(), b.grad.item()) == (2, 3)
    async with lw.compile_step(lambda: join(a * 2, b * 3).sum(), SGD([a, b], 1)) as step:
        await step()
    assert (a.item(), b.item()) == (-1, -1)


def test_an_array_is_not_changed_by_what_is_refused():
    array = np.zeros(1)
    with pytest.raises(lw.AutogradError, match="NumPy's add"):
        array += Tensor.parameter([1.0])
    assert array == 0


async def test_what_takes_data_reads_a_tensor_that_has_a_gradient():
    w, copy = Tensor.parameter([1.0, 2.0]), Tensor.parameter([0.0, 0.0])
    copy.assign(w * 2)
    copy.grad = w * 3
    assert (copy.tolist(), copy.grad.tolist()) == ([2, 4], [3, 6])
    assert await lw.compile_step(lambda x: (x * copy).sum(), SGD([copy], 1))(w * 1) == 10
    assert lw.trace(abs, w).inputs[0].shape == (2,)
    assert next(lw.batches(w, batch_size=2, shuffle=False))[0].tolist() == [1, 2]
    assert lw.page.outgoing(w * 2).tolist() == [2, 4]


def test_only_a_loss_is_free_after_backward():
    hidden = Tensor.parameter([1.0, 2.0]) * 2
    hidden.sum().backward()
    with pytest.raises(lw.AutogradError, match="detach"):
        np.sum([hidden, hidden])


async def test_a_step_reads_only_what_has_values():
    w, frozen = Tensor.parameter(1.0), Tensor.parameter(2.0)
    frozen.requires_grad = False
    step = lw.compile_step(lambda: w * frozen * float(frozen), SGD([w], 1e-20))
    for value in 2, 3, 4:
        frozen.assign(value)
        assert await step() == value**2
    for loss in lambda: w * float(w), lambda: w * float(w * 2):
        with pytest.raises(lw.AutogradError, match="values"):
            await lw.compile_step(loss, SGD([w], 1))()
