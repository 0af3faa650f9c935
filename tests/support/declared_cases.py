"""A declared model for each of the 21 node kinds, with its answer in plain NumPy and Python."""

import math

import numpy as np

from litewebnn import LiteRtModel, LiteRtNode, LiteRtValue

random = np.random.default_rng(0)
X = random.normal(size=(1, 2, 4, 6)).astype(np.float32)
ROW = random.uniform(1, 2, 6).astype(np.float32)
MATRIX = random.normal(size=(6, 3)).astype(np.float32)
FILTER = random.normal(size=(6, 2, 3, 3)).astype(np.float32)
CONSTANTS = {"row": ROW, "matrix": MATRIX, "filter": FILTER}


def convolved(x, filter):
    """nchw with oihw, a cell at a time."""
    result = np.zeros((1, len(filter), x.shape[2] - 2, x.shape[3] - 2))
    for _, o, i, j in np.ndindex(result.shape):
        result[0, o, i, j] = (x[0, :, i : i + 3, j : j + 3] * filter[o]).sum()
    return result


POOL = {"window_dimensions": [2, 2], "strides": [2, 2]}
CASES = {
    "add": (["x", "row"], {}, X + ROW),
    "sub": (["row", "x"], {}, ROW - X),
    "mul": (["x", "x"], {}, X * X),
    "div": (["x", "row"], {}, X / ROW),
    "reduce_mean": (["x"], {"axes": [1, 3], "keep_dimensions": True}, X.mean((1, 3), keepdims=True)),
    "gather": (["x"], {"indices": [[3, 0], [3, 1]], "axis": 2}, X[:, :, [[3, 0], [3, 1]]]),
    "slice": (["x"], {"starts": [0, 1, 1, 2], "sizes": [1, 1, 2, 3]}, X[:, 1:, 1:3, 2:5]),
    "gelu": (["x"], {}, X * (1 + np.vectorize(math.erf)(X / math.sqrt(2))) / 2),
    "layer_normalization": (
        ["x", "row", "row"],
        {"axes": [3], "epsilon": 0.1},
        (X - X.mean(3, keepdims=True)) / np.sqrt(X.var(3, keepdims=True) + 0.1) * ROW + ROW,
    ),
    "concat": (["x", "x"], {"axis": 2}, np.concatenate([X, X], 2)),
    "matmul": (["x", "matrix"], {}, X @ MATRIX),
    "conv2d": (["x", "filter"], {"bias": "row"}, convolved(X, FILTER) + ROW[:, None, None]),
    "max_pool2d": (["x"], POOL, X.reshape(1, 2, 2, 2, 3, 2).max((3, 5))),
    "average_pool2d": (["x"], POOL, X.reshape(1, 2, 2, 2, 3, 2).mean((3, 5))),
    "sigmoid": (["x"], {}, 1 / (1 + np.exp(-X))),
    "tanh": (["x"], {}, np.tanh(X)),
    "clamp": (["x"], {"min_value": -0.5, "max_value": 1}, X.clip(-0.5, 1)),
    "relu": (["x"], {}, X.clip(0)),
    "softmax": (["x"], {"axis": 2}, np.exp(X) / np.exp(X).sum(2, keepdims=True)),
    "reshape": (["x"], {}, X.reshape(8, 6)),
    "transpose": (["x"], {"permutation": [3, 1, 0, 2]}, X.transpose(3, 1, 0, 2)),
}


def declared(kind):
    inputs, options, expected = CASES[kind]
    values = [LiteRtValue.constant(name, array.shape, array) for name, array in CONSTANTS.items()]
    values += LiteRtValue.input("x", X.shape), LiteRtValue.intermediate("y", expected.shape)
    return LiteRtModel(values, [LiteRtNode(kind, inputs, "y", **options)], ["y"])


async def check_kind(kind, backend):
    expected = CASES[kind][2]
    async with await declared(kind).compile(backend) as session:
        y = (await session.run(X))["y"]
    assert (y.shape, y.dtype) == (expected.shape, np.float32)
    np.testing.assert_allclose(y, expected, rtol=0, atol=1e-5)
    assert session.report.nodes[backend] == sum(session.report.nodes.values()) > 0
