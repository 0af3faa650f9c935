"""What NumPy's functions do with tensors: differentiate where they can, and never cut a gradient silently."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from litewebnn import ops
from litewebnn.autograd import tape
from litewebnn.autograd.tensor import Tensor, as_tensor, operate
from litewebnn.errors import AutogradError
from litewebnn.graph.ir import OPERATORS

_UFUNCS = {op.compute: op for op in OPERATORS.values() if isinstance(op.compute, np.ufunc)}
_UFUNCS |= {np.divide: ops.div, np.power: ops.pow}
_METHODS = "sum mean prod max min var std cumsum argmax argmin clip reshape squeeze swapaxes transpose"


def _concatenate(parts: Sequence[Any], axis: int = 0) -> Tensor:
    return as_tensor(parts[0]).concat(parts[1:], axis)


_FUNCTIONS: dict[Any, Callable[..., Tensor]] = {
    **{getattr(np, name): getattr(Tensor, name) for name in _METHODS.split()},
    np.matmul: lambda a, b: a @ b if isinstance(a, Tensor) else b.__rmatmul__(a),
    np.square: lambda x: x * x,
    np.where: lambda condition, a, b: operate(ops.where, condition, a, b),
    np.expand_dims: Tensor.unsqueeze,
    np.concatenate: _concatenate,
    np.stack: lambda parts, axis=0: _concatenate([as_tensor(x).unsqueeze(axis) for x in parts], axis),
}


def call(function: Any, args: Sequence[Any], options: Mapping[str, Any]) -> Any:
    if function in _UFUNCS and not options:
        return operate(_UFUNCS[function], *args)
    if function in _FUNCTIONS and options.keys() <= {"axis", "keepdims", "ddof"}:
        return _FUNCTIONS[function](*args, **options)
    tensors: list[Tensor] = []
    result = function(*_arrays(args, tensors), **dict(_arrays([*options.items()], tensors)))
    is_real = getattr(result, "dtype", np.dtype(bool)).kind in "fc" and not function.__name__.endswith(
        "_like"
    )
    if is_real and tape.is_recording() and any(x.requires_grad for x in tensors):
        raise AutogradError(
            f"no gradient flows through NumPy's {function.__name__}: use tensor methods, or detach() first"
        )
    return result


def _arrays(value: Any, tensors: list[Tensor]) -> Any:
    if isinstance(value, Tensor):
        tensors.append(value)
        return value.numpy()
    return type(value)(_arrays(item, tensors) for item in value) if type(value) in (list, tuple) else value
