"""While a function is traced, its tensors are operands of a graph. A `Trace` notes what else the graph rests on."""

import gc
from collections.abc import Callable, Container
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar
from weakref import WeakSet

from litewebnn.autograd.cell import Cell
from litewebnn.errors import AutogradError
from litewebnn.graph import Array, Operand, TensorType
from litewebnn.io.normalization import Normalization

T = TypeVar("T")


class Trace:
    """One run of a function on tensors that have no values.

    In a trace that `trains`, parameters are inputs, unless they are frozen and not among the `mutable`.

    A step traces the same function again and again. So wherever this trace does what the `previous` one did at the
    same point, with the same operands, it takes that one's results. An unchanged function then makes no node at all.
    """

    def __init__(self, trains: bool, mutable: Container[Cell] = (), previous: "Trace | None" = None):
        self.trains, self._mutable = trains, mutable
        self._log: list[tuple[tuple[Any, ...], Any]] = []
        """Each call so far, as its function and arguments, with its result."""
        self._expected = iter(previous._log if previous else ())
        self.cells: dict[Cell, Operand] = {}
        self.constants: dict[Cell, int] = {}
        """The cells that became constants, with their versions then."""
        self.buffers: list[Cell] = []
        """The buffers that were read. All are inputs at first, since the function may go on to change any."""
        self.updates: dict[Cell, Operand] = {}
        """The new values of buffers."""
        self.tensors: WeakSet[object] = WeakSet()
        """The traced tensors that are alive. None may outlive the trace, since they have no values."""
        self.draws: dict[Operand, Callable[[], Array]] = {}
        """Inputs that are made afresh for each run."""
        self.normalizations: list[tuple[Operand, Normalization]] = []
        self.labels: dict[Operand, tuple[str, ...]] = {}
        self.files: dict[str, bytes] = {}
        """The packed files.

        These, the labels and the normalizations are from the files of the loaded models that were called.
        """

    def call(self, *call: Any) -> Any:
        """The result of a function, which comes first, for these arguments. It must depend on nothing else."""
        expected, result = next(self._expected, (None, None))
        if call != expected:
            result = call[0](*call[1:])
        self._log.append((call, result))
        return result

    def input(self, type: TensorType) -> Operand:
        operand: Operand = self.call(Operand, *type)
        return operand

    def constant(self, array: Array) -> Operand:
        operand: Operand = self.call(_Constant(array))
        return operand

    def operand(self, cell: Cell, is_frozen: bool) -> Operand:
        if cell not in self.cells:
            if self.trains and not (is_frozen and self._is_steady(cell)):
                self.cells[cell] = self.input(TensorType(cell.array.shape, cell.array.dtype))
            else:
                self._fix(cell)
        return self.cells[cell]

    def buffer(self, cell: Cell) -> Operand:
        if cell not in self.cells:
            self.buffers.append(cell)
        return self.updates.get(cell) or self.operand(cell, is_frozen=False)

    def fix_idle_buffers(self) -> dict[Operand, Operand]:
        """Make constants of the buffers that nothing changes. Gives the constant for each such input."""
        idle = [cell for cell in self.buffers if cell not in self.updates and self._is_steady(cell)]
        return {self.cells[cell]: self._fix(cell) for cell in idle}

    def _is_steady(self, cell: Cell) -> bool:
        return cell.newer is None and cell not in self._mutable

    def _fix(self, cell: Cell) -> Operand:
        self.cells[cell], self.constants[cell] = self.constant(cell.read()), cell.version
        return self.cells[cell]

    def run(self, function: Callable[[], T]) -> T:
        """Call a function that gives operands, and check that none of its tensors can still be reached."""
        token = _current.set(self)
        try:
            result = function()
        finally:
            _current.reset(token)
        for generation in 0, 1, 2:  # a tensor may be garbage in a cycle, which is young as a rule
            if self.tensors:
                gc.collect(generation)
        if self.tensors:
            raise kept("in a variable, a list or an attribute")
        return result


@dataclass(eq=False)
class _Constant:
    """A function that makes a constant. Two are equal if their arrays are, bit for bit."""

    array: Array

    def __call__(self) -> Operand:
        return Operand.of(self.array)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, _Constant):
            return False
        a, b = self.array, other.array
        return a is b or (a.shape == b.shape and a.dtype == b.dtype and a.tobytes() == b.tobytes())


def kept(where: str) -> AutogradError:
    return AutogradError(
        f"a traced tensor is kept {where}, but it has no values. Keep what goes on from step to step in a buffer "
        "(register_buffer), and return what you want to read, in a step as `return loss, logits`"
    )


_current = ContextVar[Trace | None]("trace", default=None)
current = _current.get
