"""A call of a function of operands, with the tensors taken out of its arguments, so that it can be a cache's key."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from litewebnn.errors import ArgumentError
from litewebnn.graph import Operand

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class _Slot:
    index: int


@dataclass(frozen=True)
class Call:
    function: Callable[..., Any]
    args: tuple[Any, ...]
    options: tuple[tuple[str, Any], ...]

    @classmethod
    def of(
        cls, function: Callable[..., Any], args: Sequence[Any], options: Mapping[str, Any], kind: type[T]
    ) -> tuple["Call", list[T]]:
        """The call, and the arguments of `kind`, for which it takes operands."""
        taken: list[T] = []
        return cls(function, *_emptied([args, [*options.items()]], kind, taken)), taken

    def __call__(self, *operands: Operand) -> Any:
        return self.function(*_filled(self.args, operands), **dict(_filled(self.options, operands)))


def _emptied(value: Any, kind: type[T], taken: list[T]) -> Any:
    if isinstance(value, kind):
        taken.append(value)
        return _Slot(len(taken) - 1)
    value = value.tolist() if isinstance(value, np.ndarray) else value
    if isinstance(value, list | tuple):
        return tuple(_emptied(item, kind, taken) for item in value)
    if not isinstance(value, Hashable):
        raise ArgumentError(f"{value!r:.60} is neither a tensor nor an option")
    return value


def _filled(value: Any, operands: Sequence[Operand]) -> Any:
    if isinstance(value, _Slot):
        return operands[value.index]
    return tuple(_filled(item, operands) for item in value) if isinstance(value, tuple) else value
