"""Runs functions of operands on arrays, on the fallback. Each is compiled once for its arrays' types."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from litewebnn import limits, passes
from litewebnn.backends import FALLBACK
from litewebnn.backends.protocol import Executable, Options
from litewebnn.cache import Cache
from litewebnn.graph import Array, Graph, Operand
from litewebnn.graph.ir import as_list
from litewebnn.runtime import devices
from litewebnn.runtime.settings import Settings
from litewebnn.runtime.waiting import at_once

Function = Callable[..., Any]
"""A hashable function of operands. It gives an operand, or a list in which some may be None."""

_OPTIONS = Options(threads=1, cannot_wait="a tensor's methods give their results at once")
"""The options of every eager call.

It has one thread, since workers would live as long as the page: nothing closes these executables.
"""
_MOST_KEPT = 1024
_FEW_NODES, _FEW_ELEMENTS = 4, 2048
"""A graph within both goes to NumPy, which is done with it before a call has reached the kernels."""


class _Compiled(NamedTuple):
    executable: Executable
    given: list[bool] | None
    """Whether each item is an operand, for a function that gives a list."""


_kept: Cache[Hashable, _Compiled] = Cache(_MOST_KEPT)


def evaluate(function: Function, arrays: Sequence[Array]) -> Any:
    """The result of `function`, with an array in the place of each operand."""
    key = function, *[(array.shape, array.dtype) for array in arrays]
    with limits.within_memory("compute with these tensors"):
        executable, given = _kept.get(key) or _compile(key, function, arrays)
        results = iter(at_once(executable.run(arrays, (), ())))
    return next(results) if given is None else [next(results) if there else None for there in given]


def _compile(key: Hashable, function: Function, arrays: Sequence[Array]) -> _Compiled:
    inputs = [Operand(array.shape, array.dtype) for array in arrays]
    results = function(*inputs)
    graph = passes.simplify(Graph(inputs, filter(None, as_list(results))))
    is_tiny = len(graph.nodes) <= _FEW_NODES and sum(x.size for x in graph.uses()) <= _FEW_ELEMENTS
    executable, _ = at_once(devices.load(graph, Settings(FALLBACK[-1:] if is_tiny else FALLBACK, _OPTIONS)))
    given = [*map(bool, results)] if isinstance(results, list) else None
    return _kept.put(key, _Compiled(executable, given), executable.size)
