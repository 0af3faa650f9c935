"""An array that training replaces again and again: a parameter's value, or one of its moments."""

from collections.abc import Iterable
from typing import Protocol

from litewebnn.errors import AutogradError
from litewebnn.graph import Array


class Keeper(Protocol):
    async def give_back(self) -> None:
        """Bring up to date the arrays of the cells that it keeps."""


class Cell:
    """While a compiled step is its `keeper`, `array` is stale. Arrays are replaced, never changed in place."""

    __slots__ = ("array", "keeper", "version")

    def __init__(self, array: Array):
        self.array = array
        self.keeper: Keeper | None = None
        self.version = 0
        """It goes up whenever the value changes, here or at the keeper."""

    def read(self) -> Array:
        if self.keeper:
            raise AutogradError(
                "a compiled step has newer weights and moments than these: await step.sync() first"
            )
        return self.array

    def write(self, array: Array) -> None:
        self.array, self.keeper = array, None
        self.version += 1


async def bring_back(cells: Iterable[Cell]) -> None:
    for cell in cells:
        while cell.keeper:
            await cell.keeper.give_back()
