"""The options of a task's call. Each is a number that its graph takes, so an export checks them by the same rows."""

from numbers import Integral, Real
from typing import Any, Literal, NamedTuple

from litewebnn.errors import ArgumentError

_ALL = 2**31 - 1


class Option(NamedTuple):
    name: str
    data_type: Literal["float32", "int32"]
    least: float
    most: float
    wanted: str
    """The values that it takes, in words."""
    default: float
    """Its value if a call leaves it out."""
    none: float
    """The value that None or null stands for."""

    def checked(self, given: Any) -> float:
        if given is None:
            return self.none
        is_number = isinstance(given, Integral if self.data_type == "int32" else Real)
        if not (is_number and self.least <= given <= self.most):
            raise ArgumentError(f"{self.name} must be {self.wanted}, not {given!r:.60}")
        return float(given)


def fraction(name: str, default: float) -> Option:
    return Option(name, "float32", 0, 1, "a number from 0 to 1", default, default)


def count(default: int | None = None) -> Option:
    """The most things that an answer may have."""
    return Option("count", "int32", 1, _ALL, "an integer of 1 or more, or None", default or _ALL, _ALL)
