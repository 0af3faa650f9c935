"""Runs functions of operands on arrays, on the fallback. Each is compiled once for its arrays' types."""

from collections.abc import Callable, Hashable, Sequence
from contextvars import Context
from functools import partial
from typing import Any

import numpy as np

from litewebnn import limits, passes
from litewebnn.backends import FALLBACK
from litewebnn.backends.protocol import Executable, Options
from litewebnn.cache import Cache
from litewebnn.graph import Array, Graph, Node, Operand
from litewebnn.graph.ir import as_list
from litewebnn.runtime.compiler import place
from litewebnn.runtime.report import Ledger
from litewebnn.runtime.settings import Settings
from litewebnn.runtime.waiting import at_once

Function = Callable[..., Any]
"""Takes operands, and gives one, or a list in which some may be None. It must be hashable."""

_SETTINGS = Settings(
    FALLBACK, Options(threads=1, cannot_wait="a tensor's methods give their results at once")
)
"""Workers would live as long as the page, since nothing closes these."""
_MOST_KEPT = 1024
_FEW, _TINY = 4, 2048
"""Up to so many nodes, and elements in all, NumPy is done before a call has reached the kernels."""
_QUIET = Context()
"""NumPy warns of nothing in it. Entering `np.errstate` takes longer than a tiny operator does."""
_QUIET.run(np.seterr, all="ignore")

_Run = Callable[..., Any]
_Steps = Callable[[Sequence[Array]], Sequence[Any]]
_kept: Cache[Hashable, _Run] = Cache(_MOST_KEPT)
"""Each takes a function's arrays one by one."""


def evaluate(function: Function, arrays: Sequence[Array]) -> Any:
    """What `function` gives, with an array in the place of each operand."""
    key = function, *[(array.shape, array.dtype) for array in arrays]
    return _QUIET.copy().run(_kept.get(key) or _compile(key, function, arrays), *arrays)


@limits.within_memory("compute with these tensors")
def _compile(key: Hashable, function: Function, arrays: Sequence[Array]) -> _Run:
    inputs = [Operand(array.shape, array.dtype) for array in arrays]
    results = function(*inputs)
    graph = passes.simplify(Graph(inputs, filter(None, as_list(results))))
    given = [*map(bool, results)] if isinstance(results, list) else None
    if (
        len(graph.nodes) <= _FEW
        and sum(x.size for x in graph.uses()) <= _TINY
        and all(map(_is_plain, graph.nodes))
    ):
        is_alone = given is None and _is_one_call(graph)
        run = _kernel(graph.nodes[0]) if is_alone else partial(_arranged, _directly(graph), given)
        return _kept.put(key, run, 0)
    executable = at_once(place(graph, _SETTINGS, Ledger()))
    return _kept.put(key, partial(_arranged, partial(_run, executable), given), executable.size)


def _arranged(run: _Steps, given: list[bool] | None, *arrays: Array) -> Any:
    """The one result, or else a list, with None for each item that isn't `given`."""
    results = iter(run(arrays))
    return next(results) if given is None else [next(results) if there else None for there in given]


@limits.within_memory("compute with these tensors")
def _run(executable: Executable, arrays: Sequence[Array]) -> Sequence[Any]:
    return at_once(executable.run(arrays, (), ()))


def _is_plain(node: Node) -> bool:
    """Whether its kernel takes its operands first and as they are, and gives one array."""
    first = [*node.arguments.values()][: min(len(node.inputs), len(node.op.positional))]
    has_halves = any(x.dtype == np.float16 for x in node.inputs)
    return bool(node.op.compute) and not node.op.gives_list and first == node.inputs and not has_halves


def _is_one_call(graph: Graph) -> bool:
    """Whether one node takes all its inputs, in their order, and gives its output."""
    return [(node.inputs, [node.output]) for node in graph.nodes] == [([*graph.inputs], [*graph.outputs])]


def _kernel(node: Node) -> _Run:
    """Its NumPy kernel, with all arguments but the arrays worked out beforehand."""
    args, options = node.op.split(node.arguments)
    compute: Any = node.op.compute
    bound, rest, dtype = partial(compute, **options), args[len(node.inputs) :], node.output.dtype
    return lambda *arrays: np.asarray(bound(*arrays, *rest), dtype, "C")


def _directly(graph: Graph) -> _Steps:
    """It calls the nodes' kernels in turn."""
    constants = [x for x in graph.uses() if x.data is not None]
    places = {x: i for i, x in enumerate([*graph.inputs, *constants, *(node.output for node in graph.nodes)])}
    data, outputs = [x.data for x in constants], [places[y] for y in graph.outputs]
    steps = [(_kernel(node), [places[x] for x in node.inputs]) for node in graph.nodes]

    def run(arrays: Sequence[Array]) -> list[Any]:
        values = [*arrays, *data]
        for kernel, sources in steps:
            values.append(kernel(*[values[i] for i in sources]))
        return [values[i] for i in outputs]

    return run
