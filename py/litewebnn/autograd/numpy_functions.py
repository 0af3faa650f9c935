"""What NumPy's functions do with tensors: differentiate where they can, and never cut a gradient silently."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from litewebnn import ops
from litewebnn.autograd import tape
from litewebnn.autograd.value import Value
from litewebnn.errors import AutogradError
from litewebnn.graph.ir import OPERATORS

Convert = Callable[[Any], Any]
"""A function that makes a tensor of an array, and leaves a tensor as it is."""

OPERATOR_OF: dict[Any, Any] = {
    op.compute: op for op in OPERATORS.values() if isinstance(op.compute, np.ufunc)
}
OPERATOR_OF |= {np.divide: ops.div, np.power: ops.pow, np.where: ops.where}

_METHODS = {
    getattr(np, name): name for name in "sum mean prod max min var std cumsum argmax argmin clip".split()
}
_METHODS |= {getattr(np, name): name for name in "reshape squeeze swapaxes transpose matmul".split()}
_METHODS |= {np.expand_dims: "unsqueeze"}
_WRITERS = {"at", "copyto", "fill_diagonal", "place", "put", "put_along_axis", "putmask"}


def call(function: Any, args: Sequence[Any], options: Mapping[str, Any], as_tensor: Convert) -> Any:
    """The result of a function that is no single graph operator."""
    if options.keys() <= {"axis", "keepdims", "ddof"}:
        if function is np.matmul and not isinstance(args[0], Value):
            return args[1].__rmatmul__(args[0])
        if function in _METHODS:
            return getattr(as_tensor(args[0]), _METHODS[function])(*args[1:], **options)
        if function is np.square:
            return args[0] * args[0]
        if function in (np.concatenate, np.stack):
            axis, parts = options.get("axis", args[1] if args[1:] else 0), map(as_tensor, args[0])
            first, *rest = (x.unsqueeze(axis) for x in parts) if function is np.stack else parts
            return first.concat(rest, axis)
    tensors: list[Value] = []
    name = function.__name__
    if name.endswith("_like") and args:  # its first argument gives only a shape and a type
        args = [_arrays(args[0], []), *args[1:]]
    arrays, named = _arrays(args, tensors), dict(_arrays([*options.items()], tensors))
    at_stake = tape.is_recording() and any(x.requires_grad for x in tensors)
    # A function that writes into an array is refused before it has.
    if not (at_stake and (name in _WRITERS or _is_real(options.get("out")))):
        result = function(*arrays, **named)
        if not (at_stake and _is_real(result)):
            return result
    raise AutogradError(f"no gradient flows through NumPy's {name}: use tensor methods, or detach() first")


def _is_real(result: Any) -> bool:
    """Whether a result holds numbers that a gradient could flow through."""
    if isinstance(result, list | tuple):
        return any(map(_is_real, result))
    return isinstance(result, float | complex) or (
        isinstance(result, np.ndarray | np.generic) and result.dtype.kind in "fcO"
    )


def _arrays(value: Any, tensors: list[Value]) -> Any:
    if isinstance(value, Value):
        tensors.append(value)
        return value.numpy()
    return type(value)(_arrays(item, tensors) for item in value) if type(value) in (list, tuple) else value
