"""Places buffers in one block of memory, so that those whose lives don't overlap share it."""

from bisect import insort
from collections.abc import Hashable, Mapping
from typing import NamedTuple, TypeVar

K = TypeVar("K", bound=Hashable)

_ALIGNMENT = 16


class Life(NamedTuple):
    """A buffer of `size` floats, which is in use from step `first` to step `last`."""

    first: int
    last: int
    size: int


def place(lives: Mapping[K, Life]) -> tuple[dict[K, int], int]:
    """Each buffer's offset, the lowest that is free when its life begins, and the size of the whole."""
    offsets: dict[K, int] = {}
    alive: list[tuple[int, int, int]] = []  # start, end and last step, by start
    total = 0
    for key, life in sorted(lives.items(), key=lambda item: item[1].first):
        alive = [block for block in alive if block[2] >= life.first]
        size, offset = -(-life.size // _ALIGNMENT) * _ALIGNMENT, 0
        for start, end, _ in alive:
            if start - offset >= size:
                break
            offset = end
        insort(alive, (offset, offset + size, life.last))
        offsets[key], total = offset, max(total, offset + size)
    return offsets, total
