import gc
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import litewebnn as lw
from litewebnn import Tensor, TokenIds
from litewebnn.autograd import eager
from litewebnn.cache import Cache
from support import declared_cases

BOX = np.arange(120.0).reshape(2, 3, 4, 5)


def same(tensor, expected):
    np.testing.assert_allclose(tensor.numpy(), expected, rtol=1e-6)
    assert tensor.shape == np.shape(expected)


def test_making_tensors():
    source = np.ones((2, 3))
    x = Tensor.parameter(source)
    source[:] = 5
    x.numpy()[:] = np.asarray(x.detach())[:] = 7
    assert (x.tolist(), x.shape, x.numel, x.dtype, x.requires_grad, x.grad) == (
        [[1] * 3] * 2,
        (2, 3),
        6,
        "f8",
        True,
        None,
    )
    assert [
        t.dtype for t in (Tensor.from_array([1, 2]), Tensor.scalar(1.0), Tensor.zeros([2]), Tensor.ones([]))
    ] == ["f4"] * 4
    assert not Tensor.from_array([1, 2, 3, 4], [2, 2]).requires_grad
    assert (TokenIds([0, 1, 2, 3], [2, 2]).shape, f"{Tensor.scalar(0.256):.2f}") == ((2, 2), "0.26")
    assert repr(Tensor([1, 2])) == "Tensor([1., 2.], float32[2])"


@pytest.mark.parametrize(
    ("mistake", "kind", "words"),
    [
        (lambda x: Tensor.from_array([1, 2, 3], [2, 2]), lw.ShapeError, "holds 4 numbers, but 3"),
        (lambda x: Tensor.zeros([0]), lw.ShapeError, "positive"),
        (lambda x: Tensor.parameter([1], dtype="int32"), lw.DTypeError, "float32 or float64"),
        (lambda x: TokenIds([0.5]), lw.DTypeError, "0.5 doesn't fit"),
        (lambda x: x[TokenIds([0, 2])], lw.AutogradError, "id 2 is out of range"),
        (lambda x: x[TokenIds([-1])], lw.AutogradError, "id -1 is out of range"),
        (lambda x: x.gather([3], axis=1), lw.AutogradError, "id 3 is out of range"),
        (lambda x: x.gather_elements(TokenIds([[7, 0, 0]])), lw.AutogradError, "id 7 is out of range"),
        (lambda x: x.gather_nd([[0, 3]]), lw.AutogradError, "id 3 is out of range"),
        (lambda x: np.linalg.norm(x), lw.AutogradError, "no gradient flows through NumPy's norm"),
        (lambda x: np.arctan(x), lw.AutogradError, "NumPy's arctan"),
        (lambda x: x.__isub__(1), lw.AutogradError, "only under"),
        (lambda x: x[-3], lw.AutogradError, "id -3 is out of range"),
        (lambda x: x[0.5], lw.DTypeError, "must be integers"),
        (lambda x: x[0, 0, 0], lw.ShapeError, "too many indices"),
        (lambda x: x[2:], lw.ShapeError, "picks nothing"),
        (lambda x: x[[True]], lw.ShapeError, "mask of length 1"),
        (lambda x: x + np.ones(2), lw.ShapeError, "don't broadcast"),
        (lambda x: x + "1", lw.DTypeError, "expected numbers"),
        (lambda x: x.sum(2), lw.ShapeError, "axis 2 is out of range"),
        (lambda x: x.reshape(4, -1), lw.ShapeError, "don't fill"),
        (lambda x: x.transpose(0, 1), lw.ArgumentError, "use .T"),
        (lambda x: x.item(), lw.ShapeError, "one element"),
        (lambda x: x.backward(), lw.AutogradError, "one element"),
        (lambda x: Tensor.scalar(1).backward(), lw.AutogradError, "computed from a parameter"),
        (lambda x: x.assign([1, 2]), lw.ShapeError, "doesn't fit a parameter"),
        (lambda x: x + Tensor.parameter(1, ctx=lw.AutogradContext()), lw.AutogradError, "two contexts"),
    ],
)
def test_mistakes(mistake, kind, words):
    with pytest.raises(kind, match=words):
        mistake(Tensor.parameter(np.ones((2, 3))))


def test_backward_adds_to_parameters_and_resets_intermediates():
    ctx = lw.AutogradContext()
    table = Tensor.parameter([[1, 2], [3, 4], [5, 6]], ctx=ctx)
    rows = table[TokenIds([0, 0, 1])]
    loss = (rows * 2).sum()
    loss.backward()
    loss.backward()
    same(table.grad, [[8, 8], [4, 4], [0, 0]])
    same(rows.grad, np.full((3, 2), 2))
    table.sum().backward()
    assert rows.grad is None
    ctx.zero_grad()
    assert table.grad is None


def test_a_parameter_is_its_own_loss():
    x = Tensor.parameter([3])
    x.backward()
    same(x.grad, [1])


def test_clear_graph_starts_an_epoch():
    with lw.AutogradContext() as ctx:
        x = Tensor.parameter(3)
    old = x * x
    old.backward()
    ctx.clear_graph()
    for use in old.backward, lambda: old + 1:
        with pytest.raises(lw.AutogradError, match="before clear_graph"):
            use()
    (x * old.detach()).backward()
    assert (old.item(), x.grad.item()) == (9, 15)


def test_no_grad_detach_and_freezing():
    x, frozen = Tensor.parameter(2), Tensor.parameter(5)
    frozen.requires_grad = False
    with lw.no_grad():
        constant = x * x
    (x * constant * x.detach() * frozen).backward()
    assert (constant.requires_grad, x.grad.item(), frozen.grad) == (False, 40, None)


def test_the_tape_keeps_the_values_that_it_saw():
    x = Tensor.parameter(2)
    y = x * x
    x.assign(10)
    y.backward()
    assert x.grad.item() == 4


def test_a_long_chain():
    x = y = Tensor.parameter(1.0, dtype="float64")
    for _ in range(3000):
        y = y + x
    y.backward()
    assert x.grad.item() == 3001


def test_a_loop_that_forgets_clear_graph_and_keeps_its_losses_does_not_keep_their_tapes():
    w, sizes, losses = Tensor.parameter(np.ones((200, 200))), [], []
    gc.disable()
    tracemalloc.start()
    try:
        for _ in range(200):
            losses.append(((w @ w).tanh() * 2).mean())
            losses[-1].backward()
            sizes.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
        gc.enable()
    assert sizes[-1] - sizes[10] < w.numpy().nbytes
    with pytest.raises(lw.AutogradError, match="tape was freed"):
        (losses[0] * 2).backward()


def test_a_tape_lasts_through_any_number_of_other_losses():
    w = Tensor.parameter([1.0, 2.0])
    hidden = w * w
    first, second = hidden[0], w.sum()
    for loss in first, second, first, *(w.sum() * 0 for _ in range(20)):
        loss.backward()
    hidden[1].backward()
    same(w.grad, [5, 5])


def test_an_update_ends_the_tapes_that_the_next_backward_does_not_use():
    w = Tensor.parameter([1.0, 2.0])
    dropped, used, unused = w * 2, w * 3, w * 4
    (dropped + used).sum().backward()
    lw.optim.sgd_step([w], 0.1)
    w.zero_grad()
    for tensor in used, unused:
        tensor.sum().backward()
    same(w.grad, [7, 7])
    with pytest.raises(lw.AutogradError, match="tape was freed"):
        dropped.sum().backward()


def test_ever_new_shapes_do_not_pile_up(monkeypatch):
    monkeypatch.setattr(eager, "_kept", Cache(most_entries=20))
    for size in range(10_000, 10_100):
        Tensor.ones([size]).exp()
    assert len(eager._kept) == 20


@pytest.mark.parametrize(
    "expression",
    [
        *"2 - x; x / 3; 1 / (x + 1); 2 ** (x / 50); -x; abs(x - 9); BOX * x; BOX[0, 0].T @ x; x @ BOX[0, 0, 0]".split(
            "; "
        ),
        *"x.sum(); x.mean((0, -1), keepdims=True); x.max(1); x.min(); x.var(2); x.std(); x.cumsum(-2)".split(
            "; "
        ),
        *"np.exp(-x); np.maximum(x, 5); np.sum(x, axis=1); np.stack([x, BOX], -1); np.where(x > 9, x, 0)".split(
            "; "
        ),
        *"np.concatenate([BOX, x]); np.square(x); np.clip(x, 1, 5); BOX - x; np.transpose(x, (1, 0, 2, 3))".split(
            "; "
        ),
        *"x.argmax(-1); x.argmin(); x.reshape(-1, 6); x.reshape((4, 30)); x.flatten(); x.T; x.clip(3, 9)".split(
            "; "
        ),
        *"x.transpose(0, 2, 3, 1); x.swapaxes(-1, 0); x[:1].squeeze(); (x > 7).mean(); (x == 3).sum()".split(
            "; "
        ),
        *"~(x < 5) & (x != 9) | (x >= 100); (x <= 60) * 0.5; x.astype('int32') / 7; x[x > 100]".split("; "),
        *"x[1, :, [0, 2]]; x[:, [[0], [2]], [1, -1]]; x[[1, 0], :, None, 3]; x[..., [True, False] * 2, 1]".split(
            "; "
        ),
        *"x[BOX[:, :, 0, 0] > 30]; x[0, 0, 0][x.argmax(-1)]; [*x][1]; x[np.int64(1)]; x[np.array(1), 2]".split(
            "; "
        ),
    ],
)
def test_as_numpy(expression):
    same(eval(expression, globals(), {"x": Tensor(BOX)}), eval(expression, globals(), {"x": BOX}))


@settings(max_examples=300)
@given(st.one_of(hnp.basic_indices(BOX.shape, allow_newaxis=True), hnp.integer_array_indices(BOX.shape)))
def test_any_index(key):
    if BOX[key].size:
        x, expected = Tensor.parameter(BOX), np.zeros_like(BOX)
        same(x[key], BOX[key])
        x[key].sum().backward()
        np.add.at(expected, key, 1)
        same(x.grad, expected)
    else:
        with pytest.raises(lw.ShapeError):
            Tensor(BOX)[key]


def test_data_types_mix():
    single, double = Tensor.parameter([1]), Tensor.parameter([1], dtype="float64")
    assert [(single * np.ones(1)).dtype, (single + TokenIds([1])).dtype, (single > 0).numpy().dtype] == [
        "f4",
        "f4",
        "?",
    ]
    (single * double * 0.1).backward()
    assert (single.grad.dtype, double.grad.dtype, double.grad.item()) == ("f4", "f8", 0.1)


@pytest.mark.parametrize("kind", declared_cases.CASES)
def test_a_declared_graph_is_differentiated(kind):
    def lowered(x, *constants):
        given = dict(zip(declared_cases.CONSTANTS, constants))
        return declared_cases.declared(kind).lower(
            lambda name, shape: x, lambda name, shape, array: given[name]
        )["y"]

    arrays = declared_cases.X, *declared_cases.CONSTANTS.values()
    np.testing.assert_allclose(
        lowered(*map(Tensor, arrays)), declared_cases.CASES[kind][2], rtol=0, atol=1e-5
    )
    lw.check_gradients(lowered, *arrays)


def test_an_update_by_hand():
    x = same_x = Tensor.parameter([1, 2])
    np.sum(np.square(x)).backward()
    with lw.no_grad():
        x -= 0.25 * x.grad
    x.grad = None
    assert x is same_x and np.allclose(x, [0.5, 1]) and x.grad is None


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda a, b: a - b, 3),
        (lambda a, b: b - a, -3),
        (lambda a, b: b * b, 4),
        (lambda a, b: -b, -2),
        (lambda a, b: a - 1, 4),
    ],
)
def test_a_lone_operator_takes_the_tensors_that_it_names(function, expected):
    assert lw.Tensor.apply(function, lw.Tensor([5.0]), lw.Tensor([2.0])).item() == expected


@pytest.mark.parametrize("axis", [2, -3, 1.0, [1]])
def test_softmax_refuses_a_wrong_axis(axis):
    x = lw.Tensor.ones([2, 4])
    assert x.softmax(1).numpy()[0, 0] == x.softmax(dim=np.int64(-1)).numpy()[0, 0] == 0.25
    with pytest.raises(lw.ShapeError, match="out of range"):
        x.softmax(axis)
