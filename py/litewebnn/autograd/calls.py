"""A call of a function of operands, with the tensors taken out of its arguments, so that it can be a cache's key."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from types import NoneType
from typing import Any, NamedTuple, TypeVar

import numpy as np

from litewebnn.errors import ArgumentError
from litewebnn.graph import Operand

T = TypeVar("T")

_SLOT = object()
"""It stands where a tensor was."""
_PLAIN = {int, float, bool, str, NoneType}


class Call(NamedTuple):
    function: Callable[..., Any]
    args: tuple[Any, ...]
    names: tuple[str, ...]
    """The last of `args` go by these keywords."""

    def __call__(self, *operands: Operand) -> Any:
        args, count = _filled(self.args, iter(operands)), len(self.args) - len(self.names)
        return self.function(*args[:count], **dict(zip(self.names, args[count:])))


def emptied(values: Iterable[Any], kind: type[T], taken: list[T]) -> tuple[Any, ...]:
    """The `args` of a call. Those of `kind`, for which it takes operands, go to `taken`."""
    items = []
    for value in values:
        if type(value) in _PLAIN:
            items.append(value)
        elif isinstance(value, kind):
            taken.append(value)
            items.append(_SLOT)
        elif isinstance(value, (list, tuple)):
            items.append(emptied(value, kind, taken))
        elif isinstance(value, np.ndarray):
            items += emptied([value.tolist()], kind, taken)
        elif isinstance(value, Hashable):
            items.append(value)
        else:
            raise ArgumentError(f"{value!r:.60} is neither a tensor nor an option")
    return tuple(items)


def _filled(value: Any, operands: Iterator[Operand]) -> Any:
    if value is _SLOT:
        return next(operands)
    return tuple(_filled(item, operands) for item in value) if isinstance(value, tuple) else value
