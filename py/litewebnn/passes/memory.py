"""How long tensors live, and where they can lie so that those whose lives don't overlap share memory."""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from operator import itemgetter
from typing import NamedTuple, TypeVar

K = TypeVar("K", bound=Hashable)

_ALIGNMENT = 64
_ENDLESS = 1 << 62


class Life(NamedTuple):
    """The first and the last step that touch a tensor."""

    first: int
    last: int


def lives(steps: Iterable[Iterable[K]], loops: Iterable[Life] = ()) -> dict[K, Life]:
    """The life of each tensor that `steps` touch. A tensor that comes into one of the `loops` lives for all of it."""
    firsts: dict[K, int] = {}
    lasts: dict[K, int] = {}
    for step, touched in enumerate(steps):
        for key in touched:
            firsts.setdefault(key, step)
            lasts[key] = step
    found = {key: Life(first, lasts[key]) for key, first in firsts.items()}
    around = defaultdict[int, list[Life]](list)
    for loop in loops:
        for step in range(loop.first, loop.last):
            around[step].append(loop)
    for key, (first, last) in found.items() if around else ():
        ends = (loop.last for loop in around.get(last, ()) if first < loop.first)
        found[key] = Life(first, max(ends, default=last))
    return found


def last_uses(steps: Sequence[Iterable[K]]) -> list[list[K]]:
    """For each step, the tensors that no later one touches."""
    done: list[list[K]] = [[] for _ in steps]
    for key, life in lives(steps).items():
        done[life.last].append(key)
    return done


def place(lives: Mapping[K, Life], sizes: Mapping[K, int]) -> tuple[dict[K, int], int]:
    """Each tensor's offset in bytes, the lowest that is free when its life begins, and the size of the whole."""
    aligned = {key: -(-sizes[key] // _ALIGNMENT) * _ALIGNMENT for key in lives}
    offsets, gaps = dict.fromkeys(lives, 0), _Gaps()
    for key, is_birth in _events({key: life for key, life in lives.items() if aligned[key]}):
        if is_birth:
            offsets[key] = gaps.take(aligned[key])
        else:
            gaps.release(offsets[key], offsets[key] + aligned[key])
    return offsets, max((offsets[key] + aligned[key] for key in lives), default=0)


def share(lives: Mapping[K, Life], sizes: Mapping[K, int]) -> tuple[dict[K, int], list[int]]:
    """Each tensor's buffer, and the size of each buffer, for a device that can't read and write one buffer at once."""
    numbers: dict[K, int] = {}
    buffers: list[int] = []
    free: list[tuple[int, int]] = []  # the size and the number of each idle buffer, sorted
    for key, is_birth in _events(lives):
        if not is_birth:
            insort(free, (buffers[numbers[key]], numbers[key]))
        elif free:
            # The smallest that is large enough, or else the one that has least to grow.
            size, numbers[key] = free.pop(bisect_left(free, (min(sizes[key], free[-1][0]),)))
            buffers[numbers[key]] = max(size, sizes[key])
        else:
            numbers[key] = len(buffers)
            buffers.append(sizes[key])
    return numbers, buffers


def _events(lives: Mapping[K, Life]) -> list[tuple[K, bool]]:
    """Each tensor twice, in the order of steps: with True before its first step, and with False after its last."""
    births = [(life.first, key, True) for key, life in lives.items()]
    deaths = [(life.last, key, False) for key, life in lives.items()]
    return [event[1:] for event in sorted(births + deaths, key=itemgetter(0))]


class _Gaps:
    """The free stretches of an arena. They are listed by size, so that a search needn't pass each one."""

    def __init__(self) -> None:
        self._end_of: dict[int, int] = {}
        self._start_of: dict[int, int] = {}
        self._starts_by_size: dict[int, list[int]] = {}
        self._add(0, _ENDLESS)

    def take(self, size: int) -> int:
        """The lowest offset at which `size` bytes are free. They are in use from now on."""
        start = min([starts[0] for length, starts in self._starts_by_size.items() if length >= size])
        if start + size < (end := self._remove(start)):
            self._add(start + size, end)
        return start

    def release(self, start: int, end: int) -> None:
        """Free a stretch, and merge it with the gaps that it touches."""
        if start in self._start_of:
            self._remove(start := self._start_of[start])
        self._add(start, self._remove(end) if end in self._end_of else end)

    def _add(self, start: int, end: int) -> None:
        self._end_of[start], self._start_of[end] = end, start
        insort(self._starts_by_size.setdefault(end - start, []), start)

    def _remove(self, start: int) -> int:
        """Forget the gap at `start`, and give its end."""
        end = self._end_of.pop(start)
        starts = self._starts_by_size[end - start]
        del self._start_of[end], starts[bisect_left(starts, start)]
        if not starts:
            del self._starts_by_size[end - start]
        return end
