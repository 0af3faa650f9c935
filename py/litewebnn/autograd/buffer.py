"""`Buffer`: state that a function changes, and that no optimizer does."""

from typing import Any, Self

from numpy.typing import ArrayLike

from litewebnn import ops
from litewebnn.autograd import tracing
from litewebnn.autograd.cell import Cell
from litewebnn.autograd.data import as_content
from litewebnn.autograd.tensor import Mutable, Tensor, as_tensor
from litewebnn.errors import AutogradError, DTypeError
from litewebnn.graph import Array, Operand


class Buffer(Mutable):
    """A tensor that lasts from step to step and has no gradient, such as a running mean.

    It holds floats, integers or booleans. A compiled step changes it on the device. In a module, it is in
    `state_dict` and in checkpoints if it is `persistent`.
    """

    __slots__ = ("_is_replaced", "persistent")

    def __init__(self, data: ArrayLike, persistent: bool = True):
        self._hold(Cell(as_content(data.detach() if isinstance(data, Tensor) else data)))
        self._variable, self._is_replaced, self.persistent = None, False, persistent

    def assign(self, data: ArrayLike) -> None:
        """Replace the values by those of `data`, which has the same shape. In a step, it happens at each run."""
        trace, values = tracing.current(), as_tensor(data).detach()
        if self._is_replaced:
            raise AutogradError("the module has replaced this buffer: read its attribute again")
        if not trace:
            super().assign(values)
            return
        if not trace.trains:
            raise AutogradError("a model can't change a buffer: call eval() on the module first")
        self._check_fit(values.shape)
        if values.dtype.kind == "f" != self.dtype.kind:
            raise DTypeError(f"{values.dtype} doesn't fit a buffer of {self.dtype}")
        trace.updates[self.cell] = trace.call(ops.cast_to, values.operand(), self._content.dtype)

    def replaced(self, data: ArrayLike) -> Self:
        """Assign for `module.name = data`. Gives the buffer for the attribute, while this one keeps the old values."""
        trace, twin = tracing.current(), object.__new__(type(self))
        if not trace and self.cell.newer is not None:  # the old ones can't be read
            self.assign(data)
            return self
        twin._hold(self.cell)
        twin._variable, twin._is_replaced, twin.persistent = None, False, self.persistent
        before = self.operand() if trace else self._array()
        self.assign(data)
        self._content, self._trace, self._is_replaced = before, trace, True
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        return Buffer, (self.numpy(), self.persistent)

    def _array(self) -> Array:
        if self._is_replaced:
            return super()._array()
        if not tracing.current():
            return self.cell.read()
        if not self.operand().is_constant:
            raise AutogradError("a step can't read the values of a buffer: use only tensor operations")
        return self.operand().evaluate()

    def operand(self) -> Operand:
        trace = tracing.current()
        assert trace
        return super().operand() if self._is_replaced else trace.buffer(self.cell)
