"""The record of eager calls, and the walk back along it.

Results point at the calls that made them, and never the other way, so a tape goes when its tensors do. What a
loop keeps, such as its losses, lets go of its tape a few walks after the last one that reached it.
"""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar, Token
from dataclasses import dataclass
from itertools import compress, count
from typing import Any, NamedTuple, Self
from weakref import ref

import numpy as np

from litewebnn import ops
from litewebnn.autograd import eager
from litewebnn.errors import AutogradError
from litewebnn.graph import Array, Graph, Operand
from litewebnn.graph.gradients import gradients
from litewebnn.graph.ir import as_list
from litewebnn.graph.rewrite import substituted

_recording = ContextVar("recording", default=True)
_serials = count()
_dropped: list[Entry | None] = []

_WALKS_KEPT = 8


@contextmanager
def no_grad() -> Iterator[None]:
    """No gradient flows through what is computed inside. It also decorates a function."""
    token = _recording.set(False)
    try:
        yield
    finally:
        _recording.reset(token)


def is_recording() -> bool:
    return _recording.get()


class _Living(set["ref[Variable]"]):
    """As a `WeakSet`, whose adding and dropping are Python, and take a fifth of a tiny operator's time."""

    def variables(self) -> list[Variable]:
        return [variable for each in [*self] if (variable := each())]


class AutogradContext:
    """Owns parameters and a tape. Inside `with context:` it is the default for new parameters."""

    def __init__(self) -> None:
        self.epoch = self.walks = 0
        self.parameters, self.intermediates = _Living(), _Living()
        self._tokens: list[Token[AutogradContext]] = []

    @staticmethod
    def default() -> AutogradContext:
        return _default.get()

    def zero_grad(self) -> None:
        """Forget the gradients of the parameters."""
        for variable in self.parameters.variables():
            variable.grad = None

    def clear_graph(self) -> None:
        """Drop the tape. Tensors that were computed from parameters can then only be read."""
        for variable in self.intermediates.variables():
            variable.entry = variable.grad = None
        self.intermediates.clear()
        self.epoch += 1

    def __enter__(self) -> Self:
        self._tokens.append(_default.set(self))
        return self

    def __exit__(self, *_: object) -> None:
        _default.reset(self._tokens.pop())


_FIRST = AutogradContext()
_default = ContextVar("default", default=_FIRST)


class Variable:
    """What a context knows of a tensor. One that was computed is result `index` of an `entry`."""

    __slots__ = ("__weakref__", "context", "entry", "epoch", "grad", "index", "requires_grad", "walk")

    def __init__(
        self,
        context: AutogradContext,
        entry: Entry | None = None,
        index: int = 0,
        *,
        is_parameter: bool = False,
    ):
        self.context, self.entry, self.index = context, entry, index
        self.epoch = None if is_parameter else context.epoch
        self.requires_grad = is_parameter or entry is not None
        self.grad: Array | None = None
        living = context.parameters if is_parameter else context.intermediates
        living.add(ref(self, living.discard))
        self.walk: int | None = None
        """The number of the last `backward` that reached it."""

    def check_current(self) -> None:
        if self.epoch is not None and self.epoch != self.context.epoch:
            raise AutogradError("a tensor from before clear_graph() is used: compute it again, or detach it")

    def __del__(self, dropped: list[Entry | None] = _dropped) -> None:
        """Free a chain link by link. Recursion would overflow a browser's stack."""
        dropped.append(self.entry)
        self.entry, freed = None, 0
        if len(dropped) == 1:
            while freed < len(dropped):
                dropped[freed], freed = None, freed + 1
            dropped.clear()


class Cut(NamedTuple):
    """NumPy's own indexing by integers and slices. Unlike a graph's, it needs no compile for each offset."""

    key: Any

    def undone(self, whole: Array, gradient: Array) -> Array:
        zeros = np.zeros(whole.shape, whole.dtype)
        zeros[self.key] = gradient
        return zeros


@dataclass(slots=True, eq=False)
class Entry:
    """One call. `sources` has the variable of each input that wants a gradient."""

    serial: int
    context: AutogradContext
    function: eager.Function | Cut
    inputs: Sequence[Array]
    results: Sequence[Array]
    sources: Sequence[Variable | None]

    def variable(self, index: int = 0) -> Variable | None:
        """Of one of its results, if that holds floats."""
        return Variable(self.context, self, index) if self.results[index].dtype.kind == "f" else None


def record(
    function: eager.Function | Cut,
    inputs: Sequence[Array],
    results: Sequence[Array],
    variables: Sequence[Variable | None],
) -> Entry | None:
    """The entry of a call, if any of its inputs, which have these variables, wants a gradient."""
    context, sources = None, []
    for variable in variables:
        if variable:
            variable.check_current()
            if context and variable.context is not context:
                raise AutogradError("tensors of two contexts are mixed")
            context = variable.context
        sources.append(variable if variable and variable.requires_grad else None)
    if not context or not any(sources) or not _recording.get():
        return None
    return Entry(next(_serials), context, function, inputs, results, sources)


def backward(root: Variable, seed: Array) -> None:
    """Set the gradients of the context's intermediates, and add to those of its parameters."""
    totals = differentiate(root, seed)
    context = root.context
    context.walks += 1
    for variable, total in totals.items():
        variable.walk = context.walks
        if variable.requires_grad:
            variable.grad = _sum(variable.grad, total) if variable.epoch is None else total
    for variable in context.intermediates.variables():
        if variable.walk != context.walks:
            variable.grad = None
        if variable.walk and variable.walk <= context.walks - _WALKS_KEPT:
            variable.entry = None
            context.intermediates.remove(ref(variable))


def differentiate(root: Variable, seed: Array) -> dict[Variable, Array]:
    """The gradient of each variable that `root` depends on."""
    root.check_current()
    totals: dict[Variable, Array] = {}
    reached: dict[int, dict[int, Variable]] = {}
    waiting: list[tuple[int, Entry]] = []  # the latest call first, so all that read its results are done

    def add(variable: Variable, gradient: Array) -> None:
        if variable.requires_grad and variable.epoch is not None and not variable.entry:
            raise AutogradError(
                f"a tensor's tape was freed, {_WALKS_KEPT} calls of backward after its own: compute it again"
            )
        totals[variable] = _sum(totals.get(variable), gradient)
        if entry := variable.entry:
            if entry.serial not in reached:
                heapq.heappush(waiting, (-entry.serial, entry))
            reached.setdefault(entry.serial, {})[variable.index] = variable

    add(root, seed)
    while waiting:
        _, entry = heapq.heappop(waiting)
        function, inputs, results, sources = entry.function, entry.inputs, entry.results, entry.sources
        seeded = reached.pop(entry.serial)
        seeds = [totals[v] for v in seeded.values()]
        if isinstance(function, Cut):
            found = [function.undone(inputs[0], seeds[0])]
        else:
            pullback = _Pullback(function, tuple(map(bool, sources)), tuple(seeded))
            found = eager.evaluate(pullback, [*inputs, *(results[i] for i in seeded), *seeds])
        for source, gradient in zip(filter(None, sources), found):
            if gradient is not None:
                add(source, gradient)
    return totals


def _sum(total: Array | None, term: Array) -> Array:
    return term if total is None else np.asarray(eager.evaluate(ops.add, [total, term]))


@dataclass(frozen=True)
class _Pullback:
    """Takes a function's inputs, its `seeded` results and their gradients. Gives those of the `wanted` inputs."""

    function: eager.Function
    wanted: tuple[bool, ...]
    seeded: tuple[int, ...]

    def __call__(self, *operands: Operand) -> list[Operand | None]:
        inputs, rest = operands[: len(self.wanted)], operands[len(self.wanted) :]
        every = as_list(self.function(*inputs))
        results, known, seeds = (
            [every[i] for i in self.seeded],
            rest[: len(self.seeded)],
            rest[len(self.seeded) :],
        )
        found = gradients(results, seeds, [*compress(inputs, self.wanted)])
        reused = iter(substituted(Graph(operands, filter(None, found)), dict(zip(results, known))))
        return [gradient and next(reused) for gradient in found]
