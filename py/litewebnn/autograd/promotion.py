"""Makes tensors of the numbers, arrays and lists that an operator is given, and brings them to one data type."""

from functools import cache
from typing import Any, Generic, TypeVar, cast

import numpy as np

from litewebnn import ops
from litewebnn.autograd import tracing
from litewebnn.autograd.data import FLOAT, INT, MASK, as_content, as_floats, check_ids, id_words, widest
from litewebnn.autograd.value import Value
from litewebnn.errors import DTypeError
from litewebnn.graph import DType, Operand, Operator, dtypes
from litewebnn.graph.shapes import axis_of

AnyTensor = TypeVar("AnyTensor", bound=Value)
"""`Tensor`, which is built on these classes."""

_OWN_TYPES = {"indices", "condition"}
"""The operands that keep their data type."""


class Promoting(Value, Generic[AnyTensor]):
    """The part of `Tensor` that prepares arguments."""

    __slots__ = ()

    @classmethod
    def _as_tensor(cls, data: Any) -> AnyTensor:
        """A tensor as it is, a list that holds tensors stacked, and other data copied as floats, ids or booleans."""
        data = cls._stacked(data)
        return cast(AnyTensor, data if isinstance(data, Value) else cls._result(as_content(data)))

    @classmethod
    def _stacked(cls, data: Any) -> Any:
        """Nested lists as one tensor, with its gradients, if any item is a tensor. Other data stays as it is."""
        if not isinstance(data, (list, tuple)):
            return data
        items = [*map(cls._stacked, data)]
        if not any(isinstance(x, Value) for x in items):
            return data
        return cls.apply(ops.stack, cls._promoted(*items))

    @classmethod
    def _promoted(cls, *values: Any, least: DType = MASK) -> list[AnyTensor]:
        """Tensors of one data type, and at `least` that. Plain numbers and arrays don't widen a tensor's floats."""
        tensors, dtype = [*map(cls._stacked, values)], least
        for x in tensors:
            if isinstance(x, Value):
                dtype = widest(dtype, x._content.dtype)
        has_floats = dtype.kind == "f"
        for i, x in enumerate(tensors):
            if not isinstance(x, Value):
                content = as_floats(x, None, dtype) if has_floats else as_content(x, FLOAT)
                tensors[i], dtype = cls._result(content), widest(dtype, content.dtype)
        return [x if x._content.dtype == dtype else cls.apply(ops.cast, x, dtype) for x in tensors]

    @classmethod
    def _operate(cls, op: Operator, *args: Any, **options: Any) -> Any:
        """Apply a graph operator, with its operands made tensors of one data type."""
        given = dict(zip(op.positional, args), **options)
        names = [name for name in op.operands if given.get(name) is not None]
        tensors = {name: cls._as_tensor(given[name]) for name in names if name in _OWN_TYPES}
        names = [name for name in names if name not in tensors]
        tensors.update(zip(names, cls._promoted(*[given[name] for name in names], least=least_type(op))))
        if "indices" in tensors:
            tensors["indices"] = cls._operator_indices(op, given)
        args = (*map(tensors.pop, op.positional, args), *args[len(op.positional) :])
        return cls.apply(op, *args, **options | tensors)

    @classmethod
    def _operator_indices(cls, op: Operator, given: dict[str, Any]) -> Any:
        """The checked `indices` of a gather or a scatter: along its axis, or else as rows of coordinates."""
        shape = cls._as_tensor(given["input"]).shape
        if "axis" in op.parameters:
            return cls._indices(given["indices"], shape[axis_of(given.get("axis", 0), len(shape))])
        rows: Any = cls._as_tensor(given["indices"])
        if not rows.ndim or rows.shape[-1] > len(shape):
            return rows  # the operator's rule refuses them
        columns = [cls._ids(shape[i], rows[..., i : i + 1]) for i in range(rows.shape[-1])]
        return cls.apply(ops.concat, columns, rows.ndim - 1)

    @classmethod
    def _indices(cls, index: Any, size: int) -> AnyTensor:
        """Checked indices along an axis. Plain integers may count from the end, and `TokenIds` may not."""
        if not isinstance(index, Value) and (array := as_content(index)).dtype == INT:
            index = np.where((array < 0) & (array >= -size), array + size, array)
        return cls._ids(size, index)

    @classmethod
    def _ids(cls, limit: int, ids: Any) -> AnyTensor:
        """`TokenIds.below`."""
        tensor = cls._as_tensor(ids)
        if tensor.dtype != INT:
            raise DTypeError(f"ids must be integers, not {tensor.dtype}")
        if tensor._trace or (tracing.current() and not tensor.operand().is_constant):
            tensor = cls.apply(_checked_at_run_time, tensor, limit)
        else:
            check_ids(tensor._array(), limit)
        return tensor


def _checked_at_run_time(ids: Operand, limit: int) -> Operand:
    return ops.within(ids, 0, limit - 1, *id_words(limit))


@cache
def least_type(op: Operator) -> DType:
    """The narrowest data type that an operator computes in."""
    if op.takes in (dtypes.ANY, dtypes.MASKS):
        return MASK
    return INT if INT in op.takes and op is not ops.div else FLOAT
