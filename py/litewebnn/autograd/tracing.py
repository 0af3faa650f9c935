"""While a function is traced, its tensors are operands of a graph. A `Trace` notes what else the graph rests on."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from litewebnn.autograd.cell import Cell
from litewebnn.graph import Array, Operand

T = TypeVar("T")


class Trace:
    """In one that `trains`, parameters that aren't frozen are inputs. All others are constants."""

    def __init__(self, trains: bool):
        self.trains = trains
        self.cells: dict[Cell, Operand] = {}
        self.draws: dict[Operand, Callable[[], Array]] = {}
        """Inputs that are made afresh for each run."""
        self.limits: list[tuple[Operand, int]] = []
        """Ids, each with the number that they must be below."""
        self.watched: list[tuple[Callable[[], object], object]] = []
        """What Python decided by. If one gives something else, the function must be traced again."""

    def operand(self, cell: Cell, is_frozen: bool) -> Operand:
        if cell not in self.cells:
            if self.trains and not is_frozen:
                self.cells[cell] = Operand(cell.array.shape, cell.array.dtype)
            else:
                self.cells[cell] = Operand.of(cell.read())
                watch(lambda: cell.keeper or cell.array)
        return self.cells[cell]

    @contextmanager
    def running(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)


_current = ContextVar[Trace | None]("trace", default=None)
current = _current.get


def watch(read: Callable[[], T]) -> T:
    """`read()`. A trace is good for as long as that gives the very same object."""
    value = read()
    if trace := current():
        trace.watched.append((read, value))
    return value
