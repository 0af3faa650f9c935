"""How long tensors live, and where they can lie so that those whose lives don't overlap share memory."""

from bisect import insort
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar

K = TypeVar("K", bound=Hashable)

_ALIGNMENT = 64


class Life(NamedTuple):
    """The first and the last step that touch a tensor."""

    first: int
    last: int


def lives(steps: Iterable[Iterable[K]], loops: Iterable[Life] = ()) -> dict[K, Life]:
    """For steps that touch these tensors. What comes into one of the `loops` lives for all of it."""
    found: dict[K, Life] = {}
    for step, touched in enumerate(steps):
        for key in touched:
            found[key] = Life(found[key].first if key in found else step, step)
    for start, end in loops:
        found |= {
            key: Life(first, end) for key, (first, last) in found.items() if first < start <= last < end
        }
    return found


def last_uses(steps: Sequence[Iterable[K]]) -> list[list[K]]:
    """For each step, the tensors that no later one touches."""
    done: list[list[K]] = [[] for _ in steps]
    for key, life in lives(steps).items():
        done[life.last].append(key)
    return done


def place(lives: Mapping[K, Life], sizes: Mapping[K, int]) -> tuple[dict[K, int], int]:
    """Each tensor's offset in bytes, the lowest that is free when its life begins, and the size of the whole."""
    offsets: dict[K, int] = {}
    alive: list[tuple[int, int, int]] = []  # start, end and last step, by start
    total = 0
    for key, life in sorted(lives.items(), key=lambda item: item[1].first):
        alive = [block for block in alive if block[2] >= life.first]
        size, offset = -(-sizes[key] // _ALIGNMENT) * _ALIGNMENT, 0
        for start, end, _ in alive:
            if start - offset >= size:
                break
            offset = end
        insort(alive, (offset, offset + size, life.last))
        offsets[key], total = offset, max(total, offset + size)
    return offsets, total


def share(lives: Mapping[K, Life], sizes: Mapping[K, int]) -> tuple[dict[K, int], list[int]]:
    """For a device that can't read and write one buffer at once: each tensor's buffer, and the size of each buffer."""
    numbers: dict[K, int] = {}
    buffers: list[int] = []
    busy_until: dict[int, int] = {}
    for key, life in sorted(lives.items(), key=lambda item: item[1].first):
        free = (number for number, last in busy_until.items() if last < life.first)
        # The smallest that is large enough, or else the one that has least to grow.
        number = min(
            free, key=lambda n: (buffers[n] < sizes[key], abs(buffers[n] - sizes[key])), default=len(buffers)
        )
        buffers[number : number + 1] = [max([sizes[key], *buffers[number : number + 1]])]
        numbers[key], busy_until[number] = number, life.last
    return numbers, buffers
