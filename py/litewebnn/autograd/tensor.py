"""`Tensor`, and its kinds `Parameter` and `TokenIds`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from litewebnn.autograd import tape, tracing
from litewebnn.autograd.cell import Cell
from litewebnn.autograd.data import INT, Ints, as_floats, shaped
from litewebnn.autograd.methods import Methods
from litewebnn.autograd.tape import AutogradContext, Variable
from litewebnn.autograd.unwrapping import unwrapped
from litewebnn.autograd.view import heat_map
from litewebnn.errors import AutogradError, ShapeError
from litewebnn.graph import Array, Operand, dtypes
from litewebnn.graph.shape import Shape

M = TypeVar("M", bound="Mutable")


class Tensor(Methods["Tensor"]):
    """An immutable array that records how it is computed, so that `backward` can differentiate it.

    It has Python's operators, NumPy's indexing, the methods below, and every graph operator as a method with
    `GraphBuilder`'s options: `x.conv2d(w, strides=[2, 2]).relu()`. Numbers and arrays mix in freely.
    """

    __slots__ = ()

    def __init__(self, data: ArrayLike, shape: Ints | None = None, dtype: DTypeLike | None = None):
        self._content, self._variable, self._trace = as_floats(unwrapped(data), shape, dtype), None, None

    def _repr_html_(self) -> str | None:
        try:
            return heat_map(type(self).__name__, self.numpy())
        except AutogradError:
            return None

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy has the values, but not the tape."""
        return Tensor._result, (self._array(),)

    @classmethod
    def _result(cls, content: Array | Operand, variable: Variable | None = None) -> Tensor:
        return (TokenIds if content.dtype.kind == "i" else Tensor)._of(content, variable)

    @staticmethod
    def from_array(
        data: ArrayLike,
        shape: Ints | None = None,
        dtype: DTypeLike | None = None,
        *,
        ctx: AutogradContext | None = None,
    ) -> Tensor:
        """A copy of `data`, in `shape` if that is given. A float64 array stays so, and all else becomes float32."""
        return Tensor._of(as_floats(unwrapped(data), shape, dtype), Variable(ctx) if ctx else None)

    @staticmethod
    def parameter(
        data: ArrayLike,
        shape: Ints | None = None,
        dtype: DTypeLike | None = None,
        *,
        ctx: AutogradContext | None = None,
    ) -> Parameter:
        """A tensor as `from_array` makes, which collects gradients, and which an optimizer may change."""
        return Parameter(data, shape, dtype, ctx=ctx)

    @staticmethod
    def scalar(value: float, dtype: DTypeLike | None = None, *, ctx: AutogradContext | None = None) -> Tensor:
        return Tensor.from_array(value, (), dtype, ctx=ctx)

    @staticmethod
    def zeros(shape: Ints, dtype: DTypeLike = "float32", *, ctx: AutogradContext | None = None) -> Tensor:
        return Tensor.from_array(np.zeros(Shape(shape)), dtype=dtype, ctx=ctx)

    @staticmethod
    def ones(shape: Ints, dtype: DTypeLike = "float32", *, ctx: AutogradContext | None = None) -> Tensor:
        return Tensor.from_array(np.ones(Shape(shape)), dtype=dtype, ctx=ctx)


as_tensor, promoted = Tensor._as_tensor, Tensor._promoted


def _in_place(compute: Callable[[Tensor, Any], Tensor]) -> Callable[[M, Any], M]:
    def change(self: M, other: Any) -> M:
        self._change(compute(self, other))
        return self

    return change


class Mutable(Tensor):
    """A tensor whose values are replaced from time to time: a parameter or a buffer."""

    __slots__ = ("cell",)

    def _hold(self, cell: Cell) -> None:
        self.cell, self._content, self._trace = cell, Operand(cell.array.shape, cell.array.dtype), None

    __iadd__, __isub__ = _in_place(Tensor.__add__), _in_place(Tensor.__sub__)
    __imul__, __itruediv__ = _in_place(Tensor.__mul__), _in_place(Tensor.__truediv__)
    add_, sub_, mul_, div_ = __iadd__, __isub__, __imul__, __itruediv__
    copy_ = _in_place(lambda _, other: other)

    def _change(self, values: Tensor) -> None:
        self.assign(values)

    def assign(self, data: ArrayLike) -> None:
        """Replace the values by a copy of `data`, which has the same shape."""
        self.cell.write(self.fitted(data))

    def fitted(self, data: ArrayLike) -> Array:
        """A copy of `data` in this tensor's data type, if it has its shape."""
        array = dtypes.to_array(unwrapped(data), self._content.dtype)
        self._check_fit(array.shape)
        return array

    def _check_fit(self, shape: Ints) -> None:
        if shape != self.shape:
            raise ShapeError(
                f"{list(shape)} doesn't fit a {type(self).__name__.lower()} of {list(self.shape)}"
            )


class Parameter(Mutable):
    """A tensor that training changes. `Tensor.parameter` makes one too."""

    __slots__ = ()
    _variable: Variable

    def __init__(
        self,
        data: ArrayLike,
        shape: Ints | None = None,
        dtype: DTypeLike | None = None,
        *,
        ctx: AutogradContext | None = None,
    ):
        self._hold(Cell(as_floats(unwrapped(data), shape, dtype)))
        self._variable = Variable(ctx or AutogradContext.default(), cell=self.cell)

    @property
    def requires_grad(self) -> bool:
        """Whether the parameter trains. Set it to False to freeze it."""
        return self._variable.requires_grad

    @requires_grad.setter
    def requires_grad(self, value: bool) -> None:
        self._variable.requires_grad = bool(value)
        if not value:
            self.zero_grad()

    def _change(self, values: Tensor) -> None:
        if tracing.current() or (self.requires_grad and tape.is_recording()):
            raise AutogradError(
                "a parameter changes in place only under `with lw.no_grad():`, and not in a trace"
            )
        self.assign(values)

    def __reduce__(self) -> tuple[Any, ...]:
        return Parameter, (self._array(),), (None, {"requires_grad": self.requires_grad})

    def __deepcopy__(self, memo: object) -> Parameter:
        twin = Parameter(self._array(), ctx=self._variable.context)
        twin.requires_grad = self.requires_grad
        return twin

    def zero_grad(self) -> None:
        self._variable.grad = None

    def _array(self) -> Array:
        if (trace := tracing.current()) and trace.trains and self.requires_grad:
            raise AutogradError("a traced function can't read the values of a parameter that trains")
        return self.cell.read()

    def operand(self) -> Operand:
        trace = tracing.current()
        assert trace
        return trace.operand(self.cell, is_frozen=not self.requires_grad)


class TokenIds(Tensor):
    """Integers, for embedding look-ups and cross-entropy targets. An id that is out of range there is refused."""

    __slots__ = ()

    def __init__(self, data: ArrayLike, shape: Ints | None = None):
        self._content, self._variable, self._trace = shaped(dtypes.to_array(data, INT), shape), None, None

    @classmethod
    def below(cls, limit: int, ids: Any) -> Tensor:
        """`ids` as a tensor, checked to be from 0 to below `limit`. A trace checks them at each run."""
        return cls._ids(limit, ids)
