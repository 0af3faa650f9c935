"""The features of small text models: n-grams, and their projection to bits by locality-sensitive hashing."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from litewebnn import limits
from litewebnn.errors import LiteRtError
from litewebnn.graph import Array, Operand
from litewebnn.ops.pieces import on_numpy
from litewebnn.tflite.converters.farmhash import fingerprints
from litewebnn.tflite.converters.registry import Call, converts


@converts("SKIP_GRAM", raw=True, webnn=False)
def skip_gram(op: Call, text: Operand) -> Operand:
    longest, reach = op.options.ngram_size, op.options.max_skip_size + 1
    shortest = 1 if op.options.include_all_ngrams else longest

    def starting(words: list[bytes], at: int, before: list[bytes]) -> Iterator[bytes]:
        gram = [*before, words[at]]
        if len(gram) < longest:
            for then in range(at + 1, min(at + 1 + reach, len(words))):
                yield from starting(words, then, gram)
        if len(gram) >= shortest:
            yield b" ".join(gram)

    def grams(text: Array) -> Array:
        # LiteRT doesn't split at the very first byte, and drops a word that it so finds to start with a space.
        *parts, last = re.split(rb"(?s)(?<=.)\s", text.flat[0])
        words = [word for word in parts if word[:1].strip()] + ([last] if last else [])
        starts = range(len(words) if 0 < longest <= len(words) else 0)
        return np.array([gram for at in starts for gram in starting(words, at, [])], object)

    count = op.number(on_numpy(lambda text: len(grams(text)), [text], (), "int32"))
    return on_numpy(grams, [text], [count], object)


@converts("LSH_PROJECTION", raw=True, webnn=False)
def lsh_projection(op: Call, seeds: Operand, x: Operand, weights: Operand | None = None) -> Operand:
    """Each seed gives a bit: whether the weighted sum of its hashes with the rows of `x` is positive."""
    kind, (functions, width), tensor = op.enum("LSHProjectionType", "type"), seeds.shape, op.inputs[1]
    if kind not in ("SPARSE", "DENSE") or width > 32:
        raise LiteRtError(f"it must be SPARSE or DENSE with up to 32 bits, not {kind} with {width}")
    assert tensor
    limits.check_shape([seeds.size, x.size])

    def project(seeds: Array, x: Array, weights: Any = 1) -> Any:
        stored = _stored_bytes(x.astype(tensor.dtype))
        rows = stored[: stored.size - stored.size % len(x)].reshape(len(x), -1)
        salts = _stored_bytes(seeds).reshape(-1, 4)
        keys = np.hstack([salts.repeat(len(rows), 0), np.tile(rows, (len(salts), 1))])
        hashes = fingerprints(keys).view(np.int64).reshape(len(salts), len(rows)).astype(float)
        bits: Array = (hashes * weights).sum(1) > 0
        if kind == "DENSE":
            return bits
        numbers: Array = bits.reshape(functions, width) @ 2 ** np.arange(width, dtype=np.int64)[::-1]
        return numbers + (np.arange(functions, dtype=np.int64) << width)

    size = seeds.size if kind == "DENSE" else functions
    return on_numpy(project, [seeds, x, weights] if weights else [seeds, x], [size], "int32")


def _stored_bytes(array: Array) -> Array:
    """A tensor as it lies in LiteRT's memory. Strings come after their count and their offsets."""
    if array.dtype != object:
        return np.frombuffer(array.tobytes(), np.uint8)
    offsets = np.cumsum([4 * (array.size + 2), *map(len, array.flat)])
    return np.frombuffer(
        np.array([array.size, *offsets], np.int32).tobytes() + b"".join(array.flat), np.uint8
    )
