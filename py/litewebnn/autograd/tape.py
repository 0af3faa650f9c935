"""The record of eager calls, and the backward pass along it.

Results point at the calls that made them, and never the other way, so a tape goes when its tensors do. A loop may
keep tensors, such as its losses, so `backward` also frees the tapes of past steps: see `Variable.is_past`.
"""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar, Token
from dataclasses import dataclass
from itertools import compress
from typing import Any, NamedTuple, Self
from weakref import WeakSet

import numpy as np

from litewebnn import ops
from litewebnn.autograd import eager
from litewebnn.autograd.cell import Cell, clock
from litewebnn.errors import AutogradError
from litewebnn.graph import Array, Graph, Operand
from litewebnn.graph.gradients import gradients
from litewebnn.graph.ir import as_list
from litewebnn.graph.rewrite import substituted

_recording = ContextVar("recording", default=True)
_dropped: list[TapeEntry | None] = []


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


class AutogradContext:
    """The owner of some parameters and their tape. Inside `with context:` it is the default for new parameters."""

    def __init__(self) -> None:
        self.epoch = 0
        self.parameters: WeakSet[Variable] = WeakSet()
        self.intermediates: WeakSet[Variable] = WeakSet()
        self._tokens: list[Token[AutogradContext]] = []

    @staticmethod
    def default() -> AutogradContext:
        return _default.get()

    def zero_grad(self) -> None:
        """Forget the gradients of the parameters."""
        for variable in self.parameters:
            variable.grad = None

    def clear_graph(self) -> None:
        """Drop the tape. Tensors that were computed from parameters can then only be read."""
        for variable in self.intermediates:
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
    """A tensor's place on the tape. A parameter has a `cell`, and a computed tensor is result `index` of an `entry`."""

    __slots__ = (
        "__weakref__",
        "cell",
        "context",
        "differentiated_at",
        "entry",
        "epoch",
        "grad",
        "index",
        "is_loss",
        "requires_grad",
    )

    def __init__(
        self,
        context: AutogradContext,
        entry: TapeEntry | None = None,
        index: int = 0,
        *,
        cell: Cell | None = None,
    ):
        self.context, self.entry, self.index, self.cell, self.epoch = (
            context,
            entry,
            index,
            cell,
            context.epoch,
        )
        self.requires_grad = bool(cell or entry)
        self.grad: Array | None = None
        self.differentiated_at: int | None = None
        """The `clock` at the last `backward` that reached this variable."""
        self.is_loss = False
        """Whether a `backward` has started from it."""
        (context.parameters if cell else context.intermediates).add(self)

    @property
    def is_parameter(self) -> bool:
        return self.cell is not None

    def is_past(self, latest_loss: int, latest_update: int) -> bool:
        """Whether training has moved on since this variable was differentiated. The arguments are times of `clock`.

        A step is over when a parameter changes. A loss is past as soon as a newer one has been computed, so that a
        loop which only accumulates gradients keeps no tapes either.
        """
        moved_on = max(latest_loss, latest_update) if self.is_loss else latest_update
        return self.differentiated_at is not None and self.differentiated_at < moved_on

    def check_current(self) -> None:
        if not self.is_parameter and self.epoch != self.context.epoch:
            raise AutogradError("a tensor from before clear_graph() is used: compute it again, or detach it")

    def __del__(self, dropped: list[TapeEntry | None] = _dropped) -> None:
        """Free a chain link by link. Recursion would overflow a browser's stack."""
        dropped.append(self.entry)
        self.entry, freed = None, 0
        if len(dropped) == 1:
            while freed < len(dropped):
                dropped[freed], freed = None, freed + 1
            dropped.clear()


class Slice(NamedTuple):
    """NumPy's own indexing by integers and slices. Unlike a graph's, it needs no compile for each offset."""

    key: Any

    def pullback(self, whole: Array, gradient: Array) -> Array:
        zeros = np.zeros(whole.shape, whole.dtype)
        zeros[self.key] = gradient
        return zeros


@dataclass(slots=True, eq=False)
class TapeEntry:
    """One recorded call. `sources` has the variable of each input that wants a gradient."""

    time: int
    function: eager.Function | Slice
    inputs: Sequence[Array]
    results: Sequence[Array]
    sources: Sequence[Variable | None]


def record(
    function: eager.Function | Slice,
    inputs: Sequence[Array],
    results: Sequence[Array],
    variables: Sequence[Variable | None],
) -> list[Variable | None]:
    """Record a call whose inputs have these variables, if any wants a gradient. Gives the variables of its results."""
    context, sources = None, []
    for variable in variables:
        if variable:
            variable.check_current()
            if context and variable.context is not context:
                raise AutogradError("tensors of two contexts are mixed")
            context = variable.context
        sources.append(variable if variable and variable.requires_grad else None)
    if not context or not any(sources) or not _recording.get():
        return [None] * len(results)
    entry = TapeEntry(next(clock), function, inputs, results, sources)
    return [Variable(context, entry, i) if y.dtype.kind == "f" else None for i, y in enumerate(results)]


def backward(root: Variable, seed: Array) -> None:
    """Set the gradients of the context's intermediates, add to those of its parameters, and free past tapes."""
    totals, context, now = differentiate(root, seed), root.context, next(clock)
    root.is_loss = True
    for variable, total in totals.items():
        variable.differentiated_at = now
        if variable.requires_grad:
            variable.grad = _sum(variable.grad, total) if variable.is_parameter else total
    computed_at = root.entry.time if root.entry else 0
    updated_at = max((p.cell.version for p in context.parameters if p.cell), default=0)
    for variable in [x for x in context.intermediates if x not in totals]:
        variable.grad = None
        if variable.is_past(computed_at, updated_at):
            variable.entry = None
            context.intermediates.remove(variable)


def differentiate(root: Variable, seed: Array) -> dict[Variable, Array]:
    """The gradient of each variable that `root` depends on."""
    root.check_current()
    totals: dict[Variable, Array] = {}
    reached: dict[int, dict[int, Variable]] = {}
    waiting: list[tuple[int, TapeEntry]] = []  # the latest call first, so all that read its results are done

    def add(variable: Variable, gradient: Array) -> None:
        if variable.requires_grad and not variable.is_parameter and not variable.entry:
            raise AutogradError(
                "a tensor's tape was freed, as it is from a past step: compute it again, or detach it"
            )
        totals[variable] = _sum(totals.get(variable), gradient)
        if entry := variable.entry:
            if entry.time not in reached:
                heapq.heappush(waiting, (-entry.time, entry))
            reached.setdefault(entry.time, {})[variable.index] = variable

    add(root, seed)
    while waiting:
        _, entry = heapq.heappop(waiting)
        function, inputs, results, sources = entry.function, entry.inputs, entry.results, entry.sources
        seeded = reached.pop(entry.time)
        seeds = [totals[v] for v in seeded.values()]
        if isinstance(function, Slice):
            found = [function.pullback(inputs[0], seeds[0])]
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
    """The gradients of a function's `wanted` inputs, from all its inputs, its `seeded` results and their gradients."""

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
