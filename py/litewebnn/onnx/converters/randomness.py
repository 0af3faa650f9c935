"""Random numbers. With a seed they are the same in each session, though not ONNX Runtime's.

The count of draws is state, and so an input of the graph: no pass can fold an operator away.
"""

from collections.abc import Callable

import numpy as np

from litewebnn import limits, ops
from litewebnn.graph import Array, Operand, TensorType
from litewebnn.onnx.converters.casts import as_type
from litewebnn.onnx.converters.registry import Call, Ints, Maybe, converts

DRAWS = "random draws"
RANDOM = "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike", "Bernoulli"


def _drawn(
    op: Call, draw: Callable[[np.random.Generator], Array], shape: Ints, seed: float | None
) -> Operand:
    def numbers(count: Array) -> tuple[Array, Array]:
        entropy = None if seed is None else [int(np.float32(seed).view(np.uint32)), int(count)]
        return draw(np.random.default_rng(entropy)), count + 1

    limits.check_shape(shape)
    types = [TensorType(tuple(shape), np.dtype(np.float32)), op.state[DRAWS].type]
    result, op.state[DRAWS] = ops.numpy_function([op.state[DRAWS]], numbers, types)
    return result


def _typed(y: Operand, like: Maybe, dtype: int) -> Operand:
    return as_type(y, dtype) if dtype else ops.cast_to(y, (like or y).dtype)


@converts("RandomNormal", "RandomNormalLike")
def normal(
    op: Call,
    x: Maybe = None,
    *,
    dtype: int = 0,
    mean: float = 0,
    scale: float = 1,
    seed: float | None = None,
    shape: Ints = (),
) -> Operand:
    shape = x.shape if x else shape
    return _typed(_drawn(op, lambda random: random.normal(mean, scale, shape), shape, seed), x, dtype)


@converts("RandomUniform", "RandomUniformLike")
def uniform(
    op: Call,
    x: Maybe = None,
    *,
    dtype: int = 0,
    high: float = 1,
    low: float = 0,
    seed: float | None = None,
    shape: Ints = (),
) -> Operand:
    shape = x.shape if x else shape
    return _typed(_drawn(op, lambda random: random.uniform(low, high, shape), shape, seed), x, dtype)


@converts("Bernoulli")
def bernoulli(op: Call, x: Operand, *, dtype: int = 0, seed: float | None = None) -> Operand:
    return _typed(ops.lesser(uniform(op, x, seed=seed), x), x, dtype)
