"""Tensors that stay on the device that made them."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from litewebnn.graph import Array, TensorType


class Home(Protocol):
    """What a tensor needs of its device."""

    async def read(self, tensors: Sequence["Resident"]) -> list[Array]: ...

    def free(self, number: int) -> None: ...


class Resident:
    """The tensor that its `home` knows by `number`. It is freed there when the last reference to it goes."""

    __slots__ = ("__weakref__", "dtype", "home", "is_shared", "number", "shape")

    def __init__(self, home: Home, number: int, type: TensorType):
        self.home, self.number = home, number
        self.shape, self.dtype = type
        self.is_shared = False
        """Whether something outside a session's state refers to it, so that no run may overwrite it."""

    def __del__(self) -> None:
        self.home.free(self.number)


Value = Array | Resident


def zeros(type: TensorType) -> Array:
    """Zeros that take no room. A device makes its own, so nothing is copied to it."""
    return np.broadcast_to(np.zeros((), type.dtype), type.shape)


def is_zeros(array: Array) -> bool:
    """Whether `zeros` made it."""
    return not any(array.strides) and array.ndim > 0 and not any(array[(0,) * array.ndim].tobytes())


async def to_host(values: Sequence[Value], but_for: Home | None = None) -> list[Value]:
    """The values with arrays in the place of resident tensors, `but_for` those of one home."""
    homes: dict[Home, dict[int, Resident]] = {}
    for place, x in enumerate(values):
        if isinstance(x, Resident) and x.home is not but_for:
            homes.setdefault(x.home, {})[place] = x
    results = list(values)
    for home, tensors in homes.items():
        for place, array in zip(tensors, await home.read([*tensors.values()])):
            results[place] = array
    return results


async def read(values: Sequence[Value]) -> list[Array]:
    """All the values as arrays. Each device is asked once."""
    return await to_host(values)  # type: ignore[return-value]
