"""The one kind of cache: bounded in bytes and in entries, and ready to give memory back."""

import gc
import math
from collections.abc import Hashable, Iterator
from typing import Any, Generic, TypeVar
from weakref import WeakSet

from litewebnn import limits

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class Cache(Generic[K, V]):
    """Past a bound, the entries that were used longest ago go. The latest stays, whatever its size."""

    def __init__(self, most_entries: int = limits.KEPT_SHAPES):
        self._entries: dict[K, tuple[V, int]] = {}
        self._most_entries, self._size = most_entries, 0
        self._count = 0
        self.is_crowded = False
        """Whether it has been given several entries, and has filled a quarter of its room. That stays true."""
        _all.add(self)

    def __len__(self) -> int:
        return len(self._entries)

    def get(self, key: K) -> V | None:
        if (entry := self._entries.pop(key, None)) is None:
            return None
        self._entries[key] = entry
        return entry[0]

    def put(self, key: K, value: V, size: int) -> V:
        self._size += size - self._entries.pop(key, (None, 0))[1]
        self._entries[key] = value, size
        self._count += 1
        self.is_crowded |= self._count > 1 and self._size > limits.KEPT_BYTES // 4
        while len(self) > (self._most_entries if self._size <= limits.KEPT_BYTES else 1):
            self._drop_oldest()
        return value

    def clear(self) -> None:
        self._entries, self._size = {}, 0

    def _drop_oldest(self) -> None:
        self._size -= self._entries.pop(next(iter(self._entries)))[1]


_all: WeakSet[Cache[Any, Any]] = WeakSet()


def making_room() -> Iterator[bool]:
    """Each step frees more: garbage, then all but each cache's latest entry, and then those too."""
    for kept in math.inf, 1, 0:
        for cache in [*_all]:
            while len(cache) > kept:
                cache._drop_oldest()
        gc.collect()  # the traceback of an earlier error may still hold a session
        yield True
