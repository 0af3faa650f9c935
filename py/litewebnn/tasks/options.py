"""The options of a task's call. Each is numbers that its graph takes, so an export checks them by the same rows."""

from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any, Literal, NamedTuple

import numpy as np

from litewebnn.errors import ArgumentError
from litewebnn.graph import Array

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
    labels: tuple[str, ...] = ()
    """If it has any, a call may also pass a mapping from labels to values.

    The graph then takes a value for each label, and a last one for any other. Those that aren't given are the default.
    """

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.labels) + 1,) if self.labels else ()

    @property
    def is_flag(self) -> bool:
        return (self.data_type, self.least, self.most) == ("int32", 0, 1)

    def full(self, number: float) -> Array:
        """The graph's input, with this number for every label."""
        return np.array([number] * self.shape[0] if self.labels else number, self.data_type)

    def as_input(self, given: Any) -> Array:
        """The graph's input for what a call has passed."""
        if not (self.labels and isinstance(given, Mapping)):
            return self.full(self.checked(given))
        if unknown := [label for label in given if label not in self.labels]:
            raise ArgumentError(
                f"{self.name} names {unknown[0]!r:.60}, which is not one of the model's labels"
            )
        values = (self.checked(given.get(label, self.default)) for label in self.labels)
        return np.array([*values, self.default], self.data_type)

    def checked(self, given: Any) -> float:
        if given is None:
            return self.none
        is_number = isinstance(given, Integral | np.bool_ if self.data_type == "int32" else Real)
        if not (is_number and self.least <= given <= self.most):
            raise ArgumentError(f"{self.name} must be {self.wanted}, not {given!r:.60}")
        return float(given)


def fraction(name: str, default: float, labels: Sequence[str] = ()) -> Option:
    return Option(name, "float32", 0, 1, "a number from 0 to 1", default, default, tuple(labels))


def count(default: int | None = None) -> Option:
    """The most things that an answer may have."""
    return Option("count", "int32", 1, _ALL, "an integer of 1 or more, or None", default or _ALL, _ALL)


def flag(name: str, default: bool = False, labels: Sequence[str] = ()) -> Option:
    return Option(name, "int32", 0, 1, "true or false", int(default), int(default), tuple(labels))
