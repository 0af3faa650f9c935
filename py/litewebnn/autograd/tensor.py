"""`Tensor`, with NumPy's and PyTorch's operations, and its kinds `Parameter` and `TokenIds`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache, partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from litewebnn import ops
from litewebnn.autograd import composites, numpy_functions, subscripts, tape, tracing
from litewebnn.autograd.cell import Cell
from litewebnn.autograd.composites import Axes, axes_of
from litewebnn.autograd.data import (
    FLOAT,
    INT,
    MASK,
    Ints,
    as_content,
    as_floats,
    check_ids,
    id_words,
    shaped,
    widest,
)
from litewebnn.autograd.tape import AutogradContext, Variable
from litewebnn.autograd.unwrapping import unwrapped
from litewebnn.autograd.value import Value
from litewebnn.autograd.view import heat_map
from litewebnn.errors import ArgumentError, AutogradError, DTypeError, ShapeError
from litewebnn.graph import Array, DType, Operand, Operator, dtypes
from litewebnn.graph.ir import OPERATORS
from litewebnn.graph.shape import Shape
from litewebnn.graph.shapes import axis_of

K = TypeVar("K", bound="Kept")
_MOST_HELD = 1 << 31
_MOST_REDUCTIONS = 256
_OWN_TYPES = {"indices", "condition"}
"""The operands that keep their data type."""


def _binary(op: Operator, reflected: bool = False) -> Callable[[Tensor, Any], Tensor]:
    """`operate` has the same quick way, but reaching it there adds a fifth to the time of a tiny sum."""

    def method(self: Tensor, other: Any) -> Any:
        pair = (other, self) if reflected else (self, other)
        alike = _alike(pair, _least(op))
        return Tensor._applied(op, alike) if alike else operate(op, *pair)

    return method


@lru_cache(_MOST_REDUCTIONS)
def _reduced(op: Operator, axis: Axes, keepdims: bool) -> Callable[[Operand], Any]:
    return lambda x: op(x, axes=axes_of(axis, x.rank), keep_dimensions=keepdims)


def _reduction(op: Operator) -> Callable[..., Tensor]:
    def reduce(
        self: Tensor, axis: Axes = None, keepdims: bool = False, *, dim: Axes = None, keepdim: bool = False
    ) -> Tensor:
        x = self if self._content.dtype.kind == "f" else promoted(self, least=_least(op))[0]
        axis = dim if axis is None else axis
        axis = axis if axis is None or type(axis) is int else axes_of(axis, self.ndim)
        result: Tensor = Tensor._applied(_reduced(op, axis, bool(keepdims or keepdim)), [x])
        return result

    reduce.__doc__ = f"`{op.name}` along an axis or several, by default all."
    return reduce


@lru_cache(_MOST_REDUCTIONS)
def _along(function: Callable[[Operand, int], Operand], axis: int) -> Callable[[Operand], Operand]:
    return lambda x: function(x, axis_of(axis, x.rank))


def _normalization(function: Callable[[Operand, int], Operand]) -> Callable[..., Tensor]:
    def normalize(self: Tensor, axis: int = -1, *, dim: int | None = None) -> Tensor:
        x = self if self._content.dtype.kind == "f" else promoted(self, least=FLOAT)[0]
        axis = axis if dim is None else dim
        axis = axis if type(axis) is int else axis_of(axis, x.ndim)
        result: Tensor = Tensor._applied(_along(function, axis), [x])
        return result

    return normalize


def _extreme(elementwise: Operator, reduction: Operator) -> Callable[..., Tensor]:
    reduce = _reduction(reduction)

    def extreme(self: Tensor, axis: Axes | Tensor = None, *args: Any, **options: Any) -> Tensor:
        """Along an axis or several, by default all, or else against another tensor. Ties share the gradient."""
        result: Tensor = (
            operate(elementwise, self, axis)
            if isinstance(axis, Tensor)
            else reduce(self, axis, *args, **options)
        )
        return result

    return extreme


def _arg(op: Operator) -> Callable[..., Tensor]:
    def arg(
        self: Tensor, axis: int | None = None, keepdims: bool = False, *, dim: int | None = None
    ) -> Tensor:
        """The place of the first extreme along an axis, by default of the flattened tensor."""
        axis = dim if axis is None else axis
        x, axis = (self.reshape(-1), 0) if axis is None else (self, axis_of(axis, self.ndim))
        result: Tensor = operate(op, x, axis, keep_dimensions=keepdims)
        return result

    return arg


class Tensor(Value):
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
        """As `from_array`, but it collects gradients, and an optimizer may change it."""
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

    __add__, __radd__ = _binary(ops.add), _binary(ops.add, reflected=True)
    __sub__, __rsub__ = _binary(ops.sub), _binary(ops.sub, reflected=True)
    __mul__, __rmul__ = _binary(ops.mul), _binary(ops.mul, reflected=True)
    __truediv__, __rtruediv__ = _binary(ops.div), _binary(ops.div, reflected=True)
    __pow__, __rpow__ = _binary(ops.pow), _binary(ops.pow, reflected=True)
    __lt__, __le__ = _binary(ops.lesser), _binary(ops.lesser_or_equal)
    __gt__, __ge__ = _binary(ops.greater), _binary(ops.greater_or_equal)
    __and__, __or__ = _binary(ops.logical_and), _binary(ops.logical_or)
    __hash__ = object.__hash__
    maximum, minimum = _binary(ops.max), _binary(ops.min)
    sum, mean, prod = _reduction(ops.reduce_sum), _reduction(ops.reduce_mean), _reduction(ops.reduce_product)
    logsumexp = _reduction(ops.reduce_log_sum_exp)
    max, min = _extreme(ops.max, ops.reduce_max), _extreme(ops.min, ops.reduce_min)
    argmax, argmin = _arg(ops.arg_max), _arg(ops.arg_min)
    softmax, log_softmax = _normalization(ops.softmax), _normalization(composites.log_softmax)

    def __array_function__(
        self, function: Any, types: object, args: Sequence[Any], options: dict[str, Any]
    ) -> Any:
        op = numpy_functions.OPERATOR_OF.get(function)
        if op and not options and len(args) == len(op.positional):
            return operate(op, *args)
        return numpy_functions.call(function, args, options, as_tensor)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Any:
        return self.__array_function__(
            ufunc if method == "__call__" else getattr(ufunc, method), (), args, options
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy has the values, but not the tape."""
        return Tensor._result, (self._array(),)

    def __eq__(self, other: object) -> Any:
        return NotImplemented if other is None or isinstance(other, str) else operate(ops.equal, self, other)

    def __ne__(self, other: object) -> Any:
        return (
            NotImplemented if other is None or isinstance(other, str) else operate(ops.not_equal, self, other)
        )

    def __neg__(self) -> Tensor:
        return self.neg()

    def __abs__(self) -> Tensor:
        return self.abs()

    def __invert__(self) -> Tensor:
        return self.logical_not()

    def __matmul__(self, other: Any) -> Tensor:
        result: Tensor = Tensor._applied(composites.matmul, promoted(self, other, least=FLOAT))
        return result

    def __rmatmul__(self, other: Any) -> Tensor:
        result: Tensor = Tensor._applied(composites.matmul, promoted(other, self, least=FLOAT))
        return result

    matmul = __matmul__

    def __getattr__(self, name: str) -> Callable[..., Tensor]:
        if name not in OPERATORS or not OPERATORS[name].is_public:
            raise AttributeError(f"a tensor has no attribute {name!r}")
        return partial(operate, OPERATORS[name], self)

    @staticmethod
    def _through(function: Callable[..., Operand], *args: Any, **options: Any) -> Tensor:
        result: Tensor = Tensor.apply(function, *args, **options)
        return result

    def var(self, axis: Axes = None, keepdims: bool = False, ddof: int = 0) -> Tensor:
        """The variance. As in NumPy it divides by n; `ddof=1` gives PyTorch's."""
        return self._through(
            composites.variance, *promoted(self, least=FLOAT), axes_of(axis, self.ndim), keepdims, ddof
        )

    def std(self, axis: Axes = None, keepdims: bool = False, ddof: int = 0) -> Tensor:
        return self.var(axis, keepdims, ddof).sqrt()

    def cumsum(self, axis: int) -> Tensor:
        return self.cumulative_sum(axis_of(axis, self.ndim))

    def clamp(self, min_value: float | None = None, max_value: float | None = None) -> Tensor:
        return self._through(ops.clamp, self, min_value=min_value, max_value=max_value)

    clip = clamp

    def astype(self, dtype: DTypeLike) -> Tensor:
        """In float32, float64, int32 or bool."""
        dtype = dtypes.parse(dtype)
        if dtype not in ("float32", "float64", "int32", "bool"):
            raise DTypeError(f"a tensor holds float32, float64, int32 or bool, not {dtype}")
        if dtype == self.dtype:
            return self
        return self.not_equal(0) if dtype.kind == "b" else self._through(ops.cast, self, dtype)

    cast = astype

    def reshape(self, *shape: int | Ints) -> Tensor:
        """One size may be -1, for what is left."""
        return self._through(composites.reshape, self, _listed(shape))

    def flatten(self, start: int = 0) -> Tensor:
        """Merge the axes from `start` on."""
        return self.reshape(*self.shape[: axis_of(start, self.ndim or 1)], -1)

    def squeeze(self, axis: Axes = None) -> Tensor:
        """Drop axes of size 1, by default all."""
        axes = (
            [i for i, size in enumerate(self.shape) if size == 1]
            if axis is None
            else axes_of(axis, self.ndim)
        )
        return self.reshape([size for i, size in enumerate(self.shape) if i not in axes])

    def unsqueeze(self, axis: int) -> Tensor:
        axis = axis_of(axis, self.ndim + 1)
        return self.reshape(*self.shape[:axis], 1, *self.shape[axis:])

    def transpose(self, *axes: int | Ints, permutation: Ints | None = None) -> Tensor:
        """Reorder the axes, by default in reverse. Given just two of more, swap them."""
        order = _listed(axes) or permutation
        if order and len(axes) == 2 < self.ndim:
            return self.swapaxes(*order)
        if order and len(axes) == 2 and axes_of(order, self.ndim) == (0, 1):
            raise ArgumentError("transpose(0, 1) of a matrix swaps in PyTorch, but not in NumPy: use .T")
        return self._through(ops.transpose, self, permutation=order and axes_of(order, self.ndim))

    def permute(self, *axes: int | Ints) -> Tensor:
        return self.transpose(permutation=_listed(axes))

    def swapaxes(self, first: int, second: int) -> Tensor:
        first, second = axes_of((first, second), self.ndim)
        return self.permute([{first: second, second: first}.get(axis, axis) for axis in range(self.ndim)])

    @property
    def T(self) -> Tensor:
        return self.transpose()

    def concat(self, others: Sequence[Tensor], axis: int = 0) -> Tensor:
        """Join this tensor and `others` along an axis."""
        return self._through(ops.concat, promoted(self, *others), axis_of(axis, self.ndim))

    def gather(self, indices: Any, *, axis: int = 0) -> Tensor:
        """The slices at `indices` along an axis."""
        axis = axis_of(axis, self.ndim)
        return self._through(ops.gather, self, _places(indices, self.shape[axis]), axis=axis)

    def __len__(self) -> int:
        if not self.shape:
            raise DTypeError("a scalar has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Tensor]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, key: Any) -> Tensor:
        if not tracing.current() and (part := subscripts.cut(whole := self._array(), key)) is not None:
            entry = tape.record(tape.Cut(key), [whole], [part], [self._variable])
            return Tensor._result(part, entry.variable() if entry else None)
        return self._through(subscripts.pick, self, subscripts.parse(key, self.shape, _places))


def _in_place(compute: Callable[[Tensor, Any], Tensor]) -> Callable[[K, Any], K]:
    def change(self: K, other: Any) -> K:
        self._change(compute(self, other))
        return self

    return change


class Kept(Tensor):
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


class Parameter(Kept):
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
        self._variable = Variable(ctx or AutogradContext.default(), is_parameter=True)

    @property
    def requires_grad(self) -> bool:
        """Set it to False to freeze the parameter."""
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
    """Integers, for embedding look-ups and cross-entropy targets. One that is out of range there is refused."""

    __slots__ = ()

    def __init__(self, data: ArrayLike, shape: Ints | None = None):
        self._content, self._variable, self._trace = shaped(dtypes.to_array(data, INT), shape), None, None

    @classmethod
    def below(cls, limit: int, ids: Any) -> Tensor:
        """`ids` as a tensor, checked to be from 0 to below `limit`. What is traced checks each time it runs."""
        tensor = as_tensor(ids)
        if tensor.dtype != INT:
            raise DTypeError(f"ids must be integers, not {tensor.dtype}")
        if tensor._trace or (tracing.current() and not tensor.operand().is_constant):
            return cls._through(_checked_ids, tensor, limit)
        check_ids(tensor._array(), limit)
        return tensor


def _checked_ids(ids: Operand, limit: int) -> Operand:
    return ops.within(ids, 0, limit - 1, *id_words(limit))


def as_tensor(data: Any) -> Tensor:
    """A tensor as it is, and a list that holds some stacked. Else a copy, as floats, ids or booleans."""
    data = _stacked(data)
    return data if isinstance(data, Tensor) else Tensor._result(as_content(data))


def _stacked(data: Any) -> Any:
    """Nested lists as one tensor, with its gradients, if any item is a tensor. Else `data` as it is."""
    if not isinstance(data, list | tuple):
        return data
    items = [*map(_stacked, data)]
    if not any(isinstance(x, Tensor) for x in items):
        return data
    first, *rest = (x.unsqueeze(0) for x in promoted(*items))
    return first.concat(rest)


def _alike(values: Sequence[Any], least: DType) -> list[Tensor] | None:
    """`promoted` the quick way, for tensors and arrays of one data type, and numbers that it holds."""
    dtype, are_all = None, True
    for x in values:
        if not isinstance(x, Tensor):
            are_all = False
        elif dtype is None:
            dtype = x._content.dtype
        elif x._content.dtype != dtype:
            return None
    if dtype is None or not (dtype.kind == "f" or (dtype == INT and least != FLOAT)):
        return None
    if are_all:
        return [*values]
    tensors = []
    for x in values:
        is_number = type(x) is int or (type(x) is float and dtype.kind == "f")
        if (is_number and abs(x) < _MOST_HELD) or (type(x) is np.ndarray and x.dtype == dtype and x.size):
            x = Tensor._result(np.array(x, dtype, order="C"))
        elif not isinstance(x, Tensor):
            return None
        tensors.append(x)
    return tensors


def promoted(*values: Any, least: DType = MASK) -> list[Tensor]:
    """As tensors of one data type, and at `least` that. Plain numbers and arrays don't widen a tensor's floats."""
    if alike := _alike(values, least):
        return alike
    values = (*map(_stacked, values),)
    dtype = widest(least, *(x._content.dtype for x in values if isinstance(x, Tensor)))
    convert = (
        partial(as_floats, shape=None, dtype=dtype)
        if dtype.kind == "f"
        else partial(as_content, floats=FLOAT)
    )
    tensors = [x if isinstance(x, Tensor) else Tensor._result(convert(x)) for x in values]
    dtype = widest(dtype, *(x._content.dtype for x in tensors))
    return tensors if dtype == MASK else [x.astype(dtype) for x in tensors]


@cache
def _least(op: Operator) -> DType:
    """The narrowest data type that it computes in."""
    if op.takes in (dtypes.ANY, dtypes.MASKS):
        return MASK
    return INT if INT in op.takes and op is not ops.div else FLOAT


def operate(op: Operator, *args: Any, **options: Any) -> Any:
    """Apply a graph operator, with its operands made tensors of one data type."""
    count, least = len(op.operands), _least(op)
    if count <= len(args) and _OWN_TYPES.isdisjoint(op.operands) and (alike := _alike(args[:count], least)):
        if count == len(args) and not options:
            return Tensor._applied(op, alike)
        return Tensor.apply(op, *alike, *args[count:], **options)
    given = dict(zip(op.positional, args)) | options
    names = [name for name in op.operands if given.get(name) is not None]
    fixed = {name: as_tensor(given[name]) for name in names if name in _OWN_TYPES}
    names = [name for name in names if name not in fixed]
    fixed.update(zip(names, promoted(*(given[name] for name in names), least=least)))
    if "indices" in fixed:
        shape, places = as_tensor(given["input"]).shape, fixed["indices"]
        if "axis" in op.parameters:
            fixed["indices"] = _places(given["indices"], shape[axis_of(given.get("axis", 0), len(shape))])
        elif places.ndim and places.shape[-1] <= len(shape):
            sizes = enumerate(shape[: places.shape[-1]])
            coordinates = [TokenIds.below(size, places[..., i : i + 1]) for i, size in sizes]
            fixed["indices"] = Tensor.apply(ops.concat, coordinates, places.ndim - 1)
    args = (*(fixed.pop(name, arg) for name, arg in zip(op.positional, args)), *args[len(op.positional) :])
    return Tensor.apply(op, *args, **options | fixed)


def _listed(args: Sequence[Any]) -> tuple[int, ...]:
    """Integers that were given one by one, or as one list."""
    return tuple(args[0] if len(args) == 1 and isinstance(args[0], Sequence) else args)


def _places(index: Any, size: int) -> Tensor:
    """Checked places along an axis. Plain integers may count from the end, and `TokenIds` may not."""
    if not isinstance(index, Tensor) and (array := as_content(index)).dtype == INT:
        index = np.where((array < 0) & (array >= -size), array + size, array)
    return TokenIds.below(size, index)
