"""While a function is traced, its tensors are operands of a graph. A `Trace` notes what else the graph rests on."""

import dis
import inspect
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from litewebnn.autograd.cell import Cell
from litewebnn.graph import Array, Operand

Reader = Callable[[], Sequence[object]]


class Trace:
    """In one that `trains`, parameters are inputs, unless they are frozen and not among the `restless`."""

    def __init__(self, trains: bool, restless: Container[Cell] = ()):
        self.trains, self._restless = trains, restless
        self.cells: dict[Cell, Operand] = {}
        self.constants: dict[Cell, int] = {}
        """The cells that became constants, with their versions then."""
        self.draws: dict[Operand, Callable[[], Array]] = {}
        """Inputs that are made afresh for each run."""
        self.limits: list[tuple[Operand, int]] = []
        """Ids, each with the number that they must be below."""
        self.readers: list[Reader] = []
        """They give what Python decided by. If that changes, the function must be traced again."""

    def operand(self, cell: Cell, is_frozen: bool) -> Operand:
        if cell not in self.cells:
            if self.trains and (not is_frozen or cell.keeper or cell in self._restless):
                self.cells[cell] = Operand(cell.array.shape, cell.array.dtype)
            else:
                self.cells[cell], self.constants[cell] = Operand.of(cell.read()), cell.version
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


def watch(read: Reader) -> None:
    if trace := current():
        trace.readers.append(read)


def watch_variables(function: Callable[..., Any]) -> None:
    """Watch the variables outside a function that it reads and doesn't write."""
    function = getattr(function, "__func__", function)
    if not inspect.isfunction(function):
        return
    steps = [*dis.get_instructions(function)]
    written = {step.argval for step in steps if step.opname in ("STORE_GLOBAL", "STORE_DEREF")}
    names = {step.argval for step in steps if step.opname == "LOAD_GLOBAL"} - written
    cells = [
        cell
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ())
        if name not in written
    ]
    watch(lambda: [*map(function.__globals__.get, names), *(cell.cell_contents for cell in cells)])


class Snapshot:
    """What some readers give now: numbers and strings by value, and anything else by identity."""

    def __init__(self, readers: Sequence[Reader]):
        self._readers = readers
        self._seen = self._read()

    def _read(self) -> list[object]:
        return [value for read in self._readers for value in read()]

    def holds(self) -> bool:
        now = self._read()
        return len(now) == len(self._seen) and all(
            a is b or (type(a) is type(b) and isinstance(a, int | float | str) and a == b)
            for a, b in zip(now, self._seen)
        )
