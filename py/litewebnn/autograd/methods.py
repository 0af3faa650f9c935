"""The operations of a tensor: Python's operators, NumPy's and PyTorch's methods, and the graph's operators."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from litewebnn import ops
from litewebnn.autograd import composites, habits, numpy_functions, subscripts, tape, tracing
from litewebnn.autograd.composites import Axes, axes_of
from litewebnn.autograd.data import FLOAT, Ints
from litewebnn.autograd.promotion import Promoting, least_type
from litewebnn.errors import ArgumentError, DTypeError
from litewebnn.graph import Operand, Operator, dtypes
from litewebnn.graph.ir import OPERATORS
from litewebnn.graph.shapes import axis_of

AnyTensor = TypeVar("AnyTensor", bound="Methods[Any]")


def _binary(op: Operator, reflected: bool = False) -> Callable[[AnyTensor, Any], AnyTensor]:
    def method(self: AnyTensor, other: Any) -> AnyTensor:
        pair = (other, self) if reflected else (self, other)
        result: AnyTensor = self.apply(op, *self._promoted(*pair, least=least_type(op)))
        return result

    return method


def _reduction(op: Operator) -> Callable[..., Any]:
    def reduce(
        self: AnyTensor, axis: Axes = None, keepdims: bool = False, *, dim: Axes = None, keepdim: bool = False
    ) -> Any:
        (x,), axes = (
            self._promoted(self, least=least_type(op)),
            axes_of(dim if axis is None else axis, self.ndim),
        )
        return self.apply(op, x, axes=axes, keep_dimensions=bool(keepdims or keepdim))

    reduce.__doc__ = f"`{op.name}` along an axis or several, by default all."
    return reduce


def _normalization(function: Callable[[Operand, int], Operand]) -> Callable[..., Any]:
    def normalize(self: AnyTensor, axis: int = -1, *, dim: int | None = None) -> Any:
        axis = axis_of(axis if dim is None else dim, self.ndim)
        return self.apply(function, *self._promoted(self, least=FLOAT), axis)

    return normalize


def _extreme(elementwise: Operator, reduction: Operator) -> Callable[..., Any]:
    reduce = _reduction(reduction)

    def extreme(self: AnyTensor, axis: Axes | AnyTensor = None, *args: Any, **options: Any) -> Any:
        """The extreme along some axes, by default all, or else against another tensor. Ties share the gradient."""
        if isinstance(axis, Methods):
            return self._operate(elementwise, self, axis)
        return reduce(self, axis, *args, **options)

    return extreme


def _arg(op: Operator) -> Callable[..., Any]:
    def arg(
        self: AnyTensor, axis: int | None = None, keepdims: bool = False, *, dim: int | None = None
    ) -> Any:
        """The index of the first extreme along an axis, by default of the flattened tensor."""
        axis = dim if axis is None else axis
        x, axis = (self.reshape(-1), 0) if axis is None else (self, axis_of(axis, self.ndim))
        return self._operate(op, x, axis, keep_dimensions=keepdims)

    return arg


class Methods(Promoting[AnyTensor]):
    """The part of `Tensor` that computes."""

    __slots__ = ()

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
            return self._operate(op, *args)
        return numpy_functions.call(function, args, options, self._as_tensor)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Any:
        return self.__array_function__(
            ufunc if method == "__call__" else getattr(ufunc, method), (), args, options
        )

    def __eq__(self, other: object) -> Any:
        return (
            NotImplemented
            if other is None or isinstance(other, str)
            else self._operate(ops.equal, self, other)
        )

    def __ne__(self, other: object) -> Any:
        return (
            NotImplemented
            if other is None or isinstance(other, str)
            else self._operate(ops.not_equal, self, other)
        )

    def __neg__(self) -> AnyTensor:
        return self.neg()

    def __abs__(self) -> AnyTensor:
        return self.abs()

    def __invert__(self) -> AnyTensor:
        return self.logical_not()

    def __matmul__(self, other: Any) -> AnyTensor:
        return self._through(composites.matmul, *self._promoted(self, other, least=FLOAT))

    def __rmatmul__(self, other: Any) -> AnyTensor:
        return self._through(composites.matmul, *self._promoted(other, self, least=FLOAT))

    matmul = __matmul__

    def __getattr__(self, name: str) -> Callable[..., AnyTensor]:
        if name not in OPERATORS or not OPERATORS[name].is_public:
            raise habits.missing("a tensor", name, habits.OF_TENSORS)
        return partial(self._operate, OPERATORS[name], self)

    def _through(self, function: Callable[..., Operand], *args: Any, **options: Any) -> AnyTensor:
        """`apply`, for a function with one result."""
        result: AnyTensor = self.apply(function, *args, **options)
        return result

    def var(self, axis: Axes = None, keepdims: bool = False, ddof: int = 0) -> AnyTensor:
        """The variance. As in NumPy it divides by n; `ddof=1` gives PyTorch's."""
        return self._through(
            composites.variance, *self._promoted(self, least=FLOAT), axes_of(axis, self.ndim), keepdims, ddof
        )

    def std(self, axis: Axes = None, keepdims: bool = False, ddof: int = 0) -> AnyTensor:
        return self._through(ops.sqrt, self.var(axis, keepdims, ddof))

    def cumsum(self, axis: int) -> AnyTensor:
        return self.cumulative_sum(axis_of(axis, self.ndim))

    def clamp(self, min_value: float | None = None, max_value: float | None = None) -> AnyTensor:
        return self._through(ops.clamp, self, min_value=min_value, max_value=max_value)

    clip = clamp

    def astype(self, dtype: DTypeLike) -> AnyTensor:
        """The same values in float32, float64, int32 or bool."""
        dtype = dtypes.parse(dtype)
        if dtype not in ("float32", "float64", "int32", "bool"):
            raise DTypeError(f"a tensor holds float32, float64, int32 or bool, not {dtype}")
        if dtype == self.dtype:
            return self._as_tensor(self)
        return self.not_equal(0) if dtype.kind == "b" else self._through(ops.cast, self, dtype)

    cast = astype

    def reshape(self, *shape: int | Ints) -> AnyTensor:
        """The same elements in another shape. One size may be -1, for what is left."""
        return self._through(composites.reshape, self, _listed(shape))

    def flatten(self, start: int = 0) -> AnyTensor:
        """Merge the axes from `start` on."""
        return self.reshape(*self.shape[: axis_of(start, self.ndim or 1)], -1)

    def squeeze(self, axis: Axes = None) -> AnyTensor:
        """Drop axes of size 1, by default all."""
        axes = (
            [i for i, size in enumerate(self.shape) if size == 1]
            if axis is None
            else axes_of(axis, self.ndim)
        )
        return self.reshape([size for i, size in enumerate(self.shape) if i not in axes])

    def unsqueeze(self, axis: int) -> AnyTensor:
        axis = axis_of(axis, self.ndim + 1)
        return self.reshape(*self.shape[:axis], 1, *self.shape[axis:])

    def transpose(self, *axes: int | Ints, permutation: Ints | None = None) -> AnyTensor:
        """Reorder the axes, by default in reverse. Given just two of more, swap them."""
        order = _listed(axes) or permutation
        if order and len(axes) == 2 < self.ndim:
            return self.swapaxes(*order)
        if order and len(axes) == 2 and axes_of(order, self.ndim) == (0, 1):
            raise ArgumentError("transpose(0, 1) of a matrix swaps in PyTorch, but not in NumPy: use .T")
        return self._through(ops.transpose, self, permutation=order and axes_of(order, self.ndim))

    def permute(self, *axes: int | Ints) -> AnyTensor:
        return self.transpose(permutation=_listed(axes))

    def swapaxes(self, first: int, second: int) -> AnyTensor:
        first, second = axes_of((first, second), self.ndim)
        return self.permute([{first: second, second: first}.get(axis, axis) for axis in range(self.ndim)])

    @property
    def T(self) -> AnyTensor:
        return self.transpose()

    def concat(self, others: Sequence[AnyTensor], axis: int = 0) -> AnyTensor:
        """Join this tensor and `others` along an axis."""
        return self._through(ops.concat, self._promoted(self, *others), axis_of(axis, self.ndim))

    def gather(self, indices: Any, *, axis: int = 0) -> AnyTensor:
        """The slices at `indices` along an axis."""
        axis = axis_of(axis, self.ndim)
        return self._through(ops.gather, self, self._indices(indices, self.shape[axis]), axis=axis)

    def __len__(self) -> int:
        if not self.shape:
            raise DTypeError("a scalar has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[AnyTensor]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, key: Any) -> AnyTensor:
        if tracing.current() or (part := subscripts.basic(whole := self._array(), key)) is None:
            return self._through(subscripts.pick, self, subscripts.parse(key, self.shape, self._indices))
        result: AnyTensor = self._recorded(tape.Slice(key), [self], [whole], [part])[0]
        return result


def _listed(args: Sequence[Any]) -> tuple[int, ...]:
    """Integers that were given one by one, or as one list."""
    return tuple(args[0] if len(args) == 1 and isinstance(args[0], Sequence) else args)
