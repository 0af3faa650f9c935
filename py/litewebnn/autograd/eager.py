"""Runs functions of operands on arrays, on the NumPy backend. Each is compiled once for its arrays' types."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from litewebnn import limits, passes
from litewebnn.backends import executor
from litewebnn.graph import Array, Graph, Operand
from litewebnn.graph.ir import as_list

Function = Callable[..., Any]
"""Takes operands, and gives one, or a list in which some may be None. It must be hashable."""

_MOST_KEPT = 1024
_MOST_BYTES = 192 << 20
"""The SIMD machine keeps room for a function's tensors, so those used longest ago have to go."""


class _Compiled(NamedTuple):
    run: Callable[[Sequence[Array]], list[Array]]
    given: list[bool] | None
    """Which items of its list are there, if the function gives a list."""
    size: int


_kept: dict[Hashable, _Compiled] = {}


@limits.within_memory("compute with these tensors")
def evaluate(function: Function, arrays: Sequence[Array]) -> Any:
    """What `function` gives, with an array in the place of each operand."""
    key = function, *((array.shape, array.dtype) for array in arrays)
    compiled = _kept[key] = _kept.pop(key) if key in _kept else _compile(function, arrays)
    results = (np.array(result, order="C") for result in compiled.run(arrays))
    return (
        next(results)
        if compiled.given is None
        else [next(results) if there else None for there in compiled.given]
    )


def _compile(function: Function, arrays: Sequence[Array]) -> _Compiled:
    inputs = [Operand(array.shape, array.dtype) for array in arrays]
    results = function(*inputs)
    graph = executor.lower(passes.simplify(Graph(inputs, filter(None, as_list(results)))))
    size = sum(x.size * x.dtype.itemsize for x in graph.uses())
    total = size + sum(compiled.size for compiled in _kept.values())
    while _kept and (total > _MOST_BYTES or len(_kept) >= _MOST_KEPT):
        total -= _kept.pop(next(iter(_kept))).size
    return _Compiled(
        executor.prepare(graph), [*map(bool, results)] if isinstance(results, list) else None, size
    )
