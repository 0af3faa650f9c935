"""While a function is traced, its tensors are operands of a graph. A `Trace` notes what else the graph rests on."""

from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from litewebnn.autograd.cell import Cell
from litewebnn.graph import Array, Operand
from litewebnn.io.normalization import Normalization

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
        self.readers: list[Reader] = []
        """They give what tensors and modules told of themselves. If that changes, the trace is stale."""
        self.normalizations: list[tuple[Operand, Normalization]] = []
        self.labels: dict[Operand, tuple[str, ...]] = {}
        self.files: dict[str, bytes] = {}
        """These three are from the files of the loaded models that were called."""

    def operand(self, cell: Cell, is_frozen: bool) -> Operand:
        if cell not in self.cells:
            if self.trains and (not is_frozen or cell.newer is not None or cell in self._restless):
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
