import inspect
import math

import numpy as np
import pytest

import litewebnn as lw
from litewebnn import ArgumentError, DTypeError, ShapeError
from litewebnn.ops import special
from support.random_calls import CALLS
from support.random_graphs import RandomGraph

b = lw.GraphBuilder()
X, IMAGE = b.input("x", [2, 3]), b.input("image", [1, 3, 8, 8])
INTS, MASK = b.input("ints", [2, 3], "int32"), b.input("mask", [2, 3], "uint8")


def ones(*shape, dtype="float32"):
    return b.constant(np.ones(shape, dtype))


@pytest.mark.parametrize("name", CALLS)
def test_inferred_shapes_are_the_computed_ones(name):
    for seed in range(25):
        graph = RandomGraph(seed, only=name)
        assert [x.shape for x in graph.made] == [graph.values[x].shape for x in graph.made], graph.model.graph


@pytest.mark.parametrize("name", CALLS)
def test_an_operator_shows_its_signature_and_its_doc(name):
    op = getattr(b, name)
    parameters = inspect.signature(op).parameters
    assert all(parameter.annotation is not parameter.empty for parameter in parameters.values())
    assert "label" in parameters
    assert inspect.getdoc(op) == inspect.cleandoc(op.rule.__doc__)


async def test_python_operators():
    builder = lw.GraphBuilder()
    x = builder.input("x", [2, 2])
    row, given = np.array([1.0, 2.0]), np.array([[1, -2], [3, 4]], np.float32)

    def formula(x):
        return (1 - x) * row / 4 + row * -x + abs(x) ** 2 + 2**x + x @ x + 6 / +x + x // 2 + 7 % x

    y = formula(x)
    assert (y.shape, y.dtype) == ((2, 2), "float32")
    session = await builder.build({"y": y}).compile()
    np.testing.assert_allclose((await session.run(given))["y"], formula(given), rtol=1e-6)


def test_constants_are_copies_with_a_sensible_type():
    array = np.zeros(2, np.float16)
    constant = b.constant(array)
    array[0] = 1
    assert constant.evaluate().tolist() == [0, 0]
    assert [x.dtype for x in (constant, b.constant(1.5), b.constant([1]), b.constant(1, "uint64"))] == [
        "float16",
        "float32",
        "int32",
        "uint64",
    ]


def test_a_graph_prints():
    builder = lw.GraphBuilder()
    y = builder.softmax(builder.input("x", [1, 2]) + 1, 1)
    assert str(builder.build({"y": y}).graph).splitlines() == [
        "graph(%0: float32[1, 2]):",
        "  %1: float32[1, 2] = add(%0, constant float32[])",
        "  %2: float32[1, 2] = softmax(%1, 1)",
        "  return %2",
    ]


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda: b.input("x", [1]), ArgumentError, "input 'x': there is an input of that name"),
        (lambda: b.input("", [1]), ArgumentError, "a name must be"),
        (lambda: b.input("new", [1, 0]), ShapeError, "positive integers"),
        (lambda: b.input("new", [1], "int4"), DTypeError, "'int4' is not a data type"),
        (lambda: b.constant([]), ShapeError, "positive integers"),
        (lambda: b.constant([[1], [2, 3]]), ShapeError, "differ in length"),
        (lambda: b.constant(300, "uint8"), DTypeError, "300 doesn't fit uint8"),
        (lambda: b.constant(2**40), DTypeError, "doesn't fit int32"),
        (lambda: INTS * 0.5, DTypeError, "0.5 doesn't fit int32"),
        (lambda: b.build({}), ArgumentError, "expected outputs by name"),
        (lambda: b.build({"y": 1}), ArgumentError, "must be an operand"),
        (lambda: lw.GraphBuilder().build({"y": -X}), ArgumentError, "another builder's"),
        (lambda: b.relu(np.ones(2)), ArgumentError, "relu: input must be an operand"),
        (lambda: b.relu(X, X), ArgumentError, "relu: too many positional arguments"),
        (lambda: b.softmax(X, 1.0), ArgumentError, "axis must be an integer, not 1.0"),
        (lambda: b.softmax(X, -1), ShapeError, "axis -1 is out of range"),
        (lambda: b.add(X, INTS), DTypeError, "add: b is int32, but a is float32"),
        (lambda: b.exp(INTS), DTypeError, "exp: input must hold floats, not int32"),
        (lambda: b.neg(MASK), DTypeError, "signed"),
        (lambda: b.logical_and(X, X), DTypeError, "must hold uint8"),
        (lambda: b.where(X, X, X), DTypeError, "condition must hold uint8"),
        (lambda: b.cast(X, "text"), ArgumentError, "must be a data type, not 'text'"),
        (lambda: b.clamp(X, min_value=1, max_value=0), ArgumentError, "minimum 1 is above"),
        (lambda: b.reshape(X, [-1]), ShapeError, "don't fill"),
        (lambda: b.expand(X, [3]), ShapeError, r"\[2, 3\] doesn't broadcast to \[3\]"),
        (lambda: b.tile(X, [2]), ShapeError, "one value for each axis"),
        (lambda: b.concat([], 0), ShapeError, "nothing to join"),
        (lambda: b.concat([X, INTS], 0), DTypeError, "input 1 is int32"),
        (lambda: b.split(X, 2, axis=1), ShapeError, "doesn't split into 2 equal parts"),
        (lambda: b.split(X, [2, 0]), ShapeError, "doesn't split"),
        (lambda: b.slice(X, [0, 0], [1, 1], strides=[0, 1]), ShapeError, "strides must be positive"),
        (lambda: b.pad(X, [2, 0], [0, 0], mode="reflection"), ShapeError, "to be reflected"),
        (lambda: b.pad(X, [0, 0], [0, 0], mode="wrap"), ArgumentError, "mode must be 'constant' or 'edge'"),
        (lambda: b.triangular(ones(3)), ShapeError, "rank 2 or more"),
        (lambda: b.gather(X, X), DTypeError, "indices must be int32, uint32 or int64"),
        (lambda: b.gather_elements(X, ones(2, 2, dtype="int32")), ShapeError, "may differ only along axis 0"),
        (lambda: b.gather_nd(X, INTS), ShapeError, "must hold coordinates"),
        (
            lambda: b.scatter_elements(X, INTS, ones(1, 3)),
            ShapeError,
            r"updates must have the shape \[2, 3\]",
        ),
        (lambda: b.gemm(X, X, b_transpose=True, c=X), ShapeError, "broadcast"),
        (lambda: b.arg_max(X, 0, output_data_type="uint8"), DTypeError, "int32 or int64"),
        (lambda: b.conv2d(IMAGE, ones(2, 4, 1, 1), label="stem"), ShapeError, "conv2d 'stem': the filter"),
        (
            lambda: b.conv2d(IMAGE, ones(2, 3, 1, 1), bias=ones(3)),
            ShapeError,
            r"bias must have the shape \[2\]",
        ),
        (lambda: b.conv_transpose2d(IMAGE, ones(2, 3, 1, 1)), ShapeError, "takes 2 channels"),
        (lambda: b.conv_transpose2d(IMAGE, ones(3, 1, 1, 1), output_padding=[1, 0]), ShapeError, "strides"),
        (lambda: b.max_pool2d(IMAGE, output_sizes=[2, 2]), ShapeError, "output_sizes must be"),
        (lambda: b.resample2d(IMAGE, scales=[0.01, 1]), ShapeError, "sizes must be 2 positive"),
        (lambda: b.resample2d(IMAGE, axes=[1, 1]), ShapeError, "repeat"),
        (lambda: b.batch_normalization(IMAGE, ones(3), ones(8)), ShapeError, "the variance"),
        (lambda: b.instance_normalization(X), ShapeError, "rank 4"),
        (lambda: b.quantize_linear(X, ones(1), ones(1, dtype="int8")), ShapeError, "the rank of the input"),
        (lambda: b.quantize_linear(X, ones(1, 1), ones(1, 1)), DTypeError, "zero_point must hold integers"),
        (lambda: b.dequantize_linear(MASK, ones(1, 2), ones(1, 2, dtype="uint8")), ShapeError, "into blocks"),
        (
            lambda: b.gru_cell(X, ones(6, 3), ones(6, 3), ones(2, 2), 2),
            ShapeError,
            "the recurrent_weight must",
        ),
        (lambda: b.lstm(ones(4, 2, 3), ones(1, 8, 3), ones(1, 8, 2), 5, 2), ShapeError, "steps is 5"),
    ],
)
def test_refusal(call, kind, message):
    with pytest.raises(kind, match=message):
        call()


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-6), ("float64", 1e-14)])
def test_the_error_function(dtype, tolerance):
    x = np.concatenate([np.linspace(-7, 7, 2000), [1e-20, 30, np.inf, -np.inf]]).astype(dtype)
    np.testing.assert_allclose(special.erf(x[:-2]), [*map(math.erf, x[:-2])], rtol=tolerance)
    np.testing.assert_allclose(special.erfc(x), [*map(math.erfc, x)], rtol=0, atol=tolerance)


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda: b.reduce_sum(ones(5000, dtype="float16") / 8), 625),
        (lambda: b.matmul(ones(1, 4096, dtype="float16"), ones(4096, 1, dtype="float16")), [[4096]]),
        (lambda: b.reduce_l2(ones(4, dtype="float16") * 300), 600),
        (lambda: b.constant([7, -7, 7, -7, 5]) / b.constant([2, 2, -2, -2, 0]), [3, -3, -3, 3, 0]),
        (lambda: b.constant([2, 1, -1, -1, 3]) ** b.constant([-1, -3, -3, -2, 2]), [0, 1, -1, 1, 9]),
        (lambda: b.round_even(b.constant([0.5, 1.5, 2.5, -1.5, 2.6])), [0, 2, 2, -2, 3]),
        (lambda: b.is_nan(b.constant([math.nan, math.inf, 0])), [1, 0, 0]),
        (lambda: b.is_infinite(b.constant([math.nan, math.inf, -math.inf, 3e38])), [0, 1, 1, 0]),
        (lambda: b.cast(b.constant([-1.9, 1.9, 300, -300]), "int8"), [-1, 1, 127, -128]),
        (lambda: b.cast(b.constant([257, -1]), "uint8"), [1, 255]),
        (lambda: b.gather(b.constant([10, 20, 30]), b.constant([-1, -9, 9])), [30, 10, 30]),
    ],
)
def test_value(make, expected):
    assert make().evaluate().tolist() == expected
