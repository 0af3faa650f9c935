"""The contents of a tensor, and how a function of operands is applied to them: at once, or in a trace."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from litewebnn import ops
from litewebnn.autograd import eager, tape, tracing
from litewebnn.autograd.calls import BoundFunction, with_slots
from litewebnn.autograd.data import MASK, as_floats
from litewebnn.autograd.unwrapping import Wrapper, unwrapped
from litewebnn.errors import AutogradError, ShapeError
from litewebnn.graph import Array, Dims, DType, Operand
from litewebnn.graph.ir import as_list


class Count(int):
    """An integer that can also be called, so that both `x.numel` and PyTorch's `x.numel()` give it."""

    def __call__(self) -> int:
        return int(self)


class Value(Wrapper):
    """The core of `Tensor`: an array with its place on a tape, or an operand of a trace."""

    __slots__ = ("__weakref__", "_content", "_trace", "_variable")
    _content: Array | Operand
    _variable: tape.Variable | None
    _trace: tracing.Trace | None

    @classmethod
    def _of(cls, content: Array | Operand, variable: tape.Variable | None = None) -> Self:
        value = object.__new__(cls)
        value._content, value._variable, value._trace = content, variable, None
        if isinstance(content, Operand) and not content.is_constant and (trace := tracing.current()):
            value._trace = trace
            trace.tensors.add(value)
        return value

    @classmethod
    def _result(cls, content: Array | Operand, variable: tape.Variable | None = None) -> Any:
        """A tensor of the class that suits the data type."""
        raise NotImplementedError

    @property
    def shape(self) -> Dims:
        return self._content.shape

    @property
    def dtype(self) -> DType:
        return np.dtype(bool) if self._content.dtype == MASK else self._content.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def numel(self) -> Count:
        """The number of elements. PyTorch's `numel()` works too."""
        return Count(math.prod(self.shape))

    @property
    def requires_grad(self) -> bool:
        return bool(self._variable and self._variable.requires_grad)

    @property
    def grad(self) -> Any:
        """The gradient as a tensor, or None until one arrives."""
        return (
            None if not self._variable or self._variable.grad is None else self._result(self._variable.grad)
        )

    @grad.setter
    def grad(self, gradient: Any) -> None:
        if not self._variable:
            raise AutogradError("only a parameter, or a tensor that is computed from one, has a gradient")
        self._variable.grad = (
            None if gradient is None else as_floats(unwrapped(gradient), self.shape, self.dtype)
        )

    def backward(self) -> None:
        """Add the gradients of this one-element tensor to the parameters', and set those of intermediate tensors."""
        tape.backward(self._root(), np.ones(self.shape, self.dtype))

    def gradients(self, inputs: Iterable[Value]) -> list[Any]:
        """The gradient that `backward` would give each of `inputs`, or None. No `grad` changes."""
        totals = tape.differentiate(self._root(), np.ones(self.shape, self.dtype))
        return [self._result(totals[x._variable]) if x._variable in totals else None for x in inputs]

    def _root(self) -> tape.Variable:
        if tracing.current():
            raise AutogradError("a traced function must not call backward: return the loss")
        if self.numel != 1:
            raise AutogradError(
                f"backward needs a tensor of one element, not {list(self.shape)}: sum it first"
            )
        if not self._variable:
            raise AutogradError("backward needs a tensor that is computed from a parameter, outside no_grad")
        return self._variable

    def detach(self) -> Any:
        """The same values, through which no gradient flows."""
        return self.apply(ops.detach, self) if tracing.current() else self._result(self._array())

    def numpy(self) -> Array:
        """A copy of the values."""
        return np.array(self._array(), self.dtype)

    def item(self) -> Any:
        """The one element, as a Python number."""
        if self.numel != 1:
            raise ShapeError(f"only a tensor of one element is a number, not {list(self.shape)}")
        return self.numpy().item()

    def tolist(self) -> Any:
        return self.numpy().tolist()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        """Refuse if there is a gradient to lose: NumPy asks in the same way to read it and to compute with it."""
        array = self.numpy()
        if self._has_gradient_to_lose():
            raise AutogradError(
                "NumPy would make plain numbers of a tensor that has a gradient. For just its values, use numpy() "
                "or detach(). To keep the gradient, use its methods, and join tensors with np.stack or Python's sum"
            )
        return np.asarray(array, dtype)

    def _has_gradient_to_lose(self) -> bool:
        """A loss that `backward` has been through has none, so a list of past losses is just numbers."""
        trace, variable = tracing.current(), self._variable
        if not variable or not self.requires_grad or not tape.is_recording() or (trace and not trace.trains):
            return False
        if variable.is_parameter:
            return True
        is_past_loss = self.numel == 1 and variable.differentiated_at is not None
        return variable.epoch == variable.context.epoch and not is_past_loss

    def __float__(self) -> float:
        return float(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __bool__(self) -> bool:
        return bool(self.item())

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec else str(self)

    def __repr__(self) -> str:
        name, kind = type(self).__name__, f"{self.dtype}{list(self.shape)}"
        try:
            return f"{name}({np.array2string(self.numpy(), separator=', ', prefix=f'{name}(')}, {kind})"
        except AutogradError:
            return f"{name}({kind})"

    def _array(self) -> Array:
        if self._trace:
            raise AutogradError(
                "a traced tensor has no values: in a traced function, use only tensor operations, "
                "and join tensors with np.stack"
            )
        return self._content.evaluate() if isinstance(self._content, Operand) else self._content

    def operand(self) -> Operand:
        """The operand that stands for this tensor in the current trace."""
        trace = tracing.current()
        assert trace
        if self._trace not in (None, trace):
            raise tracing.kept("past the function that made it")
        if self.requires_grad:
            raise AutogradError(
                "a traced function uses a tensor that was computed from parameters outside it"
            )
        return self._content if isinstance(self._content, Operand) else trace.constant(self._content)

    @classmethod
    def apply(cls, function: Callable[..., Any], *args: Any, **options: Any) -> Any:
        """Call a function of graph operands on tensors, as one step of the tape. It may give a list.

        It is compiled once for each set of shapes and other arguments, so it must depend on nothing else.
        """
        values: list[Value] = []
        call: Any = BoundFunction(
            function, with_slots((*args, *options.values()), Value, values), (*options,)
        )
        if trace := tracing.current():
            found = trace.call(call, *[value.operand() for value in values])
            results = [
                cls._result(x if tape.is_recording() else trace.call(ops.detach, x)) for x in as_list(found)
            ]
        else:
            inputs = [value._array() for value in values]
            found = eager.evaluate(call, inputs)
            results = cls._recorded(call, values, inputs, as_list(found))
        return results if isinstance(found, list) else results[0]

    @classmethod
    def _recorded(
        cls,
        function: eager.Function | tape.Slice,
        values: Sequence[Value],
        inputs: Sequence[Array],
        results: Sequence[Array],
    ) -> list[Any]:
        """Put a call on the tape, and give its results as tensors. `inputs` are the arrays of `values`."""
        variables = tape.record(function, inputs, results, [value._variable for value in values])
        return [*map(cls._result, results, variables)]
