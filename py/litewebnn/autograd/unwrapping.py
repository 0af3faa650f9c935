"""Reads a tensor's values for code that also takes arrays, and that shouldn't have to import autograd for it."""

from typing import Any

from litewebnn.graph import Array


class Wrapper:
    """The base of `Tensor`."""

    __slots__ = ()

    def numpy(self) -> Array:
        raise NotImplementedError


def unwrapped(data: Any) -> Any:
    """A tensor's values, or anything else as it is. It is for arguments that are data, whatever made them."""
    return data.numpy() if isinstance(data, Wrapper) else data
