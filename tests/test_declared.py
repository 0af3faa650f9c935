import numpy as np
import pytest

import litewebnn as lw
from litewebnn import LiteRtError, LiteRtModel, LiteRtNode, LiteRtValue
from litewebnn.authoring.lowerable import KINDS
from support.declared_cases import CASES, check_kind

X = LiteRtValue.input("x", [1, 2])
W = LiteRtValue.constant("w", [2, 1], [3, 4])
Y = LiteRtValue.intermediate("y", [1, 1])
Z = LiteRtValue.intermediate("z", [1, 2])
PRODUCT = LiteRtNode("matmul", ["x", "w"], "y")


def model(*nodes, outputs=("z",)):
    return LiteRtModel([X, W, Y, Z], nodes, outputs)


def test_there_are_21_kinds():
    assert sorted(KINDS) == sorted(CASES)
    assert len(KINDS) == 21


@pytest.mark.parametrize("kind", KINDS)
async def test_node_kind(kind):
    await check_kind(kind, "numpy")


async def test_inputs_and_constants_may_be_outputs():
    session = await model(PRODUCT, outputs=["w", "y", "x"]).compile()
    outputs = await session.run([[1, 2]])
    assert {name: array.tolist() for name, array in outputs.items()} == {
        "w": [[3], [4]],
        "y": [[11]],
        "x": [[1, 2]],
    }


def test_a_constant_is_copied_in():
    numbers = np.ones(2, np.float32)
    value = LiteRtValue.constant("c", [2], numbers)
    numbers[0] = 5
    assert value.data.tolist() == [1, 1]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: LiteRtValue.input("", [1]), "name must be"),
        (lambda: LiteRtValue.input("x", [0]), "value 'x': a shape must be positive"),
        (lambda: LiteRtValue.constant("c", [2, 2], [1, 2, 3]), r"\[2, 2\] holds 4 numbers, but 3"),
        (lambda: LiteRtNode("cos", ["x"], "z"), "no node kind 'cos'"),
        (lambda: LiteRtModel([], [], ["x"]), "needs values"),
        (lambda: LiteRtModel([X], [], []), "needs outputs"),
        (lambda: LiteRtModel([X, X], [], ["x"]), "value 'x' is named twice"),
        (lambda: model(LiteRtNode("relu", ["ghost"], "z")), "no value 'ghost'"),
        (lambda: model(LiteRtNode("relu", ["x"], "ghost")), "no value 'ghost'"),
        (lambda: model(outputs=["ghost"]), "no value 'ghost'"),
        (lambda: model(LiteRtNode("add", ["x", "y"], "z"), PRODUCT), "node 0 .*nothing has produced 'y'"),
        (lambda: model(LiteRtNode("relu", ["x"], "x")), "not an intermediate but the model's input"),
        (lambda: model(LiteRtNode("relu", ["w"], "w")), "not an intermediate but the model's constant"),
        (lambda: model(PRODUCT, PRODUCT), "node 1 .*produced already"),
        (lambda: model(LiteRtNode("relu", ["w"], "z")), r"declared as \[1, 2\], but comes out as \[2, 1\]"),
        (lambda: model(LiteRtNode("matmul", ["x", "x"], "z")), r"matmul: \[1, 2\] has 2 columns"),
        (lambda: model(LiteRtNode("reshape", ["x"], "y")), r"2 elements of \[1, 2\] don't fill \[1, 1\]"),
        (lambda: model(LiteRtNode("clamp", ["x"], "z", min_value=2, max_value=1)), "minimum 2 is above"),
        (lambda: model(LiteRtNode("softmax", ["x"], "z", axis=2)), "axis 2 is out of range"),
        (lambda: model(LiteRtNode("softmax", ["x"], "z", axis=-1)), "axis -1 is out of range"),
        (lambda: model(LiteRtNode("softmax", ["x"], "z")), "missing a required argument: 'axis'"),
        (lambda: model(LiteRtNode("reduce_mean", ["x"], "z", axes=[])), "is empty"),
        (lambda: model(LiteRtNode("layer_normalization", ["x"], "z", axes=[])), "is empty"),
        (lambda: model(LiteRtNode("gather", ["x"], "z", indices=[0, 2], axis=1)), "index 2 is outside"),
        (lambda: model(LiteRtNode("gather", ["x"], "z", axis=1)), "indices must be"),
        (lambda: model(LiteRtNode("add", ["x"], "z")), "takes 2 operands"),
        (lambda: model(LiteRtNode("relu", ["x"], "z", alpha=1)), "unexpected keyword argument 'alpha'"),
        (lambda: model(PRODUCT), "outputs: nothing has produced 'z'"),
        (lambda: model(PRODUCT, outputs=["y", "y"]), "output 'y' is named twice"),
    ],
)
def test_refusal(make, message):
    with pytest.raises(LiteRtError, match=message):
        make()


async def test_lower_on_builder_operands():
    b = lw.GraphBuilder()
    outputs = model(PRODUCT, outputs=["y", "x"]).lower(b.input, lambda name, shape, array: b.constant(array))
    assert list(outputs) == ["y", "x"]
    session = await b.build({"twice": outputs["y"] * 2}).compile()
    assert (await session.run([[1, 2]]))["twice"].item() == 22


class Formula:
    """A tensor type of a user's own."""

    def __init__(self, text, shape):
        self.text, self.shape = text, shape

    def matmul(self, other):
        return Formula(f"{self.text} @ {other.text}", [self.shape[0], other.shape[1]])

    def relu(self):
        return Formula("broken", [7])


def test_lower_on_any_tensor_type():
    outputs = model(PRODUCT, outputs=["y"]).lower(
        Formula, lambda _, shape, array: Formula(array.tolist(), shape)
    )
    assert outputs["y"].text == "x @ [[3.0], [4.0]]"


def test_lower_checks_what_comes_back():
    def constant(name, shape, array):
        return Formula(name, shape)

    declared = model(LiteRtNode("relu", ["x"], "z"))
    with pytest.raises(LiteRtError, match=r"'x' is declared as \[1, 2\], but comes out as \[9\]"):
        declared.lower(lambda name, shape: Formula(name, [9]), constant)
    with pytest.raises(LiteRtError, match=r"'w' is declared as \[2, 1\], but comes out as \[9\]"):
        declared.lower(Formula, lambda name, shape, array: Formula(name, [9]))
    with pytest.raises(LiteRtError, match=r"'z' is declared as \[1, 2\], but comes out as \[7\]"):
        declared.lower(Formula, constant)
