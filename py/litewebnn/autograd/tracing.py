"""While a function is traced, its tensors are operands of a graph. A `Trace` notes what else the graph rests on."""

import gc
from collections.abc import Callable, Container
from contextvars import ContextVar
from typing import TypeVar
from weakref import ref

from litewebnn.autograd.cell import Cell
from litewebnn.errors import AutogradError
from litewebnn.graph import Array, Operand
from litewebnn.io.normalization import Normalization

T = TypeVar("T")


class Trace:
    """In one that `trains`, parameters are inputs, unless they are frozen and not among the `mutable`."""

    def __init__(self, trains: bool, mutable: Container[Cell] = ()):
        self.trains, self._mutable = trains, mutable
        self.cells: dict[Cell, Operand] = {}
        self.constants: dict[Cell, int] = {}
        """The cells that became constants, with their versions then."""
        self.buffers: list[Cell] = []
        """Those that it reads. All are inputs at first, since it may go on to change any."""
        self.updates: dict[Cell, Operand] = {}
        """The new values of buffers."""
        self.tensors: list[ref[object]] = []
        """All that it has made, none of which may outlive it."""
        self.draws: dict[Operand, Callable[[], Array]] = {}
        """Inputs that are made afresh for each run."""
        self.normalizations: list[tuple[Operand, Normalization]] = []
        self.labels: dict[Operand, tuple[str, ...]] = {}
        self.files: dict[str, bytes] = {}
        """These three are from the files of the loaded models that were called."""

    def operand(self, cell: Cell, is_frozen: bool) -> Operand:
        if cell not in self.cells:
            if self.trains and not (is_frozen and self._rests(cell)):
                self.cells[cell] = Operand(cell.array.shape, cell.array.dtype)
            else:
                self._fix(cell)
        return self.cells[cell]

    def buffer(self, cell: Cell) -> Operand:
        if cell not in self.cells:
            self.buffers.append(cell)
        return self.updates.get(cell) or self.operand(cell, is_frozen=False)

    def fix_idle_buffers(self) -> dict[Operand, Operand]:
        """Make constants of those that nothing changes. Gives the constant for each such input."""
        idle = [cell for cell in self.buffers if cell not in self.updates and self._rests(cell)]
        return {self.cells[cell]: self._fix(cell) for cell in idle}

    def _rests(self, cell: Cell) -> bool:
        return cell.newer is None and cell not in self._mutable

    def _fix(self, cell: Cell) -> Operand:
        self.cells[cell], self.constants[cell] = Operand.of(cell.read()), cell.version
        return self.cells[cell]

    def run(self, function: Callable[[], T]) -> T:
        """Call a function that gives operands, and check that it kept no tensor."""
        token = _current.set(self)
        try:
            result = function()
        finally:
            _current.reset(token)
        for generation in 0, 1, 2:  # a tensor may be garbage in a cycle, which is young as a rule
            if self._has_tensors():
                gc.collect(generation)
        if self._has_tensors():
            raise kept("in a variable, a list or an attribute")
        self.tensors.clear()
        return result

    def _has_tensors(self) -> bool:
        return any(tensor() is not None for tensor in self.tensors)


def kept(where: str) -> AutogradError:
    return AutogradError(
        f"a traced tensor is kept {where}, but it has no values. Keep what goes on from step to step in a buffer "
        "(register_buffer), and return what you want to read, in a step as `return loss, logits`"
    )


_current = ContextVar[Trace | None]("trace", default=None)
current = _current.get
