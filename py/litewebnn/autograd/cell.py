"""An array that training replaces again and again: a parameter's value, one of its moments, or a buffer."""

from collections.abc import Iterable
from itertools import count

from litewebnn.errors import AutogradError, BackendError, TensorLost
from litewebnn.graph import Array
from litewebnn.io import resident
from litewebnn.io.resident import Value

LOST = "the weights since the last sync are lost, so restore a checkpoint"
clock = count(1)
"""A counter that orders the changes of cells, the calls on a tape and the backward passes."""


class Cell:
    """The holder of such an array. The array is replaced, and never changed in place."""

    __slots__ = ("array", "newer", "version")

    def __init__(self, array: Array):
        self.array = array
        self.newer: Value | None = None
        """The value that a compiled step has left, as a rule on its device. While there is one, `array` is stale."""
        self.version = 0
        """The `clock` at the last change."""

    @property
    def latest(self) -> Value:
        return self.array if self.newer is None else self.newer

    def read(self) -> Array:
        if self.newer is not None:
            raise AutogradError(
                "a compiled step has newer weights, moments and buffers than these: await step.sync() first"
            )
        return self.array

    def write(self, array: Array) -> None:
        self.array, self.newer = array, None
        self.version = next(clock)

    def advance(self, value: Value) -> None:
        self.newer = value
        self.version = next(clock)


async def bring_back(cells: Iterable[Cell]) -> None:
    """Bring the arrays of these cells up to date. Steps may go on meanwhile."""
    while away := {cell: cell.newer for cell in cells if cell.newer is not None}:
        try:
            arrays = await resident.read([*away.values()])
        except TensorLost as error:
            raise BackendError(f"{LOST}: {error}") from None
        for (cell, value), array in zip(away.items(), arrays):
            if cell.newer is value:
                cell.array, cell.newer = array, None
        cells = away
