"""The arrays that an export stores: each once, and no wider than its values need."""

from collections.abc import Collection, Hashable, Iterator, Mapping
from hashlib import sha256
from typing import TypeVar

import numpy as np

from litewebnn import ops
from litewebnn.graph import Array, Operand, constant

K = TypeVar("K", bound=Hashable)

_LEAST_NARROWED = 64


class Sources:
    def __init__(self) -> None:
        self._numbers: dict[bytes, int] = {}
        self._contents: list[memoryview] = []

    def number(self, array: Array) -> int:
        data = np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
        number = self._numbers.setdefault(sha256(data).digest(), len(self._contents))
        self._contents[number : number + 1] = [data]
        return number

    def files(
        self, users: Mapping[K, Collection[int]]
    ) -> Iterator[tuple[set[K], bytes, dict[int, tuple[int, int]]]]:
        """A file for each set of routes that share sources, with where each of those starts and ends."""
        groups: dict[frozenset[K], list[int]] = {}
        for number in range(len(self._contents)):
            groups.setdefault(frozenset(name for name, used in users.items() if number in used), []).append(
                number
            )
        for names, numbers in groups.items():
            data, spans = bytearray(), {}
            for number in numbers:
                data += bytes(-len(data) % 8)
                spans[number] = len(data), len(data) + len(self._contents[number])
                data += self._contents[number]
            if names:
                yield {*names}, bytes(data), spans


def narrowed(array: Array) -> Operand:
    """The same values, made of the least that holds them. Passes widen small weights, and unpack small 4-bit ones."""
    if array.size < _LEAST_NARROWED:
        return constant(array)
    if not any(array.strides):
        return ops.expand(constant(array.flat[0]), array.shape)
    with np.errstate(over="ignore"):
        if array.dtype == np.float32 and np.array_equal(halves := array.astype(np.float16), array):
            return ops.cast(constant(halves), "float32")
    if array.dtype != np.int8 or array.size % 2 or array.min() < -8 or array.max() > 7:
        return constant(array)
    lower, upper = array.reshape(-1, 2).T
    return ops.reshape(ops.unpack(constant(upper << 4 | lower & 15), 4), array.shape)
