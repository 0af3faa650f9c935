"""Random numbers. With a seed they are LiteRT's very stream, and without one they never repeat.

How far an operator is along its stream is state, and so an input of the graph: no pass can fold the operator.
"""

import math
import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from litewebnn import ops
from litewebnn.errors import LiteRtError
from litewebnn.graph import Array, Operand, TensorType
from litewebnn.tflite.converters.registry import Call, converts
from litewebnn.tflite.file import TfliteOperator

_KINDS = ("RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL", "MULTINOMIAL")
_LOW = 2**32 - 1


def streams(operators: Iterable[TfliteOperator]) -> dict[str, Array]:
    """The state of the random ones among `operators` before any run."""
    return {_stream(op): np.zeros((), np.int64) for op in operators if op.kind in _KINDS}


def _stream(op: TfliteOperator | Call) -> str:
    return f"stream {id(op.outputs)}"


def _philox(key: int, series: int, start: int, count: int) -> Array:
    """`count` words of 32 bits from block `start` on, by Philox 4x32-10 (Salmon and others, 2011)."""
    blocks: Any = np.arange(_blocks(count), dtype=np.uint64) + start
    a, b = blocks & _LOW, blocks >> 32
    c, d = (np.full_like(blocks, half & _LOW) for half in (series, series >> 32))
    for iteration in range(10):
        first, second = a * 0xD2511F53, c * 0xCD9E8D57
        a, b = (second >> 32) ^ b ^ ((key + iteration * 0x9E3779B9) & _LOW), second & _LOW
        c, d = (first >> 32) ^ d ^ (((key >> 32) + iteration * 0xBB67AE85) & _LOW), first & _LOW
    return np.stack([a, b, c, d], 1).ravel()[:count]


def _threefry(key: int, start: int, count: int) -> Array:
    """Words as `_philox` gives them, by Threefry 2x32-20 of the same authors. Its blocks have two words."""
    keys = [key & _LOW, key >> 32, (key ^ (key >> 32) ^ 0x1BD11BDA) & _LOW]
    blocks: Any = np.arange(-(-count // 2), dtype=np.uint64) + start
    a, b = blocks.astype(np.uint32) + keys[0], (blocks >> 32).astype(np.uint32) + keys[1]
    for iteration in range(1, 6):
        for bits in (13, 15, 26, 6) if iteration % 2 else (17, 29, 16, 24):
            a = a + b
            b = a ^ ((b << bits) | (b >> (32 - bits)))
        a, b = a + keys[iteration % 3], b + keys[(iteration + 1) % 3] + iteration
    return np.stack([a, b], 1).ravel()[:count]


def _blocks(words: int) -> int:
    return -(-words // 4)


def _drawn(
    op: Call,
    make: Callable[..., Array],
    inputs: Sequence[Operand],
    shape: Sequence[int],
    *,
    words: int,
    step: int,
) -> Operand:
    """What `make` makes of the stream's next `words` and the `inputs`. The stream moves on by `step` blocks."""
    seeds = np.array([op.options.seed, op.options.seed2]).astype(np.int32).tolist()  # LiteRT cuts them so
    position = op.state[_stream(op)]

    def draw(position: Array, *arrays: Array) -> tuple[Array, Any]:
        key, series = seeds if any(seeds) else (int.from_bytes(os.urandom(8)), 0)
        return make(_philox(key, series, int(position), words), *arrays).reshape(shape), position + step

    types = [TensorType(tuple(shape), op.outputs[0].dtype), position.type]
    result, op.state[_stream(op)] = ops.numpy_function([position, *inputs], draw, types)
    return result


def _fractions(words: Array) -> Array:
    return (words & (2**23 - 1)).astype(np.float32) / 2**23


def _normal(words: Array) -> Array:
    """Box and Muller's transform of each pair."""
    sizes, revolutions = _fractions(words).reshape(-1, 2).T
    angles = (2 * np.pi * revolutions.astype(float)).astype(np.float32)
    return np.ravel(np.sqrt(-2 * np.log(np.maximum(sizes, 1e-7))) * [np.sin(angles), np.cos(angles)], "F")


@converts("RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL", raw=True, webnn=False)
def random(op: Call, dims: Operand) -> Operand:
    if op.outputs[0].kind != "FLOAT32":
        raise LiteRtError(f"its output must be float32, not {op.outputs[0].dtype}")
    shape, transform = op.ints(dims), _fractions if op.kind == "RANDOM_UNIFORM" else _normal
    size = math.prod(shape)
    return _drawn(
        op, lambda words: transform(words)[:size], [], shape, words=size + size % 2, step=_blocks(size)
    )


@converts("MULTINOMIAL", raw=True, webnn=False)
def multinomial(op: Call, logits: Operand, count: Operand) -> Operand:
    """Classes for each row of logits. One that isn't finite is never drawn."""
    (rows, _), samples = logits.shape, op.number(count)

    def classes(words: Array, logits: Array) -> Array:
        fractions = (((words[::2] & (2**20 - 1)) << 32) | words[1::2]).reshape(rows, samples) / 2**52
        finite = np.where(np.isfinite(logits), logits.astype(float), -np.inf)
        totals = np.nan_to_num(np.exp(finite - finite.max(1, keepdims=True))).cumsum(1)
        return np.array([row.searchsorted(parts * row[-1], "right") for row, parts in zip(totals, fractions)])

    # TensorFlow sets far more of the stream aside than it reads, and LiteRT keeps step with it.
    step = rows * _blocks(samples) * 2048
    return _drawn(op, classes, [logits], (rows, samples), words=2 * rows * samples, step=step)


@converts("STABLEHLO_RNG_BIT_GENERATOR", raw=True, webnn=False)
def random_bits(op: Call, state: Operand) -> list[Operand]:
    """The model carries the state itself: a key, the place in its stream, and perhaps a series."""
    shape, dtype = op.outputs[1].shape, op.outputs[1].dtype
    count, is_philox = (
        math.prod(shape) * dtype.itemsize // 4,
        op.enum("RngAlgorithm", "algorithm") != "THREEFRY",
    )

    def draw(state: Array) -> tuple[Array, Array]:
        key, start, *series = state.tolist()
        words = _philox(key, [*series, key][0], start, count) if is_philox else _threefry(key, start, count)
        end = (start + (_blocks(count) if is_philox else -(-count // 2))) % 2**64
        return np.array([key, end, *series], np.uint64), words.astype(np.uint32).view(dtype).reshape(shape)

    return ops.numpy_function([state], draw, [state.type, TensorType(shape, dtype)])
