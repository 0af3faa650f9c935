"""Tells reading a tensor, as in `np.asarray(x)`, from computing with its values, as in `np.sum([x, y])`.

NumPy asks a tensor for its array in the same way in both, and tells one that is in a list nothing of the function.
What differs is what becomes of the array, so the calling frame is traced just long enough to see that.
"""

import dis
import sys
import weakref
from collections.abc import Callable
from types import FrameType
from typing import Any

import numpy as np

from litewebnn.errors import AutogradError
from litewebnn.graph import Array

_TESTS = {"isclose", "isfinite", "isinf", "isnan"}


def is_real(result: Any) -> bool:
    """Whether it holds numbers that a gradient could flow through."""
    if isinstance(result, list | tuple):
        return any(map(is_real, result))
    return isinstance(result, float | complex) or (
        isinstance(result, np.ndarray | np.generic) and result.dtype.kind in "fcO"
    )


def watch_array(array: Array, caller: FrameType, is_copy: bool) -> None:
    """Raise in `caller` if its call uses `array` up, rather than give it back.

    `np.array(x)` asks for a copy, which it may copy again. No item of a list is asked for one.
    """
    if not is_copy or _is_numpys(caller):
        given = weakref.ref(array)
        _watch(caller, lambda: given() is None)


def watch_number(number: float, caller: FrameType) -> None:
    """The same for `math.exp(x)` or `array[i] = x`, as against `float(x)`. A test or a format is just a read."""
    code = caller.f_code
    if dis.opname[code.co_code[caller.f_lasti]] != "BINARY_OP" and _TESTS.isdisjoint(code.co_names):
        held, unused = [number], [float(len(code.co_code))]  # a float takes no weak reference
        _watch(caller, lambda: sys.getrefcount(held[0]) == sys.getrefcount(unused[0]))


def _watch(caller: FrameType, is_used_up: Callable[[], bool]) -> None:
    """If `caller` is NumPy's own code, what counts is whether the function that was called gives real numbers."""
    if _is_numpys(caller):
        while caller.f_back and _is_numpys(caller.f_back):
            caller = caller.f_back
        _Check(lambda _, result: is_real(result), until="return").start(caller)
    else:
        _Check(lambda event, _: event != "exception" and is_used_up()).start(caller)


def _is_numpys(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).partition(".")[0] == "numpy"


class _Check:
    """A frame's trace function, until its next instruction or another event. Then a debugger's own is back."""

    def __init__(self, is_lost: Callable[[str, Any], bool], until: str | None = None):
        self._is_lost, self._until = is_lost, until

    def start(self, frame: FrameType) -> None:
        if not isinstance(frame.f_trace, _Check):  # else an earlier tensor of the same list has seen to it
            self._before = sys.gettrace(), frame.f_trace, frame.f_trace_opcodes
            frame.f_trace, frame.f_trace_opcodes = self, not self._until
            sys.settrace(lambda *_: None)

    def __call__(self, frame: FrameType, event: str, result: Any) -> Any:
        if self._until not in (None, event):
            return self
        tracer, frame.f_trace, frame.f_trace_opcodes = self._before
        sys.settrace(tracer)
        if self._is_lost(event, result):
            raise AutogradError(
                "this makes plain numbers of a tensor that has a gradient to lose: compute with its methods, and "
                "join tensors with np.stack or Python's sum. For just the values, use item() or detach()"
            )
        return frame.f_trace
