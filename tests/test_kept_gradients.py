"""NumPy never makes a constant of a tensor that needs its gradient."""

import sys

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


def test_a_debugger_goes_on_after_a_read():
    w, lines, before = Tensor.parameter([1.0]), [], sys.gettrace()

    def read():
        np.asarray(w)
        return sys.gettrace()

    def debugger(frame, event, _):
        if frame.f_code is read.__code__ and event == "line":
            lines.append(frame.f_lineno - read.__code__.co_firstlineno)
        return debugger

    sys.settrace(debugger)
    try:
        after = read()
    finally:
        sys.settrace(before)
    assert (after, lines) == (debugger, [1, 2])
