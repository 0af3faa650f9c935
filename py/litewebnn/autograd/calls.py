"""A call of a function of operands, with the tensors taken out of its arguments, so that it can be a cache's key."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from types import NoneType
from typing import Any, NamedTuple, TypeVar

import numpy as np

from litewebnn.errors import ArgumentError
from litewebnn.graph import Operand

T = TypeVar("T")

_SLOT = object()
"""The placeholder for a tensor among the arguments."""
_PLAIN = {int, float, bool, str, NoneType}


class BoundFunction(NamedTuple):
    """A function with all its arguments bound but the tensors. Calling it fills their slots with operands."""

    function: Callable[..., Any]
    args: tuple[Any, ...]
    names: tuple[str, ...]
    """The keywords of the last of `args`."""

    def __call__(self, *operands: Operand) -> Any:
        args, count = _filled(self.args, iter(operands)), len(self.args) - len(self.names)
        return self.function(*args[:count], **dict(zip(self.names, args[count:])))


def with_slots(values: Iterable[Any], kind: type[T], taken: list[T]) -> tuple[Any, ...]:
    """The arguments with a slot in the place of each value of `kind`. Those values are appended to `taken`."""
    items = []
    for value in values:
        if type(value) in _PLAIN:
            items.append(value)
        elif isinstance(value, kind):
            taken.append(value)
            items.append(_SLOT)
        elif isinstance(value, (list, tuple)):
            items.append(with_slots(value, kind, taken))
        elif isinstance(value, np.ndarray):
            items += with_slots([value.tolist()], kind, taken)
        elif isinstance(value, Hashable):
            items.append(value)
        else:
            raise ArgumentError(f"{value!r:.60} is neither a tensor nor an option")
    return tuple(items)


def _filled(args: tuple[Any, ...], operands: Iterator[Operand]) -> tuple[Any, ...]:
    return tuple(
        next(operands) if x is _SLOT else _filled(x, operands) if type(x) is tuple else x for x in args
    )
