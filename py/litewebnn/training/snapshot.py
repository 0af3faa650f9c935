"""Tells whether the values that a trace rests on are still what they were."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from litewebnn.autograd.buffer import Buffer
from litewebnn.autograd.tracing import Reader


class Snapshot:
    """What some readers give now: numbers and strings by value, and anything else by identity."""

    def __init__(self, readers: Sequence[Reader]):
        self._readers = readers
        self._seen = self._read()

    def _read(self) -> list[object]:
        values: list[object] = []
        for read in self._readers:
            values += read()
        return values

    def holds(self) -> bool:
        now, seen = self._read(), self._seen
        return len(now) == len(seen) and (all(map(operator.is_, now, seen)) or all(map(_is_same, now, seen)))


def _is_same(a: Any, b: Any) -> bool:
    if a is b or type(a) is not type(b):
        return a is b
    if isinstance(a, Buffer):
        return a.cell is b.cell
    return isinstance(a, int | float | complex | str | bytes | np.number) and bool(a == b)
