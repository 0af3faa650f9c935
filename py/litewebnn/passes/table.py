"""A backend's functions by operator."""

from collections.abc import Callable
from typing import TypeVar

from litewebnn.graph import Operator

F = TypeVar("F")


class OperatorTable(dict[Operator, F]):
    def of(self, *kinds: Operator) -> Callable[[F], F]:
        """A decorator that enters a function for some operators."""

        def enter(function: F) -> F:
            self.update(dict.fromkeys(kinds, function))
            return function

        return enter
